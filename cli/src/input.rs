//! The text files that users name on the command line.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

/// Several times the largest CRD bundles that providers ship.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file's text, and what to call it in messages.
pub struct Input {
    pub name: String,
    pub text: String,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let name = if path == "-" { "<stdin>".to_owned() } else { crate::output::one_line(&path.to_string_lossy()) };
        let source: Box<dyn Read> = if path == "-" {
            Box::new(std::io::stdin())
        } else if path.is_dir() {
            bail!("{name} is a folder; name the files in it");
        } else {
            Box::new(std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?)
        };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
        Self::decode(name, &bytes)
    }

    pub fn decode(name: String, bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            bail!("{name} is larger than the limit of {} MiB; split it", MAX_FILE_BYTES >> 20);
        }
        let text = rudderpost_manifest::decode(bytes).map_err(|it| anyhow!("{name}:{}: {}", it.line, it.message))?;
        Ok(Self { text: text.into_owned(), name })
    }
}

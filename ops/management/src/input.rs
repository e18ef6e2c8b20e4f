//! The text files that users name, on disk or behind a URL.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::Url;

use crate::text;

/// Several times the largest CRD bundles that providers ship.
pub const MAX_FILE_BYTES: u64 = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// A file's text, and what to call it in messages.
pub struct Input {
    pub name: String,
    pub text: String,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let name = if path == "-" { "<stdin>".to_owned() } else { text::one_line(&path.to_string_lossy()) };
        if path != "-" && path.is_dir() {
            bail!("{name} is a folder; name the files in it");
        }
        let bytes = read_bytes(path, MAX_FILE_BYTES).with_context(|| format!("cannot read {name}"))?;
        Self::decode(name, &bytes)
    }

    pub async fn download(url: &Url) -> Result<Self> {
        // The user name, password and query may be secrets.
        let name = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let bytes = download(url).await.map_err(reqwest::Error::without_url);
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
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

/// Reads a file, or standard input for `-`. It stops one byte past `limit`, which is enough for a refusal.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// Stops soon after the limit, which decoding then reports.
async fn download(url: &Url) -> reqwest::Result<Vec<u8>> {
    let client = reqwest::Client::builder()
        .user_agent(concat!("rudderpost/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        // Whoever can change a template is root on its hosts, so no redirect may drop TLS.
        .https_only(url.scheme() == "https")
        .build()?;
    let mut response = client.get(url.clone()).send().await?.error_for_status()?;
    let mut bytes = Vec::new();
    while bytes.len() as u64 <= MAX_FILE_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend(chunk);
    }
    Ok(bytes)
}

//! `rudderpost convert`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use rudderpost_convert::NEW;
use rudderpost_ops_management::input::Input;
use rudderpost_ops_management::text;

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// File to convert, or - for standard input
    #[arg(default_value = "-", value_name = "FILE")]
    source: PathBuf,
    /// Write to this file instead of standard output; it may be the input file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// API version to convert to
    #[arg(long, value_name = "VERSION", default_value = NEW, value_parser = [NEW])]
    to_version: String,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(format) = args.output.as_ref().filter(|path| *path == "yaml" || *path == "json") {
        bail!("--output names a file here, not a format; write ./{} if you mean a file", format.display());
    }
    if args.source == *"-" && std::io::stdin().is_terminal() {
        output::note("Reading standard input; end it with Ctrl-D.");
    }
    let converted = rudderpost_ops_manifest::convert::convert(&Input::read(&args.source)?)?;
    for (level, findings) in [("note", &converted.notes), ("warning", &converted.warnings)] {
        for finding in findings {
            output::note(format!("{level}: {finding}"));
        }
    }
    output::save(args.output.as_deref(), &converted.text)?;
    let (count, version, others) = (text::count(converted.objects, "object"), args.to_version, converted.others);
    output::note(format_args!("Converted {count} to {version}, and left {others} unchanged."));
    Ok(())
}

//! `rudderpost version`.

use anyhow::Result;
use serde_json::json;

use crate::output;
use crate::output::Format;

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const CONTRACT: &str = "v1beta2";

#[derive(clap::Args)]
pub struct Args {
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Style>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    Short,
    Json,
    Yaml,
}

pub fn run(args: Args) -> Result<()> {
    let platform = format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH);
    let facts = json!({"version": VERSION, "contract": CONTRACT, "platform": platform});
    output::print(match args.output {
        None => format!("rudderpost {VERSION} (Cluster API {CONTRACT}, {platform})\n"),
        Some(Style::Short) => format!("{VERSION}\n"),
        Some(Style::Json) => Format::Json.render(&facts)?,
        Some(Style::Yaml) => Format::Yaml.render(&facts)?,
    })
}

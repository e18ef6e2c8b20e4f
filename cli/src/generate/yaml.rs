//! `rudderpost generate yaml`.

use std::io::IsTerminal;

use anyhow::Result;

use super::location;
use super::values::ValueArgs;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The template, or - for standard input
    #[arg(long, value_name = "FILE|URL", default_value = "-")]
    from: String,
    /// List the template's variables instead
    #[arg(long)]
    list_variables: bool,
    #[command(flatten)]
    values: ValueArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let values = args.values.read()?;
    if args.from == "-" && std::io::stdin().is_terminal() {
        output::note("Reading the template from standard input; end it with Ctrl-D.");
    }
    let template = location::read(&args.from, None).await?;
    if !args.list_variables {
        return output::print(super::generate(&template, None, &|name| values.get(name))?);
    }
    let names: String =
        rudderpost_manifest::variables::defaults(&template.text).keys().map(|name| format!("  - {name}\n")).collect();
    output::print(if names.is_empty() { names } else { format!("Variables:\n{names}") })
}

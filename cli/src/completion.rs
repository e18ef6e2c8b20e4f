//! `rudderpost completion`.

use clap_complete::Shell;

use crate::output;

#[derive(clap::Args)]
#[command(after_help = "To load the completions in the running shell:
  bash:  source <(rudderpost completion bash)
  zsh:   source <(rudderpost completion zsh)
  fish:  rudderpost completion fish | source")]
pub struct Args {
    /// Shell to print the completion script for
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> anyhow::Result<()> {
    // The generator panics when it cannot write, as under `| head`.
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    output::print_file(script)
}

//! The reference of all commands, from the same definitions as `--help`.

use clap::{Arg, Command, CommandFactory};

use super::NOTICE;

pub fn page() -> String {
    let mut root = crate::Cli::command().disable_help_subcommand(true);
    root.build();
    let intro = "Every command takes `--help`, which prints the same. [Command behaviour](commands.md) covers what all have in common.";
    format!("<!-- {NOTICE} -->\n# Command line\n\n{intro}\n{}", sections(&root))
}

fn sections(command: &Command) -> String {
    let name = command.get_bin_name().unwrap_or(command.get_name());
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let mut text = format!("\n## {name}\n\n{}.\n\n```text\n{usage}\n```\n", prose(about.trim_end_matches('.')));
    let children = || command.get_subcommands().filter(|child| !child.is_hide_set() && child.get_name() != "help");
    let links: String = children().map(link).collect();
    if !links.is_empty() {
        text += &format!("\n| Command | Purpose |\n|---|---|\n{links}");
    }
    let rows: String =
        command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help").map(row).collect();
    if !rows.is_empty() {
        text += &format!("\n| Argument | Meaning |\n|---|---|\n{rows}");
    }
    text.extend(command.get_after_help().map(|more| format!("\n```text\n{more}\n```\n")));
    text.extend(children().map(sections));
    text
}

fn link(command: &Command) -> String {
    let anchor = command.get_bin_name().unwrap().replace(' ', "-");
    format!("| [`{}`](#{anchor}) | {} |\n", command.get_name(), prose(&command.get_about().unwrap().to_string()))
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let help = argument.get_long_help().or(argument.get_help()).map(ToString::to_string).unwrap_or_default();
    let mut meaning = prose(help.trim_end_matches('.'));
    if argument.get_action().takes_values() {
        let values: Vec<_> = argument.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
        meaning.extend((!values.is_empty()).then(|| format!(". One of {}", values.join(", "))));
        // The default architecture is that of the machine which generates this page.
        let defaults = argument.get_default_values().iter().filter(|_| argument.get_id() != "arch");
        meaning.extend(defaults.map(|it| format!(". Default: `{}`", it.display())));
    }
    meaning.extend(argument.get_env().map(|name| format!(". Environment variable: `{}`", name.display())));
    format!("| `{short}{}` | {} |\n", argument.to_string().replace('|', "\\|"), meaning.trim_start_matches(". "))
}

/// Help text is not Markdown, apart from its backticks.
fn prose(text: &str) -> String {
    let escape = |(index, provider): (usize, &str)| match index % 2 {
        0 => provider.replace('<', "&lt;").replace('[', "\\[").replace('*', "\\*"),
        _ => provider.to_owned(),
    };
    Vec::from_iter(text.split('`').enumerate().map(escape)).join("`").replace('|', "\\|").replace('\n', " ")
}

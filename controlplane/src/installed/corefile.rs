//! Rewrites what a newer CoreDNS would refuse in a Corefile, and leaves every other byte as it is.

use semver::Version;

/// A plugin, or one of its options, that CoreDNS no longer accepts `since` a release.
struct Removal {
    since: Version,
    plugin: &'static str,
    option: Option<&'static str>,
    remedy: Remedy,
}

enum Remedy {
    /// It had no effect any more.
    Drop,
    Prefix(&'static str),
    /// Only its owner can tell what should take its place. The text says what to do.
    ByHand(&'static str),
}

const fn option(since: Version, plugin: &'static str, option: &'static str, remedy: Remedy) -> Removal {
    Removal { since, plugin, option: Some(option), remedy }
}

/// From CoreDNS's release notes, up to 1.14.7.
const REMOVALS: &[Removal] = &[
    option(Version::new(1, 7, 0), "kubernetes", "upstream", Remedy::Drop),
    option(Version::new(1, 7, 0), "kubernetes", "resyncperiod", Remedy::Drop),
    Removal { since: Version::new(1, 7, 0), plugin: "federation", option: None, remedy: Remedy::ByHand("Remove it") },
    option(Version::new(1, 8, 0), "kubernetes", "transfer", Remedy::ByHand("Use the transfer plugin instead")),
    option(Version::new(1, 12, 4), "header", "set", Remedy::Prefix("response ")),
    option(Version::new(1, 12, 4), "header", "clear", Remedy::Prefix("response ")),
];

/// The words of a line before any comment. Text in quotes is one word, without its content.
fn words(line: &str) -> Vec<&str> {
    let pieces = line.split('"').enumerate();
    let all = pieces.flat_map(|(index, piece)| if index % 2 == 0 { piece } else { "\"\"" }.split_whitespace());
    all.take_while(|word| !word.starts_with('#')).collect()
}

/// The error says what stands in the way. With `trusts_imports`, the user answers for the files that are imported.
pub fn migrate(text: &str, from: &Version, to: &Version, trusts_imports: bool) -> Result<String, String> {
    let crossed: Vec<&Removal> = REMOVALS.iter().filter(|it| *from < it.since && it.since <= *to).collect();
    let Some(first_crossed) = crossed.first() else { return Ok(text.into()) };
    // The first word of each block that is open: a server's zone or a snippet's name, then a plugin.
    let (mut migrated, mut blocks, mut last_directive) = (String::new(), Vec::<&str>::new(), "");
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let (mut new_line, mut begins_directive) = (line.to_owned(), true);
        let all = words(line);
        for (position, word) in all.iter().copied().enumerate() {
            match word {
                "{" => blocks.push(last_directive),
                "}" => drop(blocks.pop()),
                _ if !begins_directive => {}
                "import"
                    if !trusts_imports
                        && !all.get(position + 1).is_some_and(|name| text.contains(&format!("({name})"))) =>
                {
                    return Err(format!(
                        "line {number} imports files, which cannot be checked for what v{} removed from the {} plugin. \
                         Check them, and set dns.imageTag to v{to}",
                        first_crossed.since, first_crossed.plugin
                    ));
                }
                _ => {
                    last_directive = word;
                    let is_here = |it: &&&Removal| match (it.option, &blocks[..]) {
                        (None, [_]) => it.plugin == word,
                        (Some(option), [_, plugin]) => it.plugin == *plugin && option.eq_ignore_ascii_case(word),
                        _ => false,
                    };
                    if let Some(removal) = crossed.iter().find(is_here) {
                        let is_alone = position == 0 && !all.iter().any(|word| ["{", "}"].contains(word));
                        new_line = mend(line, word, removal, is_alone).map_err(|advice| {
                            format!("line {number} has {word}, which v{} removed. {advice}", removal.since)
                        })?;
                    }
                }
            }
            begins_directive = ["{", "}"].contains(&word);
        }
        migrated += &new_line;
    }
    Ok(migrated)
}

fn mend(line: &str, word: &str, removal: &Removal, is_alone: bool) -> Result<String, &'static str> {
    match removal.remedy {
        Remedy::ByHand(advice) => Err(advice),
        _ if !is_alone => Err("Put it on a line of its own, and it is migrated"),
        Remedy::Drop => Ok(String::new()),
        Remedy::Prefix(prefix) => Ok(line.replacen(word, &format!("{prefix}{word}"), 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upgraded(text: &str, from: &str) -> Result<String, String> {
        migrate(text, &from.parse().unwrap(), &Version::new(1, 14, 6), false)
    }

    #[test]
    fn only_the_removed_options_of_the_right_plugin_change() {
        let old = "(flags) {\r\n\theader { # set\r\n\t\tSET ra # {\r\n\t\tquery clear rd\r\n\t}\r\n}\r\n\
                   .:53 {\n  import flags\n  template IN A {\n    answer \"{ {{ .Name }} # set\"\n    upstream\n  }\n\
                   \x20 kubernetes cluster.local {\n    upstream\n    ttl 30\n  }\n}";
        let new = old.replace("\tSET", "\tresponse SET");
        assert_eq!(upgraded(old, "1.12.3"), Ok(new.clone()));
        assert_eq!(upgraded(old, "1.6.9"), Ok(new.replace("    upstream\n    ttl", "    ttl")));
        assert_eq!(upgraded(old, "1.12.4").as_deref(), Ok(old));
        assert_eq!(upgraded(&new, "1.12.3").as_ref(), Ok(&new));
    }

    #[test]
    fn what_cannot_be_migrated_is_named_with_its_line() {
        for (text, cause) in [
            (". {\n kubernetes {\n  transfer to *\n }\n}", "line 3 has transfer"),
            (". {\n federation cluster.local\n}", "line 2 has federation"),
            (". {\n header { set ra }\n}", "a line of its own"),
            (". {\n import /etc/coredns/custom/*.override\n}", "line 2 imports files"),
        ] {
            assert!(upgraded(text, "1.6.0").is_err_and(|error| error.contains(cause)), "{text}");
        }
        assert!(migrate("import a/*", &Version::new(1, 12, 0), &Version::new(1, 13, 1), true).is_ok());
    }
}

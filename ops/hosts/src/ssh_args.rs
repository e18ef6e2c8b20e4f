//! Reads the ssh command lines in inventories and in `ProxyCommand`. None of them is ever run.

use super::destination;
use super::destination::{Destination, Jump};

/// The options of ssh that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
const UNSUPPORTED: &str =
    "only a ProxyCommand of the form `ssh -W %h:%p BASTION` is supported. Give a bastion, or none, with --bastion";

/// Fills in what `destination` leaves open: for ssh, the first value counts.
pub fn apply(arguments: &str, destination: &mut Destination) -> Result<(), String> {
    match read(&split(arguments)?, destination)?.as_slice() {
        [] => Ok(()),
        _ => Err("it must hold only options of ssh; put a ProxyCommand in quotes".to_owned()),
    }
}

pub fn proxy_command(command: &str) -> Result<Jump, String> {
    let words = split(command)?;
    let arguments = match words.strip_prefix(&["exec".to_owned()]).unwrap_or(&words) {
        [none] if none.eq_ignore_ascii_case("none") => return Ok(Jump::Direct),
        [program, arguments @ ..] if program.rsplit('/').next() == Some("ssh") => arguments,
        _ => return Err(UNSUPPORTED.to_owned()),
    };
    let mut bastion = Destination::default();
    let rest = read(arguments, &mut bastion)?;
    let named: Destination = match rest.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["-W%h:%p" | "-W[%h]:%p", name]
        | [name, "-W%h:%p" | "-W[%h]:%p"]
        | [name, "nc", "%h", "%p"]
        | [name, "nc %h %p"] => name.strip_prefix("ssh://").unwrap_or(name).parse()?,
        _ => return Err(UNSUPPORTED.to_owned()),
    };
    let (user, port) = (bastion.user.take().or(named.user), bastion.port.or(named.port));
    Ok(Jump::Via(Box::new(Destination { host: named.host, user, port, ..bastion })))
}

fn split(text: &str) -> Result<Vec<String>, String> {
    shlex::split(text).ok_or_else(|| "a quote is not closed".to_owned())
}

/// Returns the words that are no options, and `-W` with its value.
fn read(words: &[String], destination: &mut Destination) -> Result<Vec<String>, String> {
    let (mut words, mut rest) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        let Some(letters) = word.strip_prefix('-') else {
            rest.push(word.clone());
            continue;
        };
        let Some(at) = letters.find(|letter| WITH_VALUE.contains(letter)) else { continue };
        let (letter, value) = letters[at..].split_at(1);
        let value = match value {
            "" => words.next().ok_or_else(|| format!("-{letter} lacks its value"))?,
            value => value,
        };
        let (option, value) = match letter {
            "o" => value.trim().split_once(['=', ' ', '\t']).ok_or("an option after -o lacks its value")?,
            _ => (letter, value),
        };
        let value = value.trim_start_matches(['=', ' ', '\t']);
        let Destination { user, port, identity_file, options, jump, .. } = destination;
        let option = if letter == "o" { option.to_lowercase() } else { format!("-{option}") };
        match option.as_str() {
            "-W" => rest.push(format!("-W{value}")),
            "-F" => return Err("give ssh's configuration file to this command, with -F".to_owned()),
            "-l" | "user" if user.is_none() => *user = Some(destination::user(value)?),
            "-p" | "port" if port.is_none() => *port = Some(destination::port(value)?),
            "-J" | "proxyjump" if jump.is_none() => *jump = Some(value.parse()?),
            "proxycommand" if jump.is_none() => *jump = Some(proxy_command(value)?),
            "-i" | "identityfile" => drop(identity_file.get_or_insert_with(|| value.into())),
            "user" | "port" | "proxyjump" | "proxycommand" => {}
            _ if letter == "o" => options.push(format!("{option}={value}")),
            _ => {}
        }
    }
    Ok(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jump(arguments: &str) -> Result<Option<Jump>, String> {
        let mut destination = Destination::default();
        apply(arguments, &mut destination).map(|()| destination.jump)
    }

    #[test]
    fn finds_the_bastion_however_it_is_spelled() {
        for arguments in [
            "-J ops@gate:2222",
            "-C -o StrictHostKeyChecking=no -oproxyjump=ssh://ops@gate:2222 -J other",
            "-o 'ProxyJump ops@gate:2222'",
            r#"-o ProxyCommand="ssh -W %h:%p -q -p 2222 ops@gate""#,
            r#"-o "ProxyCommand=exec /usr/bin/ssh gate -l ops -o Port=2222 -qW '[%h]:%p'""#,
            "-o ProxyCommand='ssh -p2222 ops@gate nc %h %p'",
        ] {
            assert_eq!(jump(arguments), Ok(Some("ops@gate:2222".parse().unwrap())), "{arguments}");
        }
        assert_eq!(jump("-o ProxyCommand=none"), Ok(Some(Jump::Direct)));
        assert_eq!(jump("-o ControlMaster=auto"), Ok(None));
    }

    #[test]
    fn refuses_a_way_that_the_manager_cannot_take() {
        for (arguments, cause) in [
            ("-o ProxyCommand='nc -X connect -x proxy:3128 %h %p'", "only a ProxyCommand"),
            ("-o ProxyCommand='ssh -W other:22 gate'", "only a ProxyCommand"),
            ("-o ProxyCommand=ssh -W %h:%p gate", "only a ProxyCommand"),
            ("-F ssh.cfg", "with -F"),
            ("-J", "lacks its value"),
        ] {
            assert!(jump(arguments).unwrap_err().contains(cause), "{arguments}");
        }
    }
}

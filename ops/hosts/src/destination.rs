//! A server as the user names it, before ssh's configuration has its say.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use rudderpost_ops_management::names::Address;

/// What ssh would be given on its command line.
#[derive(Clone, Debug, Default, PartialEq, Eq, derive_more::Display)]
#[display("{}", Address { host: host.clone(), port: *port })]
pub struct Destination {
    /// An address, a DNS name or an alias.
    pub host: String,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub identity_file: Option<PathBuf>,
    /// Each as it follows `-o`.
    pub options: Vec<String>,
    pub jump: Option<Jump>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Jump {
    Direct,
    Via(Box<Destination>),
}

/// An alias keeps its capitals, which ssh's `Host` lines tell apart. Nothing here can pass for an option of ssh.
pub fn host(text: &str) -> Result<String, String> {
    let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
    let is_name = (1..=253).contains(&text.len())
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !text.chars().all(|c| c.is_ascii_digit() || c == '.');
    match bare.parse::<IpAddr>() {
        Ok(_) => Ok(bare.to_owned()),
        Err(_) if is_name => Ok(text.to_owned()),
        Err(_) => Err(format!("{text:?} is neither an IP address nor a DNS name")),
    }
}

pub fn user(text: &str) -> Result<String, String> {
    match (1..=256).contains(&text.len()) && !text.contains(|c: char| c.is_whitespace() || c < ' ' || ":\"".contains(c))
    {
        true => Ok(text.to_owned()),
        false => Err("a user's name has no spaces, quotes or colons".to_owned()),
    }
}

pub fn port(text: &str) -> Result<u16, String> {
    text.parse().ok().filter(|port| *port > 0).ok_or_else(|| "the port must be 1 to 65535".to_owned())
}

/// `[USER@]HOST[:PORT]`.
impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains("://") {
            return Err("give a host and an optional port, not a URL".to_owned());
        }
        let (name, text) = text.rsplit_once('@').map_or((None, text), |(name, rest)| (Some(name), rest));
        let (address, number) = match text.rsplit_once(':') {
            Some((address, number)) if host(text).is_err() => (address, Some(number)),
            _ => (text, None),
        };
        let (user, port) = (name.map(user).transpose()?, number.map(port).transpose()?);
        Ok(Self { host: host(address)?, user, port, ..Self::default() })
    }
}

/// As ssh's `ProxyJump`.
impl FromStr for Jump {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::Direct);
        }
        let (earlier, last) = text.rsplit_once(',').map_or((None, text), |(earlier, last)| (Some(earlier), last));
        let last: Destination = last.strip_prefix("ssh://").unwrap_or(last).parse()?;
        Ok(Self::Via(Box::new(Destination { jump: earlier.map(str::parse).transpose()?, ..last })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_aliases_and_both_ip_families_and_refuses_passwords_and_options() {
        for (text, user, host, port) in [
            ("me@corp@Rack_1:2222", Some("me@corp"), "Rack_1", Some(2222)),
            ("2001:db8::1:22", None, "2001:db8::1:22", None),
            ("ops@[2001:db8::1]:22", Some("ops"), "2001:db8::1", Some(22)),
        ] {
            let parsed: Destination = text.parse().unwrap();
            assert_eq!((parsed.user.as_deref(), &*parsed.host, parsed.port), (user, host, port));
        }
        for text in ["", "@h", "root:hunter2@192.0.2.1", "192.0.2.256", "h:0", "h:", "-oProxyCommand", "$(id)"] {
            assert!(text.parse::<Destination>().is_err(), "{text}");
        }
    }
}

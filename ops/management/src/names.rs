//! Checks the names, labels and addresses that users give.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        && !text.starts_with('-')
        && !text.ends_with('-')
}

fn checked(text: &str, is_valid: bool, advice: &str) -> Result<String, String> {
    if is_valid { Ok(text.to_owned()) } else { Err(advice.to_owned()) }
}

pub fn dns_label(text: &str) -> Result<String, String> {
    checked(text, is_dns_label(text), "use at most 63 lower-case letters, digits and inner dashes")
}

pub fn object_name(text: &str) -> Result<String, String> {
    let part = |part: &str| is_dns_label(part) || (part.len() > 63 && part.split('-').all(is_dns_label));
    let is_valid = text.len() <= 253 && text.split('.').all(part);
    checked(text, is_valid, "use at most 253 lower-case letters, digits, and inner dashes and dots")
}

pub fn label_value(text: &str) -> Result<String, String> {
    let edge = |c: char| c.is_ascii_alphanumeric();
    let has_valid_characters = text.chars().all(|c| edge(c) || "-_.".contains(c));
    let is_valid = text.len() <= 63 && text.starts_with(edge) && text.ends_with(edge) && has_valid_characters;
    checked(text, is_valid, &format!("{text:?} must be 1 to 63 letters, digits, and inner -, _ or ."))
}

pub fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    match key.split_once('/') {
        Some((prefix, name)) => object_name(prefix).and_then(|_| label_value(name))?,
        None => label_value(key)?,
    };
    Ok((key.to_owned(), if value.is_empty() { String::new() } else { label_value(value)? }))
}

/// `HOST[:PORT]`, where an IPv6 address with a port is in brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: Option<u16>,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains("://") {
            return Err("give a host and an optional port, not a URL".to_owned());
        }
        let unbracketed = |text: &str| text.strip_prefix('[')?.strip_suffix(']')?.parse::<Ipv6Addr>().ok();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if text.parse::<Ipv6Addr>().is_err() && !text.ends_with(']') => (host, Some(port)),
            _ => (text, None),
        };
        let port = port.map(|port| port.parse().ok().filter(|port| *port > 0).ok_or("the port must be 1 to 65535"));
        let name = host.to_ascii_lowercase();
        let numeric = name.chars().all(|c| c.is_ascii_digit() || c == '.');
        let host = match unbracketed(host).map(IpAddr::from).or_else(|| host.parse().ok()) {
            Some(address) => address.to_string(),
            None if !numeric && name.len() <= 253 && name.split('.').all(is_dns_label) => name,
            None => return Err(format!("{host:?} is neither an IP address nor a DNS name")),
        };
        Ok(Self { host, port: port.transpose()? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            None => f.write_str(&self.host),
            Some(port) if self.host.contains(':') => write!(f, "[{}]:{port}", self.host),
            Some(port) => write!(f, "{}:{port}", self.host),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_take_names_both_ip_families_and_ports() {
        for (text, host, port) in [
            ("Rack1.Example.com", "rack1.example.com", None),
            ("192.0.2.1:2222", "192.0.2.1", Some(2222)),
            ("2001:db8::1:22", "2001:db8::1:22", None),
            ("[2001:DB8::1]", "2001:db8::1", None),
            ("[2001:db8::1]:22", "2001:db8::1", Some(22)),
        ] {
            assert_eq!(text.parse(), Ok(Address { host: host.into(), port }), "{text}");
        }
        for text in ["", "a b", "192.0.2.256", "h:0", "h:99999", "h:", "https://h:6443", "-oProxyCommand", "$(id)"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}

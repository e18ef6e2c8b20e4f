//! The values of a schema's `format`, as in a CRD.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let uuid = |version: &str, variant: &str| {
        format!("[0-9a-f]{{8}}-?[0-9a-f]{{4}}-?{version}[0-9a-f]{{3}}-?{variant}[0-9a-f]{{3}}-?[0-9a-f]{{12}}")
    };
    let label = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
    let patterns = [
        ("uuid", uuid("[0-9a-f]", "[0-9a-f]")),
        ("uuid3", uuid("3", "[0-9a-f]")),
        ("uuid4", uuid("4", "[89ab]")),
        ("uuid5", uuid("5", "[89ab]")),
        ("hostname", format!(r"{label}(\.{label})*")),
        ("mac", r"[0-9a-f]{2}([-:][0-9a-f]{2}){5,19}|[0-9a-f]{4}(\.[0-9a-f]{4}){2,9}".into()),
        ("uri", r"([a-z][-+.a-z0-9]*:|/)[^\x00-\x1f]*".into()),
        ("email", "[^@]+@[^@ ]+".into()),
    ];
    patterns.map(|(name, text)| (name, Regex::new(&format!("(?i)^(?:{text})$")).expect("it is valid"))).into()
});

/// An unknown format holds for any text.
pub fn holds(format: &str, text: &str) -> bool {
    match format {
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "cidr" => text.parse::<ipnet::IpNet>().is_ok(),
        "byte" => BASE64_STANDARD.decode(text).is_ok(),
        "date" => jiff::civil::Date::strptime("%Y-%m-%d", text).is_ok(),
        "date-time" | "datetime" => text.parse::<jiff::Timestamp>().is_ok(),
        "duration" => text == "0" || text.parse::<jiff::Span>().is_ok(),
        _ => PATTERNS.iter().find(|(name, _)| *name == format).is_none_or(|(_, pattern)| pattern.is_match(text)),
    }
}

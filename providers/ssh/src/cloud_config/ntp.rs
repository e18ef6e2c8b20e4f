//! `ntp`.

use super::Invalid;
use super::field::{Field, is_plain};
use super::step::Step;

const KEYS: [&str; 3] = ["enabled", "servers", "pools"];

pub struct Ntp {
    servers: Vec<String>,
    pools: Vec<String>,
}

/// Nothing, if it is switched off.
pub fn parse(field: &Field) -> Result<Option<Ntp>, Invalid> {
    if !field.is_absent() {
        field.check_keys(&KEYS)?;
    }
    let name = |entry: &Field| match entry.text()? {
        name if (1..=253).contains(&name.len()) && is_plain(name, ".:_-") => Ok(name.to_owned()),
        _ => Err(entry.invalid("must be a host name or an IP address")),
    };
    let names = |key| field.get(key).list()?.iter().map(name).collect::<Result<_, _>>();
    let ntp = Ntp { servers: names("servers")?, pools: names("pools")? };
    Ok(field.get("enabled").flag()?.unwrap_or(true).then_some(ntp))
}

impl Ntp {
    pub fn step(&self) -> Step {
        Step::call("ntp".into(), ["set_up_ntp", &self.pools.join(" "), &self.servers.join(" ")])
    }
}

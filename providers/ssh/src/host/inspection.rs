//! What a host says about itself, its marker and its run.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::reply::Reply;
use super::{Disk, SystemState, leftovers, redact};
use crate::api::{Facts, Leftovers};
use crate::transport::Error;

#[derive(Clone, Debug, PartialEq)]
pub struct Inspection {
    pub facts: Facts,
    pub marker: Marker,
    /// Left out for a host with a marker, unless it was surveyed.
    pub system: Option<Box<SystemState>>,
    /// Only a host without a marker is looked at for them.
    pub leftovers: Option<Leftovers>,
}

/// The marker on a host, as one claim sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    /// No marker and no Kubernetes.
    Clean,
    /// No marker, but a Kubernetes that is not ours.
    Occupied {
        evidence: String,
    },
    /// The marker of another claim, or one that cannot be read.
    Foreign {
        holder: String,
    },
    /// No marker and no Kubernetes, and this claim has been cleaned away.
    Released,
    Ours(Run),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Run {
    NotStarted,
    Running {
        step: String,
    },
    Succeeded,
    /// What the step has printed stays on the host; see [`Host::log_tail`](super::Host::log_tail).
    Failed {
        step: String,
        exit_code: i32,
    },
    /// The run is gone without having ended.
    Interrupted {
        step: String,
        rebooted: bool,
    },
}

impl Inspection {
    /// Whether the host runs no Kubernetes and belongs to nobody.
    pub fn is_unused(&self) -> bool {
        matches!(self.marker, Marker::Clean | Marker::Released)
    }

    pub(super) fn read(reply: &Reply, asked: RangeInclusive<i64>) -> Result<Self, Error> {
        let marker = match (reply.get("marker"), reply.get("kubernetes")) {
            (Some("ours"), _) => Marker::Ours(Run::read(reply)?),
            (Some("released"), None) => Marker::Released,
            (Some("none"), None) => Marker::Clean,
            (Some("none" | "released"), Some(evidence)) => Marker::Occupied { evidence: redact::line(evidence) },
            _ => {
                let machine = reply.all("holder").find_map(|line| line.strip_prefix("machine "));
                Marker::Foreign { holder: machine.map_or("an unknown machine".into(), redact::line) }
            }
        };
        Ok(Self {
            facts: read_facts(reply)?,
            marker,
            system: SystemState::read(reply, asked).map(Box::new),
            leftovers: leftovers::read(reply),
        })
    }
}

/// Facts are pasted into YAML and shell by the user's templates, so only plain words are accepted.
fn read_facts(reply: &Reply) -> Result<Facts, Error> {
    let word = |key| {
        let value = reply.get(key).unwrap_or_default().trim();
        let plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if plain && (1..=253).contains(&value.len()) {
            return Ok(value.to_owned());
        }
        Err(Error::CommandFailed(format!("the host's {key} may hold only letters, digits, dots and dashes")))
    };
    let address = reply.get("address").and_then(|address| address.parse::<IpAddr>().ok());
    Ok(Facts {
        hostname: word("hostname")?.to_ascii_lowercase(),
        machine_id: word("machine-id")?,
        boot_id: word("boot-id")?,
        address: address.map(|address| address.to_canonical().to_string()),
        os: redact::line(reply.get("os").unwrap_or("Linux").trim_matches(['"', '\''])),
        architecture: match word("architecture")?.as_str() {
            "x86_64" => "amd64".into(),
            "aarch64" => "arm64".into(),
            other => other.into(),
        },
        kernel: reply.get("kernel").map(redact::line),
        cpus: reply.get("cpus").and_then(|cpus| cpus.parse().ok()),
        memory_mib: reply.get("memory").and_then(|kib| kib.parse::<i64>().ok()).map(|kib| kib >> 10),
        disk_gib: reply.get("disk").and_then(Disk::read).map(|disk| disk.size_kib >> 20),
    })
}

impl Run {
    /// Reads the journal's first two lines and its last few.
    pub(crate) fn read(reply: &Reply) -> Result<Self, Error> {
        let Some(unit) = reply.get("unit") else { return Ok(Self::NotStarted) };
        let last = |prefix: &str| reply.all("journal").rev().find_map(|line| line.strip_prefix(prefix));
        if reply.get("journal") != Some("format 1") {
            return Err(Error::CommandFailed("the run's journal is in a format that this version cannot read".into()));
        }
        let step = last("begin ").map_or("start".into(), redact::line);
        if last("end ") == Some("success") {
            return Ok(Self::Succeeded);
        }
        if let Some(exit_code) = last("end failure ").and_then(|code| code.parse().ok()) {
            return Ok(Self::Failed { step, exit_code });
        }
        let rebooted = last("boot ") != reply.get("boot-id");
        Ok(if unit == "running" && !rebooted { Self::Running { step } } else { Self::Interrupted { step, rebooted } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FACTS: &str = "@hostname Rack1-01\n@machine-id m1\n@boot-id b1\n@architecture x86_64\n@address 192.0.2.11\n";

    fn inspect(lines: &str) -> Result<Inspection, Error> {
        Inspection::read(&Reply::parse(format!("{lines}\n{FACTS}@finished \n").as_bytes())?, 0..=0)
    }

    fn run(unit: &str, journal: &str) -> Result<Marker, Error> {
        let journal: String = journal.split(',').map(|line| format!("@journal {line}\n")).collect();
        Ok(inspect(&format!("@marker ours\n@unit {unit}\n{journal}"))?.marker)
    }

    #[test]
    fn the_journal_decides_how_a_run_stands() {
        let step = || "runcmd[0]".to_owned();
        for (unit, journal, expected) in [
            ("running", "format 1,boot b1,begin runcmd[0]", Run::Running { step: step() }),
            ("stopped", "format 1,boot b0,begin runcmd[0],exit 0,end success", Run::Succeeded),
            ("stopped", "format 1,boot b0,begin runcmd[0]", Run::Interrupted { step: step(), rebooted: true }),
            (
                "stopped",
                "format 1,boot b1,begin runcmd[0],end succ",
                Run::Interrupted { step: step(), rebooted: false },
            ),
            (
                "stopped",
                "format 1,boot b1,begin runcmd[0],exit 7,end failure 7",
                Run::Failed { step: step(), exit_code: 7 },
            ),
        ] {
            assert_eq!(run(unit, journal), Ok(Marker::Ours(expected)), "{journal}");
        }
    }

    #[test]
    fn a_journal_of_another_format_is_not_guessed_at() {
        assert!(run("stopped", "format 2,boot b1,end success").is_err());
    }

    #[test]
    fn a_host_name_that_could_change_a_template_is_refused() {
        assert_eq!(inspect("@marker none").unwrap().facts.hostname, "rack1-01");
        assert!(inspect("@marker none\n@hostname a\"; reboot").is_err());
    }
}

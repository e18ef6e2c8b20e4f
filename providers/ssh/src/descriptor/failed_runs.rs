//! The end of the log of each step that has failed on a cluster's hosts.
//!
//! No condition or Event holds a step's output, since viewers can read those. It is fetched over SSH with the host's
//! Secret, and so reaches only those who may read that.

use std::time::Duration;

use anyhow::Context;
use futures::future::join_all;
use kube::Client;
use rudderpost_api::condition::{READY, STALLED};
use rudderpost_api::core::Machine;
use rudderpost_api::operation::Stage;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_provider::hosts::LogExcerpt;
use rudderpost_runtime::explain;

use crate::api::{SSHHost, SSHHostRoll, SSHMachine, SSHRemediation, reasons};
use crate::host::RunKind;
use crate::stored;

/// Hosts that fail together mostly fail alike.
const MAX_HOSTS: usize = 3;
/// A host that has gone silent since must not hold up the report of its failure.
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// The objects that tell which runs have failed.
#[derive(Default)]
struct Objects {
    hosts: Vec<SSHHost>,
    servers: Vec<SSHMachine>,
    machines: Vec<Machine>,
    repairs: Vec<SSHRemediation>,
    rolls: Vec<SSHHostRoll>,
}

impl Objects {
    /// The caller has already reported the failure itself, so a kind that cannot be listed only shortens the report.
    async fn read(client: &Client, namespace: &str) -> Self {
        let hosts = stored::list(client, namespace).await.unwrap_or_default();
        if hosts.is_empty() {
            return Self::default();
        }
        Self {
            hosts,
            servers: stored::list(client, namespace).await.unwrap_or_default(),
            machines: stored::list(client, namespace).await.unwrap_or_default(),
            repairs: stored::list(client, namespace).await.unwrap_or_default(),
            rolls: stored::list(client, namespace).await.unwrap_or_default(),
        }
    }

    fn server_on(&self, host: &SSHHost) -> Option<&SSHMachine> {
        self.servers.iter().find(|server| server.spec.claim.as_ref().is_some_and(|it| host.phase_of(&it.id).is_some()))
    }

    fn machine_on(&self, host: &SSHHost) -> Option<&Machine> {
        let name = self.server_on(host)?.owner_name::<Machine>()?;
        self.machines.iter().find(|machine| machine.name() == name)
    }

    /// The kind of run whose failure holds the host up.
    fn failure_on(&self, host: &SSHHost) -> Option<RunKind> {
        let bootstrap = self.server_on(host).and_then(|server| server.condition(READY)).map(|it| it.reason.as_str());
        let update_has_failed = |machine: &Machine| {
            machine.rollback().is_some() || machine.operation().is_some_and(|it| it.stage == Stage::Failed)
        };
        let stops_roll =
            |roll: &SSHHostRoll| roll.is_true(STALLED) && roll.visit().is_some_and(|it| it.host == host.name());
        let mut repairs = self.repairs.iter().filter_map(|repair| repair.spec.progress.as_ref());
        let failures = [
            (RunKind::Cleaning, host.condition(READY).is_some_and(|ready| ready.reason == reasons::CLEANING_FAILED)),
            (RunKind::Bootstrap, matches!(bootstrap, Some(reasons::BOOTSTRAP_FAILED | reasons::INTERRUPTED))),
            (RunKind::Roll, self.rolls.iter().any(stops_roll)),
            (RunKind::Update, self.machine_on(host).is_some_and(update_has_failed)),
            (RunKind::Repair, repairs.any(|progress| progress.host == host.name() && !progress.notes.is_empty())),
        ];
        failures.into_iter().find_map(|(kind, has_failed)| has_failed.then_some(kind))
    }
}

/// For the cluster's hosts, or only for that of one of its Machines.
pub async fn of_cluster(client: &Client, namespace: &str, cluster: &str, machine: Option<&str>) -> Vec<LogExcerpt> {
    let objects = Objects::read(client, namespace).await;
    let machine_on = |host| objects.machine_on(host).map(|found| found.name());
    let own = objects.hosts.iter().filter(|host| host.spec.claim.as_ref().is_some_and(|it| it.cluster == cluster));
    let wanted = own.filter(|host| machine.is_none() || machine_on(host) == machine);
    let failed = wanted.filter_map(|host| Some((host, objects.failure_on(host)?)));
    let excerpts = failed.take(MAX_HOSTS).map(|(host, kind)| log_excerpt(client, host, machine_on(host), kind));
    join_all(excerpts).await.into_iter().flatten().collect()
}

/// From the host's latest run of that kind. `None` if there is none, or it has printed nothing.
pub async fn log_excerpt(client: &Client, host: &SSHHost, machine: Option<&str>, kind: RunKind) -> Option<LogExcerpt> {
    let read = async {
        let mut connection = stored::connect(client, host).await?;
        let runs = connection.runs(host.claim_id()).await?;
        match runs.iter().rfind(|run| RunKind::of(run) == kind) {
            Some(run) => anyhow::Ok(connection.log_tail(host.claim_id(), run).await?),
            None => Ok(String::new()),
        }
    };
    let tail = tokio::time::timeout(READ_TIMEOUT, read).await.context("the host does not answer").flatten();
    let tail = tail.map_err(|error| explain(&*error));
    (tail != Ok(String::new())).then(|| LogExcerpt {
        host: format!("SSHHost {}", host.name()),
        machine: machine.map(Into::into),
        run: format!("{kind:?}").to_lowercase(),
        tail,
    })
}

#[cfg(test)]
mod tests {
    use rudderpost_api::operation::{OPERATION, ROLLED_BACK};
    use serde_json::{Value, from_value, json};

    use super::*;

    fn status(type_: &str, status: &str, reason: &str) -> Value {
        let time = "2026-01-01T00:00:00Z";
        json!({"conditions": [{"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": time}]})
    }

    fn failure(edit: impl FnOnce(&mut Objects)) -> Option<RunKind> {
        let claim = json!({"id": "claim0001", "machine": "s", "cluster": "c", "phase": "Held"});
        let spec = json!({"address": "a", "credentialsRef": {"name": "k"}, "claim": claim});
        let owner = json!([{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "name": "m", "uid": "u"}]);
        let server = json!({
            "metadata": {"name": "s", "ownerReferences": owner}, "spec": {"claim": {"id": "claim0001", "host": "h"}},
        });
        let mut objects = Objects {
            hosts: vec![SSHHost::new("h", from_value(spec).unwrap())],
            servers: vec![from_value(server).unwrap()],
            machines: vec![Machine::new("m", Default::default())],
            ..Default::default()
        };
        edit(&mut objects);
        objects.failure_on(&objects.hosts[0])
    }

    #[test]
    fn each_kind_of_failure_leads_to_its_own_log() {
        assert_eq!(failure(|_| {}), None);
        let not_ready = |reason| status("Ready", "False", reason);
        let bootstrap = failure(|it| it.servers[0].status = from_value(not_ready("BootstrapFailed")).unwrap());
        let cleaning = failure(|it| it.hosts[0].status = from_value(not_ready("CleaningFailed")).unwrap());
        assert_eq!((bootstrap, cleaning), (Some(RunKind::Bootstrap), Some(RunKind::Cleaning)));

        let operation =
            |stage| json!({"format": 1, "id": "a", "kind": "Update", "stage": stage, "since": "2026-01-01T00:00:00Z"});
        for (key, record, expected) in [
            (ROLLED_BACK, json!({"format": 1, "goal": "g", "failure": "f"}), Some(RunKind::Update)),
            (OPERATION, operation("Failed"), Some(RunKind::Update)),
            (OPERATION, operation("Running"), None),
        ] {
            let annotations = Some([(key.to_owned(), record.to_string())].into());
            assert_eq!(failure(|it| it.machines[0].metadata.annotations = annotations), expected, "{record}");
        }

        let roll = json!({
            "metadata": {}, "status": status("Stalled", "True", "ScriptFailed"),
            "spec": {"hostSelector": {}, "progress": {"visit": {"id": "a", "host": "h", "step": "Script"}}},
        });
        assert_eq!(failure(|it| it.rolls.push(from_value(roll).unwrap())), Some(RunKind::Roll));
        let progress =
            json!({"host": "h", "step": 0, "action": "Reboot", "attempt": 1, "phase": "Failed", "notes": ["x"]});
        let repair = json!({"metadata": {}, "spec": {"progress": progress}});
        assert_eq!(failure(|it| it.repairs.push(from_value(repair).unwrap())), Some(RunKind::Repair));
    }
}

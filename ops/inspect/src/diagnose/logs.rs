//! Adds what failed steps have printed to a diagnosis, for a user who may log in to the hosts.

use rudderpost_ops_management::Target;

use super::finding::Diagnosis;
use super::snapshot::{Snapshot, Subject};
use crate::progress::failures;

pub async fn add(diagnosis: &mut Diagnosis, target: &Target, snapshot: &Snapshot) {
    if diagnosis.findings.is_empty() {
        return;
    }
    let machine = match &snapshot.subject {
        Subject::Machine(name) => Some(name.as_str()),
        Subject::Cluster => None,
    };
    for excerpt in failures::of_cluster(target, &snapshot.namespace, &snapshot.cluster.reference.name, machine).await {
        let objects = [excerpt.machine.as_ref().map(|name| format!("Machine {name}")), Some(excerpt.host.clone())];
        let is_about = |object: &String| objects.iter().flatten().any(|own| own == object);
        // An update that was rolled back is reported on the Machine's owner.
        let position = diagnosis.findings.iter().position(|finding| is_about(&finding.object)).unwrap_or(0);
        match excerpt.tail {
            Ok(_) => diagnosis.findings[position].evidence.push(excerpt.to_string()),
            Err(_) => diagnosis.unchecked.push(excerpt.to_string()),
        }
    }
}

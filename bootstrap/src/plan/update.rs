//! The config of an update in place: its data are the steps, and it goes with them when the update is over.

use jiff::Timestamp;
use k8s_openapi::ByteString;
use rudderpost_api::MetaExt;
use rudderpost_api::secrets::Purpose;
use rudderpost_kubeadm::certificates::is_generated;
use rudderpost_runtime::{Change, Outcome, Target};

use super::create::{data_secret, refused, secret_values, waiting};
use super::{Action, Plan};
use crate::delivered::{self, DeliveryRecord};
use crate::edits;
use crate::observe::Snapshot;
use crate::render::update::{self, UpdateTarget};
use crate::render::{Input, Role};

/// Returns the name to announce.
pub fn plan<'a>(plan: &mut Plan, snapshot: &'a Snapshot, now: Timestamp) -> Option<&'a str> {
    plan.actions.extend(record(snapshot).map(|change| Action::Record(change.into())));
    if snapshot.machine.is_none() {
        plan.act(Action::Delete(Target::of(&*snapshot.config).into()));
    } else if let Some(data) = &snapshot.data {
        return Some(data.name());
    } else if let Err(outcome) = write_steps(plan, snapshot, now) {
        plan.block(&outcome);
    }
    None
}

/// What the steps have delivered is known only to their own Secret, which is about to go.
fn record(snapshot: &Snapshot) -> Option<Change> {
    let own = snapshot.running_data.as_deref().filter(|data| snapshot.has_succeeded() && is_generated(data))?;
    let record = DeliveryRecord::of(own)?.with(DeliveryRecord::recorded(snapshot.data.as_deref()?)?);
    Change::of(own, |own| {
        own.data.get_or_insert_default().insert(delivered::DATA_KEY.into(), ByteString(record.text().into()));
    })
}

fn write_steps(plan: &mut Plan, snapshot: &Snapshot, now: Timestamp) -> Result<(), Outcome> {
    let (config, Snapshot { machine: Some(machine), cluster: Some(cluster), sources: Some(sources), .. }) =
        (&*snapshot.config, snapshot)
    else {
        return Err(waiting("WaitingForCluster", "Waiting for the Machine's Cluster to exist".into()));
    };
    let Some((id, update)) = machine.operation().and_then(|it| Some((it.id, it.update?))) else { return Ok(()) };
    let (Some(running), Some(node)) = (&snapshot.running, machine.node_name()) else {
        let message = format!("Machine {} cannot be updated until it has a KubeadmConfig and a Node", machine.name());
        return Err(waiting("WaitingForMachine", message));
    };
    // A Secret that has been deleted since the server was made must not let its certificates run out.
    let secrets = if update.only_renews { Default::default() } else { secret_values(config, sources)? };
    let trusted = sources.cluster_secrets.certificates(Purpose::ClusterCa).map_err(Outcome::Stalled)?;
    // The server has its keys already, and only those for an external etcd are ever replaced.
    let keys = config.spec.external_etcd().filter(|_| machine.is_control_plane());
    let keys = keys.map(|_| sources.cluster_secrets.keys(&config.spec, now)).transpose().map_err(Outcome::Stalled)?;
    let input = Input {
        spec: &config.spec,
        cluster,
        version: &update.version,
        control_plane_version: sources.control_plane_version.as_ref(),
        role: keys.as_ref().map_or(Role::JoinWorker(&trusted), Role::JoinControlPlane),
        token: None,
        secrets: &secrets,
    };
    let has = snapshot.running_data.as_deref().and_then(DeliveryRecord::of).unwrap_or_default();
    let mut lacks = edits::from_secrets(&config.spec, machine, cluster, sources.into(), now).missing_from(&has);
    let server = UpdateTarget {
        id: &id,
        update: &update,
        node,
        is_control_plane: machine.is_control_plane(),
        spec: &running.spec,
        version: machine.spec.version.as_ref().unwrap_or(&update.version),
        adopted_manifests: &crate::adopted::manifest_sums(running),
        leftovers: &has.leftovers(&config.spec),
        outdated_files: &lacks.files.keys().cloned().collect::<Vec<_>>(),
        outdated_passwords: &has.passwords.into_iter().filter(|(user, _)| lacks.passwords.contains_key(user)).collect(),
    };
    let steps = update::steps(&input, &server).map_err(|error| refused(config, error))?;

    lacks.files.retain(|path, _| steps.changed_files.contains(path));
    lacks.passwords.retain(|_, _| update.applies_edits);
    let earlier = running.spec.files.iter().map(|file| &file.path).chain(server.leftovers);
    let dropped = earlier.filter(|path| config.spec.files.iter().all(|file| file.path != **path));
    lacks.left_behind = dropped.map(|path| (path.clone(), !steps.changed_files.contains(path))).collect();
    let before = delivered::field_digests(&running.spec);
    lacks.fields = delivered::field_digests(&config.spec);
    lacks.fields.retain(|field, digest| before.get(field) != Some(digest));
    plan.act(data_secret(config, cluster, &steps.document, &lacks, None));
    Ok(())
}

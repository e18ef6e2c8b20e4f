//! Which of its SSHCluster's settings a machine's host has been given, and which edits it therefore lacks.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::operation::UpdateState;
use rudderpost_api::secrets::{PRIVATE_KEY_KEY, Purpose};
use rudderpost_api::{MetaExt, labels};
use rudderpost_machines::edits::{PendingEdits, Remedy, keyed_digest};
use rudderpost_runtime::{Memo, Result, View, metadata, secret_value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Action, MachinePlan, Snapshot};
use crate::api::{HOST_SETTINGS, SSHCluster, SSHClusterSpec, SSHMachine};
use crate::install::{self, SETTINGS_FIELDS, SettingsToRemove};

const FORMAT: u32 = 1;
const SANDBOX_IMAGE: &str = "sandboxImage";

/// Tells one state of the settings from another. Anybody may read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Of the fields that are set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    fields: BTreeMap<String, String>,
    /// By the name of the Secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    credentials: BTreeMap<String, String>,
}

/// The SSHCluster's settings as they are now.
#[derive(Clone, Debug)]
pub struct DesiredSettings {
    ssh_cluster: String,
    has_been_edited: bool,
    fingerprint: Fingerprint,
    logins: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AppliedSettings {
    format: u32,
    /// Unset while that is not known: an update has begun to change them, or the machine is older than this record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    settings: Option<Fingerprint>,
    /// The ID of an update, and the settings that the host has once that succeeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    incoming: Option<(String, Fingerprint)>,
    /// The mirrors for which containerd may have been given credentials.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    logins: BTreeSet<String>,
    /// Whether it may have been given a sandbox image.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sandbox_image: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    node_address: Option<String>,
}

impl Fingerprint {
    /// `key` is one that nobody who may not read Secrets has. Without one, any write to a Secret counts as an edit.
    fn of(spec: &SSHClusterSpec, secrets: &[&Secret], key: Option<&[u8]>) -> Self {
        let spec = json!(spec);
        let set = SETTINGS_FIELDS.into_iter().filter(|field| !spec[field].is_null());
        let digest = |field: &str| format!("{:08x}", labels::fnv1a(spec[field].to_string().as_bytes()));
        let of_secret = |secret: &Secret| match key {
            Some(key) => {
                let login = ["username", "password"].map(|name| secret_value(secret, name));
                keyed_digest(key, json!(login).to_string().as_bytes())
            }
            None => secret.metadata.resource_version.clone().unwrap_or_default(),
        };
        Self {
            fields: set.map(|field| (field.into(), digest(field))).collect(),
            credentials: secrets.iter().map(|secret| (secret.name().into(), of_secret(secret))).collect(),
        }
    }
}

impl AppliedSettings {
    fn of(machine: &SSHMachine) -> Option<Self> {
        serde_json::from_str(machine.annotation(HOST_SETTINGS)?).ok().filter(|record: &Self| record.format == FORMAT)
    }

    fn add_delivery(&mut self, wanted: &DesiredSettings) {
        self.logins.extend(wanted.logins.iter().cloned());
        self.sandbox_image |= wanted.fingerprint.fields.contains_key(SANDBOX_IMAGE);
    }
}

/// To be read before the settings are for a run. An edit in between is then taken to be pending, and is not missed.
pub async fn observe(memo: &Memo<Fingerprint>, view: &View) -> Result<Option<DesiredSettings>> {
    let Some(cluster) = view.cluster() else { return Ok(None) };
    let Some(reference) = cluster.spec.infrastructure_ref.as_ref().filter(|it| it.is::<SSHCluster>()) else {
        return Ok(None);
    };
    let Some(object) = view.get::<SSHCluster>(&reference.name).await? else { return Ok(None) };
    let mut names: Vec<String> = install::secret_names(&object.spec).into_iter().map(str::to_owned).collect();
    let fingerprint = if names.is_empty() {
        Fingerprint::of(&object.spec, &[], None)
    } else {
        let read = async {
            let mut secrets = Vec::new();
            for name in install::secret_names(&object.spec) {
                secrets.extend(view.user_secret(name).await?);
            }
            let authority = view.user_secret(&Purpose::ClusterCa.secret_name(cluster.name())).await?;
            let key = authority.as_deref().and_then(|secret| secret_value(secret, PRIVATE_KEY_KEY));
            Ok(Fingerprint::of(&object.spec, &Vec::from_iter(secrets.iter().map(AsRef::as_ref)), key))
        };
        names.push(Purpose::ClusterCa.secret_name(cluster.name()));
        memo.get(view, &object.metadata, &names, String::new(), read).await?
    };
    let has_been_edited = object.metadata.generation.is_some_and(|generation| generation > 1);
    let logins = install::login_hosts(&object.spec).map(str::to_owned).collect();
    Ok(Some(DesiredSettings { ssh_cluster: object.name().into(), has_been_edited, fingerprint, logins }))
}

/// `None` unless the host of a machine that serves has other settings than it should have, or may have.
pub fn settings_to_remove(snapshot: &Snapshot) -> Option<SettingsToRemove> {
    let (record, wanted) = (AppliedSettings::of(&snapshot.object)?, &snapshot.settings.as_ref()?.fingerprint);
    (snapshot.object.spec.provider_id.is_some() && record.settings.as_ref() != Some(wanted)).then(|| SettingsToRemove {
        logins: record.logins.into_iter().collect(),
        sandbox_image: record.sandbox_image && !wanted.fields.contains_key(SANDBOX_IMAGE),
    })
}

/// Records what the rest of the plan delivers, and reports what the host lacks.
pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot) {
    let (Some(wanted), Some(host)) = (&snapshot.settings, &snapshot.host) else { return };
    let object = &*snapshot.object;
    let starts = plan.actions.iter().any(|action| matches!(action, Action::Start { .. }));
    let mut record = match AppliedSettings::of(object) {
        Some(record) if !starts => record,
        None if !starts && (object.spec.provider_id.is_none() || object.annotation(HOST_SETTINGS).is_some()) => return,
        // Settings that have never been edited are those that every host has got.
        _ => {
            let settings = (starts || !wanted.has_been_edited).then(|| wanted.fingerprint.clone());
            let node_address = host.spec.node_address.clone();
            let mut record = AppliedSettings { format: FORMAT, settings, node_address, ..Default::default() };
            record.add_delivery(wanted);
            record
        }
    };
    let echo = plan.object.status.as_ref().and_then(|status| status.update.clone());
    let delivers = snapshot.installation.is_some() && plan.actions.iter().any(|it| matches!(it, Action::Update(_)));
    match echo {
        Some(echo) if delivers && record.settings.as_ref() != Some(&wanted.fingerprint) => {
            (record.settings, record.incoming) = (None, Some((echo.id, wanted.fingerprint.clone())));
            record.add_delivery(wanted);
        }
        Some(echo) if echo.state == UpdateState::Succeeded => {
            if let Some((_, settings)) = record.incoming.take_if(|(id, _)| *id == echo.id) {
                record.sandbox_image = settings.fields.contains_key(SANDBOX_IMAGE);
                record.settings = Some(settings);
            }
        }
        _ => {}
    }
    metadata::set_annotation(&mut plan.object.metadata, HOST_SETTINGS, &json!(record).to_string());

    if object.spec.provider_id.is_some() {
        let mut pending = lacking(&record, wanted);
        if record.node_address != host.spec.node_address {
            pending.add(Remedy::NewMachine, "Its SSHHost has a new nodeAddress");
        }
        pending.report(plan);
    }
}

fn lacking(
    record: &AppliedSettings,
    DesiredSettings { ssh_cluster, fingerprint, .. }: &DesiredSettings,
) -> PendingEdits {
    let mut pending = PendingEdits::default();
    let mut add = |description: String| pending.add(Remedy::UpdateInPlace, &description);
    match &record.settings {
        None => add(format!("SSHCluster {ssh_cluster} has been edited, and the host may lack the current settings")),
        Some(has) => {
            let differs = |field: &&str| has.fields.get(*field) != fingerprint.fields.get(*field);
            let fields: Vec<&str> = SETTINGS_FIELDS.into_iter().filter(differs).collect();
            if !fields.is_empty() {
                add(format!("SSHCluster {ssh_cluster} has changed in {}", fields.join(", ")));
            }
            for (name, digest) in &fingerprint.credentials {
                if has.credentials.get(name).is_some_and(|own| own != digest) {
                    add(format!("Secret {name} has new credentials for SSHCluster {ssh_cluster}"));
                }
            }
        }
    }
    pending
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use k8s_openapi::ByteString;
    use rudderpost_api::Conditioned;
    use rudderpost_api::condition::EDITS_PENDING;
    use rudderpost_api::operation::UpdateProgress;
    use rudderpost_runtime::Plan;
    use serde_json::Value;

    use super::super::installation::Installation;
    use super::*;
    use crate::controllers::fixtures::{claimant, edit, host};

    fn wanted(spec: Value, password: &str, has_been_edited: bool) -> Option<DesiredSettings> {
        let mut secret =
            Secret { data: Some([("password".into(), ByteString(password.into()))].into()), ..Default::default() };
        secret.metadata.name = Some("login".into());
        let fingerprint = Fingerprint::of(&serde_json::from_value(spec).unwrap(), &[&secret], Some(b"key"));
        Some(DesiredSettings { ssh_cluster: "prod".into(), has_been_edited, fingerprint, logins: BTreeSet::new() })
    }

    fn serving(settings: Option<DesiredSettings>) -> Snapshot {
        let object = edit(claimant(true), |it| it.spec.provider_id = it.spec.claim.as_ref().map(|it| it.provider_id()));
        Snapshot { object, host: Some(host(1)), settings, ..Default::default() }
    }

    /// Plays a pass in which the machine's update has come so far, and returns what is pending after it.
    fn pass(snapshot: &mut Snapshot, state: Option<UpdateState>) -> String {
        let mut planned = Plan::new(&*snapshot.object);
        planned.status().update = state.map(|state| UpdateProgress { id: "u".into(), state, message: None });
        planned.actions.extend((state == Some(UpdateState::Prepared)).then(|| Action::Update(Default::default())));
        plan(&mut planned, snapshot);
        let message = planned.condition(EDITS_PENDING).map(|it| it.message.clone()).unwrap_or_default();
        snapshot.object = Arc::new(planned.object);
        message
    }

    #[test]
    fn an_edit_is_pending_until_an_update_that_delivers_it_has_succeeded() {
        let (old, new) = (json!({"sandboxImage": "pause"}), json!({"proxy": {"httpProxy": "http://proxy"}}));
        let mut snapshot = serving(wanted(old.clone(), "a", false));
        assert_eq!((pass(&mut snapshot, None), settings_to_remove(&snapshot)), (String::new(), None));

        snapshot.settings = wanted(old.clone(), "b", false);
        assert_eq!(pass(&mut snapshot, None), "* Secret login has new credentials for SSHCluster prod");
        snapshot.settings = wanted(new.clone(), "a", true);
        // This update is about something else.
        pass(&mut snapshot, Some(UpdateState::Prepared));
        let pending = pass(&mut snapshot, Some(UpdateState::Succeeded));
        assert_eq!(pending, "* SSHCluster prod has changed in proxy, sandboxImage");
        assert!(settings_to_remove(&snapshot).unwrap().sandbox_image);

        snapshot.installation = Some(Installation::Invalid(String::new()));
        pass(&mut snapshot, Some(UpdateState::Prepared));
        // After a failure, taking the edit back does not bring the old settings back.
        snapshot.settings = wanted(old, "a", true);
        assert!(pass(&mut snapshot, Some(UpdateState::Failed)).contains("may lack"));
        snapshot.settings = wanted(new, "a", true);
        assert_eq!(
            (pass(&mut snapshot, Some(UpdateState::Succeeded)), settings_to_remove(&snapshot)),
            (String::new(), None)
        );

        snapshot.host = Some(edit(host(1), |host| host.spec.node_address = Some("198.51.100.1".into())));
        assert!(pass(&mut snapshot, None).contains("nodeAddress (needs a new Machine)"));
    }

    #[test]
    fn a_machine_without_a_record_is_in_doubt_only_if_the_settings_have_ever_been_edited() {
        let pending = |has_been_edited| pass(&mut serving(wanted(json!({}), "a", has_been_edited)), None);
        assert_eq!(pending(false), "");
        assert!(pending(true).contains("may lack"));
    }

    #[test]
    fn a_password_cannot_be_tested_against_the_record_without_the_key() {
        let secret = |password: &str| Secret {
            data: Some([("password".into(), ByteString(password.into()))].into()),
            ..Default::default()
        };
        let of = |password, key: Option<&[u8]>| Fingerprint::of(&Default::default(), &[&secret(password)], key);
        assert_ne!(of("a", Some(b"one")), of("a", Some(b"two")));
        assert_eq!(of("a", None), of("b", None));
    }
}

//! The edits that have not reached a config's server: to its template, to its own spec, and to the Secrets it draws on.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::annotations::{CLONED_FROM_GROUP_KIND, CLONED_FROM_NAME};
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigSpec, KubeadmConfigTemplate, SecretKey};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::operation::LAST_UPDATE;
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_kubeadm::certificates::{self, ClusterSecrets};
use rudderpost_kubeadm::reconfiguration::TemplateEdit;
use rudderpost_machines::edits::{PendingEdits, Remedy};
use rudderpost_runtime::{Memo, Result, View, secret_value};

use crate::delivered::{self, DeliveryRecord};
use crate::observe::{self, Snapshot, Sources};
use crate::render::{self, Input, Role};

/// `None` while there is nothing to compare with: before the Machine has a Node, and in the middle of an update.
pub async fn observe(snapshot: &Snapshot, memo: &Memo<PendingEdits>, view: &View) -> Result<Option<PendingEdits>> {
    let is_settled = |machine: &&Machine| {
        machine.node_name().is_some()
            && !machine.is_deleting()
            && machine.operation().is_none_or(|operation| operation.update.is_none())
    };
    let machine = snapshot.machine.as_deref().filter(is_settled);
    let Some((machine, cluster)) = machine.zip(snapshot.cluster.as_deref()) else { return Ok(None) };
    let (config, data) = (&*snapshot.config, snapshot.data.as_deref());
    let mut pending = PendingEdits::default();
    if let Some(name) = template_name(config)
        && let Some(template) = view.get::<KubeadmConfigTemplate>(name).await?
    {
        pending.extend(of_template(&config.spec, &template));
    }
    // Data of the user's own has nothing to do with the spec.
    let Some(data) = data.filter(|data| data.name() == config.name()) else { return Ok(Some(pending)) };
    pending.extend(of_spec(config, data));

    let purposes = if machine.is_control_plane() { certificates::purposes(&config.spec) } else { &[] };
    let own = render::secret_keys(&config.spec).map(|key| key.name.clone());
    let secrets: Vec<String> = own.chain(purposes.iter().map(|it| it.secret_name(cluster.name()))).collect();
    if !secrets.is_empty() {
        let read = async {
            let sources = observe::sources(config, machine, cluster, view).await?;
            Ok(of_secrets(config, machine, cluster, &sources, data, view.now()))
        };
        let record = data.metadata.resource_version.clone().unwrap_or_default();
        pending.extend(memo.get(view, &config.metadata, &secrets, record, read).await?);
    }
    Ok(Some(pending))
}

fn template_name(config: &KubeadmConfig) -> Option<&str> {
    let kind = ObjectRef::to::<KubeadmConfigTemplate>("").group_kind();
    config.annotation(CLONED_FROM_NAME).filter(|_| config.annotation(CLONED_FROM_GROUP_KIND) == Some(&kind))
}

pub fn of_template(spec: &KubeadmConfigSpec, template: &KubeadmConfigTemplate) -> PendingEdits {
    let mut pending = PendingEdits::default();
    let edit = TemplateEdit::between(spec, &template.spec.template.spec.clone().unwrap_or_default());
    if !edit.fields.is_empty() {
        let remedy = if edit.fits_in_place { Remedy::UpdateInPlace } else { Remedy::NewMachine };
        let (name, fields) = (template.name(), edit.fields.join(", "));
        pending.add(remedy, &format!("KubeadmConfigTemplate {name} has changed in {fields}"));
    }
    pending
}

/// An update works out its steps from the config's spec, so none can make up for an edit to that spec itself.
pub fn of_spec(config: &KubeadmConfig, data: &Secret) -> PendingEdits {
    let mut pending = PendingEdits::default();
    let Some(record) = DeliveryRecord::recorded(data) else { return pending };
    let present = delivered::field_digests(&config.spec);
    let edited = record.fields.iter().filter(|(field, digest)| present.get(*field).is_some_and(|it| it != *digest));
    let fields: Vec<&str> = edited.map(|(field, _)| field.as_str()).collect();
    if !fields.is_empty() {
        pending.add(Remedy::NewMachine, &format!("The KubeadmConfig has been edited in {}", fields.join(", ")));
    }
    for path in record.leftovers(&config.spec) {
        let description =
            format!("{path} was removed from files, but is still on the server. Applying the edits deletes it");
        pending.add(Remedy::UpdateInPlace, &description);
    }
    pending
}

pub struct SecretSources<'a> {
    pub cluster_secrets: &'a ClusterSecrets,
    pub user_secrets: &'a BTreeMap<String, Arc<Secret>>,
    pub control_plane_version: Option<&'a KubernetesVersion>,
}

impl<'a> From<&'a Sources> for SecretSources<'a> {
    fn from(Sources { cluster_secrets, user_secrets, control_plane_version, .. }: &'a Sources) -> Self {
        Self { cluster_secrets, user_secrets, control_plane_version: control_plane_version.as_ref() }
    }
}

/// What the Secrets would give the server now. A Secret that is missing or unusable gives nothing, and so is no edit.
pub fn from_secrets(
    spec: &KubeadmConfigSpec,
    machine: &Machine,
    cluster: &Cluster,
    sources: SecretSources,
    now: Timestamp,
) -> DeliveryRecord {
    let value = |key: &SecretKey| {
        let bytes = secret_value(sources.user_secrets.get(&key.name)?, &key.key)?;
        Some((key.clone(), bytes.to_vec().into()))
    };
    let (Some(version), Ok(trusted)) =
        (&machine.spec.version, sources.cluster_secrets.certificates(Purpose::ClusterCa))
    else {
        return DeliveryRecord::default();
    };
    let keys = machine.is_control_plane().then(|| sources.cluster_secrets.keys(spec, now).ok()).flatten();
    let input = Input {
        spec,
        cluster,
        version,
        control_plane_version: sources.control_plane_version,
        role: keys.as_ref().map_or(Role::JoinWorker(&trusted), Role::JoinControlPlane),
        token: None,
        secrets: &render::secret_keys(spec).filter_map(value).collect(),
    };
    DeliveryRecord::of_document(&render::from_secrets(&input))
}

pub fn of_secrets(
    config: &KubeadmConfig,
    machine: &Machine,
    cluster: &Cluster,
    sources: &Sources,
    data: &Secret,
    now: Timestamp,
) -> PendingEdits {
    let (mut pending, spec) = (PendingEdits::default(), &config.spec);
    let Some(record) = DeliveryRecord::of(data) else { return pending };
    let lacking = from_secrets(spec, machine, cluster, sources.into(), now).missing_from(&record);
    // An update that left no record may have brought the new content already.
    let is_doubtful = config.annotation(LAST_UPDATE).is_some() && DeliveryRecord::recorded(data).is_none();
    let has = if is_doubtful { "may have" } else { "has" };

    let mut key_files = Vec::new();
    for path in lacking.files.keys() {
        let file = spec.files.iter().find(|file| file.path == *path);
        if let Some((file, source)) = file.and_then(|file| Some((file, &file.content_from.as_ref()?.secret))) {
            let remedy = if file.append == Some(true) { Remedy::NewMachine } else { Remedy::UpdateInPlace };
            pending.add(remedy, &format!("Secret {} {has} new content for {path}", source.name));
        } else if render::is_external_etcd_file(spec, path) {
            pending.add(Remedy::UpdateInPlace, &format!("The Secrets for the external etcd have a new {path}"));
        } else {
            key_files.push(path.as_str());
        }
    }
    if !key_files.is_empty() {
        let description = format!("The Secrets with the cluster's CAs and keys have a new {}", key_files.join(", "));
        pending.add(Remedy::NewMachine, &description);
    }
    for user in spec.users.iter().filter(|user| lacking.passwords.contains_key(&user.name)) {
        let secret = user.passwd_from.clone().unwrap_or_default().secret.name;
        pending.add(Remedy::UpdateInPlace, &format!("Secret {secret} has a new password for user {}", user.name));
    }
    pending
}

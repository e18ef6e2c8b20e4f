//! All that an adoption stores: the manifest's objects, the Secrets, and a Machine and a claim for each host.

use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::core::DynamicObject;
use rudderpost_api::controlplane::{ETCD_MEMBER_ANNOTATION, INITIALIZED_ANNOTATION, KubeadmControlPlane};
use rudderpost_api::core::{Cluster, MachineDeployment};
use rudderpost_api::{MetaExt, annotations, labels};
use rudderpost_machines::random_suffix;
use rudderpost_ops_hosts::{CONTROL_PLANE, ROLE, WORKER};
use rudderpost_ops_management::names;
use rudderpost_ops_transfer::binding::{self, JoinedNode, LiveNode, controlled_by};
use rudderpost_ops_transfer::object::{Key, Movable};
use rudderpost_ops_transfer::object_set::ObjectSet;
use rudderpost_runtime::metadata;
use rudderpost_ssh::api::{ClaimPhase, HostClaim, MachineClaim, SSHHost};
use serde::Serialize;
use serde_json::json;

use crate::carried_files::CarriedFiles;
use crate::host::NodeHost;
use crate::running::RunningCluster;

/// One host as it is about to be adopted.
pub struct Binding<'a> {
    pub member: &'a NodeHost,
    /// With its claim.
    pub host: SSHHost,
    pub provider_id: String,
    pub patches: Vec<(String, String)>,
}

pub struct Objects<'a> {
    running: &'a RunningCluster,
    pub all: ObjectSet,
    pub bindings: Vec<Binding<'a>>,
}

pub fn dynamic(object: &impl Serialize) -> Result<DynamicObject> {
    Ok(serde_json::from_value(json!(object))?)
}

impl<'a> Objects<'a> {
    pub fn new(running: &'a RunningCluster, manifest: &[DynamicObject]) -> Result<Self> {
        let mut all = ObjectSet::from_iter(manifest.iter().cloned());
        let control_plane = Key::to::<KubeadmControlPlane>(&running.control_plane_name);
        if all.0.contains_key(&control_plane) {
            all.edit(&control_plane, json!({"metadata": {"annotations": {INITIALIZED_ANNOTATION: "true"}}}));
            for secret in running.secrets.all().chain([&running.kubeconfig]) {
                all.add(dynamic(secret)?);
            }
        }
        Ok(Self { running, all, bindings: Vec::new() })
    }

    /// Returns the Secret, if any file needs one.
    pub fn add_files(&mut self, files: &CarriedFiles) -> Result<Vec<Arc<Secret>>> {
        if files.secret_data.is_empty() {
            return Ok(Vec::new());
        }
        let data = files.secret_data.iter().map(|(key, text)| (key.clone(), ByteString(text.clone().into_bytes())));
        let mut secret = Secret { data: Some(data.collect()), type_: Some("Opaque".into()), ..Default::default() };
        secret.metadata.name = Some(files.secret_name.clone());
        metadata::set_label(&mut secret.metadata, labels::CLUSTER_NAME, self.running.cluster.name());
        let mut owner = controlled_by(&dynamic(&self.running.cluster)?);
        owner["controller"] = json!(null);
        secret.metadata.owner_references = Some(vec![serde_json::from_value(owner)?]);
        self.all.add(dynamic(&secret)?);
        Ok(vec![secret.into()])
    }

    /// Returns the name of the deployment's first MachineSet. Without one, it would create Machines of its own.
    pub fn add_set(&mut self, deployment: &str) -> Result<String> {
        let owner =
            self.all.0.get(&Key::to::<MachineDeployment>(deployment)).context("the MachineDeployment is missing")?;
        let (name, mut set) = (format!("{deployment}-adopted"), json!(owner));
        let own_labels = &owner.data["spec"]["template"]["metadata"]["labels"];
        let metadata = json!({"name": name, "labels": own_labels, "ownerReferences": [controlled_by(owner)]});
        json_patch::merge(&mut set, &json!({"kind": "MachineSet", "metadata": metadata}));
        self.all.add(dynamic(&set)?);
        Ok(name)
    }

    /// `owner` is the name of a worker's MachineSet, and `adopted_manifests` that annotation of a control-plane host.
    pub fn bind(
        &mut self,
        member: &'a NodeHost,
        owner: Option<&str>,
        adopted_manifests: Option<&str>,
        patches: Vec<(String, String)>,
        files: &[Arc<Secret>],
    ) -> Result<()> {
        let RunningCluster { cluster, secrets, version, .. } = self.running;
        let (host, mut node) = (with_claim(member, cluster), LiveNode::of(&member.node));
        let claim = host.spec.claim.clone().unwrap_or_default();
        if node.provider_id.is_empty() {
            let own = MachineClaim { id: claim.id.clone(), host: host.name().into(), started: None };
            node.provider_id = own.provider_id().to_string();
        }
        (node.is_control_plane, node.owner) = (owner.is_none(), owner.map(str::to_owned));
        node.machine = node.machine.filter(|_| member.host.found.marker.is_some());
        // kubeadm's components count, and a package may have taken the kubelet to another patch release.
        if node.is_control_plane {
            node.version = version.to_string();
        }
        let (claim, server_name) = (&claim.id, &claim.machine);
        let joined = JoinedNode { cluster: cluster.name(), node: &node, host: &dynamic(&host)?, claim, server_name };
        let made = binding::objects(&self.all, &joined).and_then(|it| <[DynamicObject; 3]>::try_from(it).ok());
        let [mut machine, server, mut config] =
            made.with_context(|| format!("Node {} cannot have a Machine", node.name))?;
        if let Some((id, _)) = member.etcd_member.as_ref().filter(|_| self.running.external_etcd().is_none()) {
            metadata::set_annotation(&mut machine.metadata, ETCD_MEMBER_ANNOTATION, id);
        }
        adopted_manifests
            .iter()
            .for_each(|it| metadata::set_annotation(&mut config.metadata, annotations::ADOPTED_MANIFESTS, it));
        let (typed_config, typed_machine) = (config.clone().try_parse()?, machine.clone().try_parse()?);
        let data = rudderpost_bootstrap::adopted::data_secret(&typed_config, &typed_machine, cluster, secrets, files);
        anyhow::ensure!(!self.all.0.contains_key(&machine.key()), "two Nodes would both be {}", machine.key());
        [machine, server, config, dynamic(&data)?].into_iter().for_each(|object| self.all.add(object));
        self.bindings.push(Binding { member, host, provider_id: node.provider_id, patches });
        Ok(())
    }
}

/// A marker keeps its claim, so that a second run, or a cluster of a lost manager, gets the same Machines.
fn with_claim(member: &NodeHost, cluster: &Cluster) -> SSHHost {
    let (mut host, marker) = (member.host.object.clone(), member.host.found.marker.as_ref());
    let id = marker.and_then(|it| it.claim_id.clone()).unwrap_or_else(|| [(); 4].map(|()| random_suffix()).concat());
    let marked = marker.and_then(|it| names::object_name(it.machine.rsplit('/').next()?).ok());
    let machine = marked.unwrap_or_else(|| {
        let (cluster, node) = (cluster.name(), member.node.name());
        let name = if node.starts_with(&format!("{cluster}-")) { node.to_owned() } else { format!("{cluster}-{node}") };
        names::label_value(&name).unwrap_or_else(|_| format!("m-{:08x}", labels::fnv1a(name.as_bytes())))
    });
    let claim =
        HostClaim { id, machine, cluster: cluster.name().into(), phase: ClaimPhase::Held, ..Default::default() };
    host.spec.claim.get_or_insert(claim);
    let role = if member.host.is_control_plane() { CONTROL_PLANE } else { WORKER };
    metadata::set_label(&mut host.metadata, ROLE, role);
    let address = member.address();
    if host.spec.node_address.is_some() || member.host.facts.address.as_ref() != Some(&address) {
        host.spec.node_address = Some(address);
    }
    host
}

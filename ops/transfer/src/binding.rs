//! The objects for a Node that runs and has no Machine: one that has joined since a backup, or one that is adopted.

use k8s_openapi::api::core::v1::Node;
use kube::core::DynamicObject;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::{ETCD_MEMBER_ANNOTATION, REMEDIATION_FOR, RESTORE_ANNOTATION};
use rudderpost_api::core::{Cluster, Machine, MachineDeployment, MachineSet};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::operation::{APPROVE_REPLACEMENT, Kind, LAST_UPDATE, OPERATION, ROLLED_BACK};
use rudderpost_api::{MetaExt, annotations, labels};
use rudderpost_ops_management::names;
use serde_json::{Value, json};

use crate::object::{Key, Movable};
use crate::object_set::{ObjectSet, controller, server_on};

/// What is true of one Machine alone, and must not be taken from its sibling.
const PER_MACHINE_ANNOTATIONS: [&str; 12] = [
    annotations::ADOPTED_MANIFESTS,
    ETCD_MEMBER_ANNOTATION,
    REMEDIATION_FOR,
    RESTORE_ANNOTATION,
    APPROVE_REPLACEMENT,
    LAST_UPDATE,
    OPERATION,
    ROLLED_BACK,
    annotations::CERTIFICATES_EXPIRY,
    annotations::DELETE_MACHINE,
    annotations::PAUSED,
    annotations::REMEDIATE_MACHINE,
];

#[derive(Clone, Debug, Default)]
pub struct LiveNode {
    pub name: String,
    pub provider_id: String,
    pub version: String,
    pub is_control_plane: bool,
    /// The names of its Machine and of that one's owner.
    pub machine: Option<String>,
    pub owner: Option<String>,
}

impl LiveNode {
    pub fn of(node: &Node) -> Self {
        let info = node.status.as_ref().and_then(|status| status.node_info.as_ref());
        Self {
            name: node.name().into(),
            provider_id: node.spec.as_ref().and_then(|spec| spec.provider_id.clone()).unwrap_or_default(),
            version: info.map(|info| info.kubelet_version.clone()).unwrap_or_default(),
            is_control_plane: node.label("node-role.kubernetes.io/control-plane").is_some(),
            machine: node.annotation(annotations::node::MACHINE).map(str::to_owned),
            owner: node.annotation(annotations::node::OWNER_NAME).map(str::to_owned),
        }
    }
}

pub struct JoinedNode<'a> {
    pub cluster: &'a str,
    pub node: &'a LiveNode,
    pub host: &'a DynamicObject,
    pub claim: &'a str,
    /// The name that the host's marker has for it.
    pub server_name: &'a str,
}

/// A Machine, its infrastructure machine and perhaps its config, as its owner would have made them.
struct MachineObjects {
    machine: Value,
    server: Value,
    config: Option<Value>,
}

/// The Machine comes first. `None` if `state` lacks its owner.
pub fn objects(state: &ObjectSet, joined: &JoinedNode) -> Option<Vec<DynamicObject>> {
    let JoinedNode { node, host, claim, server_name, .. } = joined;
    let server_key = server_on(host, server_name)?;
    let name = node.machine.as_deref().unwrap_or(server_name);
    names::object_name(name).and(names::object_name(server_name)).ok()?;
    let MachineObjects { mut machine, mut server, mut config } = match node.is_control_plane {
        true => like_a_sibling(state, joined.cluster).or_else(|| from_control_plane(state, joined.cluster))?,
        false => from_templates(state, joined)?,
    };
    let owner = json!([{
        "apiVersion": machine["apiVersion"], "kind": "Machine", "name": name, "uid": "", "controller": true,
    }]);
    let spec = json!({
        "providerID": node.provider_id,
        "version": node.version,
        "failureDomain": host.text("/spec/failureDomain").filter(|_| node.is_control_plane || machine["spec"]["failureDomain"].is_string()),
        "infrastructureRef": {"kind": server_key.kind, "name": server_name},
    });
    json_patch::merge(&mut machine, &json!({"metadata": {"name": name}, "spec": spec}));
    let spec = json!({"providerID": node.provider_id, "retries": null, "claim": {"id": claim, "host": host.name(), "started": true}});
    json_patch::merge(&mut server, &json!({"metadata": {"name": server_name, "ownerReferences": owner}, "spec": spec}));
    if let Some(config) = &mut config {
        // With the name of its data on the Machine, nothing is ever rendered for it.
        let bootstrap = json!({"dataSecretName": name, "configRef": {"kind": config["kind"], "name": name}});
        json_patch::merge(&mut machine, &json!({"spec": {"bootstrap": bootstrap}}));
        json_patch::merge(config, &json!({"metadata": {"name": name, "ownerReferences": owner}}));
    }
    let all: Vec<DynamicObject> =
        [machine, server].into_iter().chain(config).map(serde_json::from_value).collect::<Result<_, _>>().ok()?;
    (all[1].key() == server_key).then_some(all)
}

fn like_a_sibling(state: &ObjectSet, cluster: &str) -> Option<MachineObjects> {
    let owner = state.0.get(&Key::to::<Cluster>(cluster))?.referent("/spec/controlPlaneRef")?;
    let reusable_copy = |object: &DynamicObject| {
        let mut copy = object.clone();
        copy.metadata.managed_fields = None;
        let requests = Kind::REQUESTED.map(Kind::request_key);
        if let Some(all) = &mut copy.metadata.annotations {
            all.retain(|key, _| !PER_MACHINE_ANNOTATIONS.contains(&key.as_str()) && !requests.contains(key));
        }
        json!(copy)
    };
    let patterns = state.machines_of(&owner).into_iter().filter_map(|machine| {
        let part = |pointer| state.0.get(&machine.referent(pointer)?).map(reusable_copy);
        let (server, config) = (part("/spec/infrastructureRef")?, part("/spec/bootstrap/configRef")?);
        Some(MachineObjects { machine: reusable_copy(machine), server, config: Some(config) })
    });
    patterns.max_by_key(|it| it.config.as_ref().is_some_and(|config| config["spec"]["joinConfiguration"].is_object()))
}

fn from_templates(state: &ObjectSet, joined: &JoinedNode) -> Option<MachineObjects> {
    let set = set_of(state, joined)?;
    let template = &set.data["spec"]["template"];
    let mut own_labels =
        json!({labels::CLUSTER_NAME: joined.cluster, labels::SET_NAME: labels::value_for_name(set.name())});
    json_patch::merge(&mut own_labels, &json!({labels::DEPLOYMENT_NAME: set.label(labels::DEPLOYMENT_NAME)}));
    let mut metadata = json!({"labels": own_labels});
    json_patch::merge(&mut metadata, template.get("metadata").unwrap_or(&json!({})));
    let clone =
        |pointer: &str| clone_template(state, &set.referent(&format!("/spec/template/spec/{pointer}"))?, &metadata);
    let config = match template["spec"]["bootstrap"].get("configRef") {
        Some(_) => Some(clone("bootstrap/configRef")?),
        None => None,
    };
    let server = clone("infrastructureRef")?;
    Some(MachineObjects { machine: machine_of(set, metadata, &template["spec"]), server, config })
}

/// As one that has joined, which never runs `kubeadm init`.
fn from_control_plane(state: &ObjectSet, cluster: &str) -> Option<MachineObjects> {
    let owner = state.0.get(&state.0.get(&Key::to::<Cluster>(cluster))?.referent("/spec/controlPlaneRef")?)?;
    let name = labels::value_for_name(owner.name());
    let metadata =
        json!({"labels": {labels::CLUSTER_NAME: cluster, labels::CONTROL_PLANE: "", labels::CONTROL_PLANE_NAME: name}});
    let template = owner.referent("/spec/machineTemplate/spec/infrastructureRef")?;
    let mut config = json!(KubeadmConfig::default());
    let spec = owner.data["spec"].get("kubeadmConfigSpec")?;
    json_patch::merge(&mut config, &json!({"metadata": metadata, "spec": spec}));
    let joins = json!({"initConfiguration": null, "joinConfiguration": {"controlPlane": {}}});
    json_patch::merge(&mut config, &json!({"spec": joins}));
    let spec = json!({
        "clusterName": cluster,
        "bootstrap": {"configRef": ObjectRef::to::<KubeadmConfig>("")},
        "infrastructureRef": {"apiGroup": template.group},
    });
    let server = clone_template(state, &template, &metadata)?;
    Some(MachineObjects { machine: machine_of(owner, metadata, &spec), server, config: Some(config) })
}

fn clone_template(state: &ObjectSet, key: &Key, metadata: &Value) -> Option<Value> {
    let origin = state.0.get(key)?;
    let from = json!({
        annotations::CLONED_FROM_NAME: key.name,
        annotations::CLONED_FROM_GROUP_KIND: format!("{}.{}", key.kind, key.group),
    });
    let mut clone = json!({"apiVersion": origin.api_version(), "kind": key.kind.strip_suffix("Template")?, "spec": {}});
    let template = origin.data["spec"].get("template").filter(|it| it.is_object())?;
    for part in [template, &json!({"metadata": metadata}), &json!({"metadata": {"annotations": from}})] {
        json_patch::merge(&mut clone, part);
    }
    Some(clone)
}

fn machine_of(owner: &DynamicObject, mut metadata: Value, spec: &Value) -> Value {
    metadata["ownerReferences"] = json!([controlled_by(owner)]);
    let mut machine = json!(Machine::default());
    (machine["metadata"], machine["spec"]) = (metadata, spec.clone());
    machine
}

/// The reference gets its UID when the objects are created.
pub fn controlled_by(owner: &DynamicObject) -> Value {
    json!({"apiVersion": owner.api_version(), "kind": owner.key().kind, "name": owner.name(), "uid": "", "controller": true})
}

/// The set that the Node names; or if that is newer than the backup too, the last one of the same deployment.
fn set_of<'a>(state: &'a ObjectSet, joined: &JoinedNode) -> Option<&'a DynamicObject> {
    let name = joined.node.owner.as_deref()?;
    let is_here = |it: &&DynamicObject| it.text("/spec/clusterName") == Some(joined.cluster);
    state.0.get(&Key::to::<MachineSet>(name)).filter(is_here).or_else(|| {
        let deployment = Key::to::<MachineDeployment>(name.rsplit_once('-')?.0);
        let sets =
            state.all::<MachineSet>().filter(is_here).filter(|set| controller(set).as_ref() == Some(&deployment));
        sets.max_by_key(|set| set.annotation(annotations::REVISION).and_then(|it| it.parse::<u64>().ok()))
    })
}

//! Reads what a new Machine would be made from: templates, Secrets, and the ConfigMaps that `kubeadm join` reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use rudderpost_api::bootstrap::{KubeadmConfigSpec, KubeadmConfigTemplate};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::meta::{ObjectRef, group_of};
use rudderpost_api::secrets::Purpose;
use rudderpost_bootstrap::render;
use serde_json::Value;

use crate::tree::{Branch, Reader, Role};

pub const INFRASTRUCTURE_TEMPLATE: &str = "/spec/template/spec/infrastructureRef";
pub const BOOTSTRAP_TEMPLATE: &str = "/spec/template/spec/bootstrap/configRef";
pub const CONTROL_PLANE_TEMPLATE: &str = "/spec/machineTemplate/spec/infrastructureRef";
const REMEDIATION_TEMPLATE: &str = "/spec/remediation/templateRef";
/// By namespace and name. A simulated cluster has only the first.
const JOIN_CONFIG_MAPS: [(&str, &str); 3] =
    [("kube-system", "kubeadm-config"), ("kube-system", "kubelet-config"), ("kube-public", "cluster-info")];

/// What could not be read is left out, and so is never taken for missing.
#[derive(Default)]
pub struct Sources {
    pub templates: Vec<Branch>,
    /// `None` for one that does not exist.
    pub secrets: BTreeMap<String, Option<Arc<Secret>>>,
    /// Each as `NAMESPACE/NAME` in the workload cluster.
    pub missing_config_maps: Vec<String>,
    /// The Secrets that Machines name as their bootstrap data, and that do not exist.
    pub missing_bootstrap_data: BTreeSet<String>,
}

impl Sources {
    pub fn template(&self, owner: &Branch, pointer: &str) -> Option<&Branch> {
        let reference = reference_at(owner, pointer)?;
        self.templates.iter().find(|template| template.reference == reference)
    }

    pub async fn read_templates(&mut self, client: &Client, namespace: &str, cluster: &Branch) -> kube::Result<()> {
        let mut reader = Reader::new(client, namespace, &cluster.reference.name);
        let pointers = [INFRASTRUCTURE_TEMPLATE, BOOTSTRAP_TEMPLATE, CONTROL_PLANE_TEMPLATE, REMEDIATION_TEMPLATE];
        for (owner, pointer) in cluster.all().into_iter().flat_map(|owner| pointers.map(|pointer| (owner, pointer))) {
            if let Some(reference) = reference_at(owner, pointer).filter(|_| self.template(owner, pointer).is_none()) {
                let object = reader.get(&reference).await?;
                self.templates.push(Branch { role: Role::Template, reference, object, children: Vec::new() });
            }
        }
        Ok(())
    }

    /// Call this after [`Self::read_templates`].
    pub async fn read_secrets(&mut self, client: &Client, namespace: &str, cluster: &Branch) -> kube::Result<()> {
        let mut names = BTreeSet::new();
        for branch in cluster.all().into_iter().chain(&self.templates) {
            if let Some(spec) = kubeadm_spec(branch) {
                names.extend(render::secret_keys(&spec).map(|key| key.name.clone()));
                names.extend(Purpose::ALL.map(|purpose| purpose.secret_name(&cluster.reference.name)));
            }
            names.extend(credentials(branch).into_iter().chain(users_bootstrap_data(branch)));
        }
        let api = Api::<Secret>::namespaced(client.clone(), namespace);
        let mut secrets = BTreeMap::new();
        for name in names {
            let secret = api.get_opt(&name).await?;
            secrets.insert(name, secret.map(Arc::new));
        }
        self.secrets = secrets;
        Ok(())
    }

    pub async fn read_config_maps(&mut self, workload: &Client, is_simulated: bool) -> kube::Result<()> {
        for (namespace, name) in JOIN_CONFIG_MAPS.into_iter().take(if is_simulated { 1 } else { usize::MAX }) {
            if Api::<ConfigMap>::namespaced(workload.clone(), namespace).get_opt(name).await?.is_none() {
                self.missing_config_maps.push(format!("{namespace}/{name}"));
            }
        }
        Ok(())
    }
}

/// A health check's reference has an `apiVersion` in place of the group.
fn reference_at(owner: &Branch, pointer: &str) -> Option<ObjectRef> {
    let text = |key: &str| owner.field::<String>(&format!("{pointer}/{key}"));
    let api_group = text("apiGroup").or_else(|| Some(group_of(&text("apiVersion")?).to_owned()))?;
    Some(ObjectRef { api_group, kind: text("kind")?, name: text("name")? })
}

/// What a KubeadmControlPlane or KubeadmConfigTemplate gives its new Machines.
pub fn kubeadm_spec(branch: &Branch) -> Option<KubeadmConfigSpec> {
    let pointer = match &branch.reference {
        _ if branch.found().is_none() => return None,
        reference if reference.is::<KubeadmControlPlane>() => "/spec/kubeadmConfigSpec",
        reference if reference.is::<KubeadmConfigTemplate>() => "/spec/template/spec",
        _ => return None,
    };
    Some(branch.field(pointer).unwrap_or_default())
}

/// The Secret that a set gives its Machines in place of a bootstrap config.
pub fn users_bootstrap_data(set: &Branch) -> Option<String> {
    set.field("/spec/template/spec/bootstrap/dataSecretName")
        .filter(|_| reference_at(set, BOOTSTRAP_TEMPLATE).is_none())
}

/// The Secrets with which a built-in provider's cluster logs in to its cloud, proxy or mirrors.
pub fn credentials(branch: &Branch) -> Vec<String> {
    fn collect(value: &Value, into: &mut Vec<String>) {
        into.extend(value["credentialsRef"]["name"].as_str().map(str::to_owned));
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        fields.chain(value.as_array().into_iter().flatten()).for_each(|inner| collect(inner, into));
    }
    let is_built_in = branch.provider().is_some();
    let mut names = Vec::new();
    if let Some(object) = branch.dynamic().filter(|_| is_built_in && branch.role == Role::ClusterInfrastructure) {
        collect(&object.data["spec"], &mut names);
    }
    names
}

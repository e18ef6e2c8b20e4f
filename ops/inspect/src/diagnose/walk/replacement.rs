//! Whether each owner could replace a Machine now. Its controller finds that out only when a Machine has failed.

use std::collections::BTreeMap;
use std::sync::Arc;

use rudderpost_api::annotations::{DISABLE_MACHINE_CREATE, RETIRED};

use rudderpost_api::condition::{ROLLING_OUT, WAITING};
use rudderpost_api::core::{Cluster, MachineSet};
use rudderpost_api::secrets::Purpose;
use rudderpost_api::{Conditioned, KubernetesVersion, MetaExt, group};
use rudderpost_bootstrap::render;
use rudderpost_kubeadm::certificates::ClusterSecrets;
use rudderpost_provider::hosts::{Replacement, Shortage};
use rudderpost_runtime::secret_value;
use secrecy::SecretString;

use super::evidence::{absent, quote};
use crate::diagnose::finding::{Finding, Layer, Link};
use crate::diagnose::snapshot::Snapshot;
use crate::diagnose::snapshot::sources::{
    BOOTSTRAP_TEMPLATE, CONTROL_PLANE_TEMPLATE, INFRASTRUCTURE_TEMPLATE, credentials, kubeadm_spec,
    users_bootstrap_data,
};
use crate::tree::{Branch, Role};

/// Rendering needs a token of the right form; the result is thrown away.
const PLACEHOLDER_TOKEN: &str = "000000.0000000000000000";

pub fn check(snapshot: &Snapshot) -> Vec<Finding> {
    let tree = &snapshot.cluster;
    let is_running = !tree.is_deleting() && tree.is_initialized();
    let Some(cluster) = tree.typed::<Cluster>().filter(|_| is_running).map(Arc::new) else { return Vec::new() };
    let mut findings = for_all_owners(snapshot);
    for owner in tree.children.iter().filter(|child| !child.is_deleting()) {
        // A deployment's Machines are made by its current set.
        let is_current = |set: &&Branch| set.role == Role::MachineSet && makes_machines(set);
        let creators = match owner.role {
            Role::MachineDeployment => owner.children.iter().filter(is_current).collect(),
            Role::ControlPlane | Role::MachineSet if makes_machines(owner) => vec![owner],
            _ => Vec::new(),
        };
        for creator in creators {
            findings.extend(NewMachine { snapshot, cluster: &cluster, owner, creator }.findings());
        }
    }
    findings
}

fn makes_machines(creator: &Branch) -> bool {
    creator.field::<i32>("/spec/replicas") != Some(0)
        && creator.dynamic().is_some_and(|it| it.annotation(RETIRED).is_none())
}

fn cannot_replace(layer: Layer, owner: &Branch, cause: impl Into<String>) -> Finding {
    Finding::broken(Link::CannotReplace, layer, &owner.reference, "would fail to replace a Machine")
        .because([cause.into()])
        .fix("Correct the object that the evidence names. Running Machines are not affected.")
}

fn missing_secret(snapshot: &Snapshot, user: &Branch, name: &str) -> Option<String> {
    let is_missing = matches!(snapshot.sources.secrets.get(name), Some(None));
    is_missing.then(|| format!("{} refers to Secret {name}, which does not exist. Create it", user.reference))
}

fn for_all_owners(snapshot: &Snapshot) -> Vec<Finding> {
    let (tree, mut findings) = (&snapshot.cluster, Vec::new());
    if let Some(infrastructure) =
        tree.child(Role::ClusterInfrastructure).filter(|infrastructure| infrastructure.stall().is_none())
    {
        // A cloud that does not answer leaves its cluster Ready.
        let waiting = infrastructure.true_condition(WAITING).map(|it| quote(&infrastructure.reference, it));
        let missing =
            credentials(infrastructure).into_iter().filter_map(|name| missing_secret(snapshot, infrastructure, &name));
        findings.extend(missing.chain(waiting).map(|cause| cannot_replace(Layer::Infrastructure, tree, cause)));
    }
    findings.extend(snapshot.sources.missing_config_maps.iter().map(|name| {
        let cause = format!("The workload cluster lacks the ConfigMap {name}, which `kubeadm join` reads. Restore it");
        cannot_replace(Layer::ControlPlane, tree, cause)
    }));
    findings
}

/// The steps towards one new Machine of `owner`, which `creator` would create.
struct NewMachine<'a> {
    snapshot: &'a Snapshot,
    cluster: &'a Arc<Cluster>,
    owner: &'a Branch,
    creator: &'a Branch,
}

impl NewMachine<'_> {
    fn findings(&self) -> Vec<Finding> {
        let templates = [self.infrastructure_template(), self.template(BOOTSTRAP_TEMPLATE)];
        let templates = || templates.into_iter().flatten();
        let mut findings: Vec<_> = templates().filter_map(|template| self.unusable(template)).collect();
        if findings.is_empty() {
            findings.extend(self.creation());
        }
        let refusal = self.bootstrap_data().err();
        findings.extend(refusal.map(|cause| cannot_replace(Layer::Bootstrap, self.owner, cause)));
        findings.extend(self.host());
        findings
    }

    fn host(&self) -> Option<Finding> {
        let Self { snapshot, cluster, owner, creator } = self;
        let template = self.infrastructure_template()?;
        let held: Vec<&str> =
            creator.machines().into_iter().filter_map(|it| Some(snapshot.host_of(it)?.name())).collect();
        // Either the hosts could not be read, or the Machines themselves say that they have none.
        held.first()?;
        let domain: Option<String> = creator.field("/spec/template/spec/failureDomain");
        let Shortage { no_spare, no_reuse } = template.provider()?.host_pool()?.shortage(&Replacement {
            cluster,
            template: template.dynamic()?,
            is_control_plane: self.is_control_plane(),
            failure_domain: domain.as_deref(),
            hosts: &snapshot.hosts,
            held: &held,
            now: snapshot.now,
        })?;
        Some(match no_reuse {
            Some(cause) => cannot_replace(Layer::Infrastructure, owner, no_spare).because([cause]),
            None => {
                let summary = "has no spare host, so a replacement must reuse the old Machine's host";
                let fix = format!(
                    "To tolerate the loss of a host, remove the cause above. If a spare host is missing, add one with {}.",
                    snapshot.rudderpost("host add ADDRESS")
                );
                let finding = Finding::broken(Link::NoSpareHost, Layer::Infrastructure, &owner.reference, summary);
                finding.because([no_spare]).fix(fix).warning()
            }
        })
    }

    fn is_control_plane(&self) -> bool {
        self.creator.role == Role::ControlPlane
    }

    fn template(&self, pointer: &str) -> Option<&Branch> {
        self.snapshot.sources.template(self.creator, pointer)
    }

    fn infrastructure_template(&self) -> Option<&Branch> {
        self.template(if self.is_control_plane() { CONTROL_PLANE_TEMPLATE } else { INFRASTRUCTURE_TEMPLATE })
    }

    fn unusable(&self, template: &Branch) -> Option<Finding> {
        if let Some(gone) = absent(self.snapshot, template, self.owner) {
            let cause = format!("Its Machines are created from {}, which {}", gone.object, gone.summary);
            return Some(cannot_replace(Layer::Core, self.owner, cause).fix(gone.fix));
        }
        // A cloud's template reports on the flavor or image that it names.
        let waiting = || template.true_condition(WAITING).filter(|_| template.reference.api_group == group::CLOUDS);
        let fault = template.stall().or_else(waiting)?;
        Some(cannot_replace(Layer::Infrastructure, self.owner, quote(&template.reference, fault)))
    }

    /// The checks that a MachineSet makes before it creates a Machine.
    fn creation(&self) -> Option<Finding> {
        let set: MachineSet = self.creator.typed().filter(|_| !self.is_control_plane())?;
        if set.annotation(DISABLE_MACHINE_CREATE) == Some("true") {
            let cause = format!("{} has the annotation {DISABLE_MACHINE_CREATE}. Remove it", self.creator.reference);
            return Some(cannot_replace(Layer::Core, self.owner, cause));
        }
        let found = |branch: Option<&Branch>| branch?.found().cloned();
        let control_plane = self.snapshot.cluster.child(Role::ControlPlane);
        let config = found(self.template(BOOTSTRAP_TEMPLATE));
        if set.spec.template.spec.bootstrap.config_ref.is_some() && config.is_none() {
            return None;
        }
        let infrastructure = found(self.infrastructure_template())?;
        let blocker =
            rudderpost_core::creation_blocker(&set, self.cluster, infrastructure, config, found(control_plane))?;
        // Workers wait for the end of the control plane's upgrade.
        let is_passing = control_plane.is_some_and(|it| it.is_true(ROLLING_OUT));
        Some(cannot_replace(Layer::Core, self.owner, blocker.message).waiting_if(is_passing))
    }

    /// Renders it as the bootstrap controller would, if the Secrets could be read.
    fn bootstrap_data(&self) -> Result<(), String> {
        let Self { snapshot, cluster, creator, .. } = self;
        if let Some(name) = users_bootstrap_data(creator) {
            return missing_secret(snapshot, self.owner, &name).map_or(Ok(()), Err);
        }
        let (source, version) = match self.is_control_plane() {
            true => (Some(*creator), "/spec/version"),
            false => (self.template(BOOTSTRAP_TEMPLATE), "/spec/template/spec/version"),
        };
        let Some((source, spec)) = source.and_then(|source| Some((source, kubeadm_spec(source)?))) else {
            return Ok(());
        };
        let refused =
            |error: render::Error| format!("Cannot generate bootstrap data from {}: {error}", source.reference);
        let version: KubernetesVersion = creator
            .field(version)
            .ok_or_else(|| format!("{} has no version, which kubeadm needs", self.owner.reference))?;
        render::check(&spec, &version, self.is_control_plane()).map_err(refused)?;
        if snapshot.sources.secrets.is_empty() {
            return Ok(());
        }
        let secret = |name: &str| snapshot.sources.secrets.get(name)?.clone();
        let mut values = BTreeMap::new();
        for key in render::secret_keys(&spec) {
            missing_secret(snapshot, source, &key.name).map_or(Ok(()), Err)?;
            let value = secret(&key.name).and_then(|it| Some(secret_value(&it, &key.key)?.to_vec()));
            values.extend(value.map(|value| (key.clone(), value.into())));
        }
        let own = Purpose::ALL.into_iter().filter_map(|it| Some((it, secret(&it.secret_name(cluster.name()))?)));
        let secrets = ClusterSecrets::new(cluster.name(), own);
        let role = match self.is_control_plane() {
            true => render::Role::JoinControlPlane(&secrets.keys(&spec, snapshot.now).map_err(|it| it.message)?),
            false => render::Role::JoinWorker(&secrets.certificates(Purpose::ClusterCa).map_err(|it| it.message)?),
        };
        let control_plane = snapshot.cluster.child(Role::ControlPlane).and_then(|it| it.found()?.desired_version());
        let token = SecretString::from(PLACEHOLDER_TOKEN);
        let input = render::Input {
            spec: &spec,
            cluster,
            version: &version,
            control_plane_version: control_plane.as_ref(),
            role,
            token: render::needs_token(&spec).then_some(&token),
            secrets: &values,
        };
        render::cloud_config(&input).map(drop).map_err(refused)
    }
}

//! Requests to an external remediator: a copy of its template, named after the Machine and owned by it.

use std::collections::BTreeMap;

use rudderpost_api::condition::{EXTERNALLY_REMEDIATED, STALLED, WAITING};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, Machine, MachineHealthCheck};
use rudderpost_api::meta::VersionedRef;
use rudderpost_api::meta::{ObjectRef, TemplateMetadata};
use rudderpost_api::operation::REPLACEMENT_REQUESTED;
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};
use rudderpost_machines::clone_template;
use rudderpost_runtime::{Change, Plan, Result, Target, View, metadata};

use super::Action;

pub struct External {
    /// The template, or why there is none.
    pub template: Result<ProviderObject, String>,
    /// By the name of their Machine.
    pub requests: BTreeMap<String, ProviderObject>,
}

impl External {
    pub async fn observe(written: &VersionedRef, machines: &[&Machine], view: &View) -> Self {
        let (group, version) = written.api_version.split_once('/').unwrap_or_default();
        let reference = ObjectRef { api_group: group.into(), kind: written.kind.clone(), name: written.name.clone() };
        let mut requests = BTreeMap::new();
        let read = async {
            if !reference.kind.ends_with("Template") {
                return Ok(Err(format!("{reference} is not a template. Refer to a {}Template", reference.kind)));
            }
            for machine in machines {
                let request = view.versioned(&reference.clone_named(machine.name()), version).await?;
                requests.extend(request.map(|request| (machine.name().to_owned(), request)));
            }
            let template = view.versioned(&reference, version).await?;
            Ok(template.ok_or_else(|| format!("{reference} does not exist. Create it, or correct the reference")))
        };
        let template = (read.await as Result<_>).unwrap_or_else(|error| Err(error.to_string()));
        Self { template, requests }
    }

    /// A template with the cluster's label goes with the Cluster, as its other templates do. Any other may be shared.
    pub fn hand_template_to(&self, plan: &mut Plan<MachineHealthCheck, Action>, cluster: &Cluster) {
        let own = self.template.iter().filter(|it| it.object.label(labels::CLUSTER_NAME) == Some(cluster.name()));
        let changes =
            own.filter_map(|template| Change::of_provider(template, |meta| metadata::set_owner(meta, cluster)));
        plan.actions.extend(changes.map(Action::Mark));
    }

    /// Whether the remediator has given up, and asks for the Machine to be replaced.
    pub fn has_handed_over(&self, machine: &Machine) -> bool {
        let is_its =
            |request: &&ProviderObject| request.object.is_controlled_by(machine) && !request.object.is_deleting();
        self.requests.get(machine.name()).filter(is_its).is_some_and(|request| request.is_true(REPLACEMENT_REQUESTED))
    }

    /// Returns the Machine's `ExternallyRemediated`.
    pub fn request(&self, plan: &mut Plan<MachineHealthCheck, Action>, machine: &Machine) -> Condition {
        let (reason, message) = match (self.requests.get(machine.name()), &self.template) {
            (Some(request), _) => {
                let said = [STALLED, WAITING].into_iter().find_map(|type_| request.condition(type_));
                let said = said.map(|it| format!(": {}", it.message)).unwrap_or_default();
                ("WaitingForRemediation", format!("Waiting for {}{said}", request.reference()))
            }
            (None, Ok(template)) => {
                let labels = [(labels::CLUSTER_NAME.to_owned(), machine.spec.cluster_name.clone())].into();
                let metadata = TemplateMetadata { labels, ..Default::default() };
                let request = clone_template(template, machine, machine.name(), &metadata);
                let message = format!("Waiting for {request}");
                plan.act(Action::Request(request.into()));
                ("WaitingForRemediation", message)
            }
            (None, Err(cause)) => ("RemediationTemplateNotFound", cause.clone()),
        };
        Condition::new(EXTERNALLY_REMEDIATED, false, reason).with_message(message)
    }

    pub fn withdraw(&self, plan: &mut Plan<MachineHealthCheck, Action>, machine: &Machine) {
        let is_ours = |request: &&ProviderObject| request.object.owner_name::<Machine>() == Some(machine.name());
        let request = self.requests.get(machine.name()).filter(is_ours).filter(|it| !it.object.is_deleting());
        plan.actions.extend(request.map(|request| Action::Withdraw(Target::provider(request))));
    }
}

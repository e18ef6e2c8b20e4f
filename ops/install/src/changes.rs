//! How a cluster differs from the desired installation, and the writes that remove the differences.

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams};
use kube::discovery::{Scope, pinned_kind};
use rudderpost_api::MetaExt;
use rudderpost_crds::{Action, Crd, Downgrade, FIELD_MANAGER, OWNER, Plan};
use rudderpost_runtime::dynamic_api;
use serde_json::{Value, json};

use super::component::{Component, InstalledComponent, none_if_not_found};
use super::{DesiredObjects, inventory, report, third_party};

const READS_AT_ONCE: usize = 16;

pub struct Step {
    pub component: Component,
    api: Api<DynamicObject>,
    pub action: Action,
    /// The fields that an update changes.
    pub fields: Vec<String>,
}

pub struct Changes {
    pub crds: Vec<Plan>,
    pub steps: Vec<Step>,
    /// Components that are installed and no longer wanted. CRDs are never among them.
    pub obsolete: Vec<InstalledComponent>,
}

impl Changes {
    /// Writes nothing.
    pub async fn survey(client: &Client, wanted: DesiredObjects, downgrade: Downgrade) -> Result<Self> {
        let reviews = wanted.crds.iter().map(|crd| rudderpost_crds::review(client, crd.clone(), downgrade));
        let mut crds = try_join_all(reviews).await?;
        if !wanted.crds_only {
            let crd = inventory::crd();
            let present = Api::<Crd>::all(client.clone()).get_metadata_opt(crd.name()).await?;
            crds.extend(present.is_none().then(|| Plan::new(None, crd, downgrade)));
        }

        let (mut located, mut lacking) = (Vec::new(), Vec::new());
        for component in &wanted.components {
            match locate(client, &wanted.crds, component).await? {
                Some(api) => located.push((component.clone(), api)),
                None => lacking.push(component),
            }
        }
        third_party::refuse_unserved_kinds(&lacking)?;
        let steps = stream::iter(located).map(|(component, api)| step(component, api));
        let steps: Vec<Step> = steps.buffered(READS_AT_ONCE).try_collect().await?;

        let owners = if wanted.crds_only { &wanted.owners[..1] } else { &wanted.owners };
        let owners: Vec<_> = owners.iter().map(String::as_str).collect();
        let mut obsolete =
            InstalledComponent::find(client, &owners, |kind| !wanted.crds_only || kind.is_policy()).await?;
        obsolete.retain(|installed| steps.iter().all(|step| step.component.identity() != installed.identity()));
        Ok(Self { crds, steps, obsolete })
    }

    pub fn is_empty(&self) -> bool {
        !self.crds.iter().any(Plan::writes)
            && self.steps.iter().all(|step| step.action == Action::Keep)
            && self.obsolete.is_empty()
    }

    /// Fails with every reason why a CRD cannot be changed safely, followed by `consequence`.
    pub fn check(&self, consequence: &str) -> Result<()> {
        let of_plan =
            |plan: &Plan| plan.refusals.iter().map(|it| format!("\n  CRD {}: {it}", plan.name())).collect::<String>();
        let refusals: String = self.crds.iter().map(of_plan).collect();
        ensure!(refusals.is_empty(), "the CRDs cannot be changed safely:{refusals}\n{consequence}");
        Ok(())
    }

    /// The last check before [`Self::apply`]: tries the CRDs' new validation rules on the stored objects.
    pub async fn try_rules(&mut self, client: &Client, consequence: &str) -> Result<()> {
        for plan in &mut self.crds {
            rudderpost_crds::try_rules(client, plan).await?;
        }
        self.check(consequence)
    }

    /// Tells `report` of each write. Wherever it is cut off, a new survey finds what is left.
    pub async fn apply(&self, client: &Client, report: impl Fn(String)) -> Result<()> {
        let done = |action| if action == Action::Create { "installed" } else { "updated" };
        try_join_all(self.crds.iter().map(|plan| rudderpost_crds::apply(client, plan))).await?;
        for plan in self.crds.iter().filter(|plan| plan.writes()) {
            report(format!("{} {}", report::crd_title(&plan.wanted), done(plan.action)));
        }
        for Step { component, api, action, .. } in self.steps.iter().filter(|step| step.action != Action::Keep) {
            write(component, api, params()).await?;
            report(format!("{component} {}", done(*action)));
        }
        for installed in &self.obsolete {
            installed.delete(client).await?;
            report(format!("{installed} deleted"));
        }
        Ok(())
    }
}

/// `None` if the cluster does not serve its kind, and will not once `crds` are installed.
async fn locate(client: &Client, crds: &[Crd], component: &Component) -> Result<Option<Api<DynamicObject>>> {
    let gvk = component.gvk();
    let own = crds.iter().find(|crd| crd.spec.group == gvk.group && crd.spec.names.kind == gvk.kind);
    let (resource, namespaced): (ApiResource, bool) = match (component.known_kind(), own) {
        (Some(kind), _) if !kind.is_optional() => (kind.resource(), kind.namespaced),
        (_, Some(crd)) => (rudderpost_crds::resource(crd, &gvk.version), crd.spec.scope == "Namespaced"),
        _ => match none_if_not_found(pinned_kind(client, &gvk).await) {
            Ok(Some((resource, capabilities))) => (resource, capabilities.scope == Scope::Namespaced),
            Ok(None) | Err(kube::Error::Discovery(_)) => return Ok(None),
            Err(error) => return Err(error).with_context(|| format!("cannot look up the kind of {component}")),
        },
    };
    if namespaced && component.namespace().is_none() {
        bail!("{component} names no namespace; add metadata.namespace to it");
    }
    Ok(Some(dynamic_api(client, &resource, component.namespace().filter(|_| namespaced))))
}

async fn step(component: Component, api: Api<DynamicObject>) -> Result<Step> {
    let before =
        none_if_not_found(api.get(component.name()).await).with_context(|| format!("cannot read {component}"))?;
    let Some(before) = before else { return Ok(Step { component, api, action: Action::Create, fields: Vec::new() }) };
    if before.is_deleting() {
        bail!("{component} is being deleted; wait until it is gone, then run this again");
    }
    if let Some(owner) = before.label(OWNER).filter(|owner| component.0["metadata"]["labels"][OWNER] != *owner) {
        bail!(
            "{component} belongs to {owner}; rename it in the components of --infrastructure, or delete {owner} first"
        );
    }
    let after = write(&component, &api, params().dry_run()).await?;
    // What a controller has written in between is no drift.
    let before = match before.metadata.resource_version == after.metadata.resource_version {
        true => before,
        false => api.get(component.name()).await.with_context(|| format!("cannot read {component}"))?,
    };
    let mut fields = Vec::new();
    differences(&comparable_fields(before), &comparable_fields(after), "", &mut fields);
    Ok(Step { component, api, action: if fields.is_empty() { Action::Keep } else { Action::Update }, fields })
}

fn params() -> PatchParams {
    PatchParams::apply(FIELD_MANAGER).force()
}

async fn write(component: &Component, api: &Api<DynamicObject>, params: PatchParams) -> Result<DynamicObject> {
    let written =
        api.patch(component.name(), &params, &Patch::Apply(&component.0)).await.map_err(|error| match error {
            kube::Error::Api(status) if component.kind() == "Secret" && !status.is_forbidden() => {
                anyhow!(
                    "the API server returned status {}; its message is withheld, because it may quote the Secret",
                    status.code
                )
            }
            other => other.into(),
        });
    written.with_context(|| format!("cannot apply {component}"))
}

fn comparable_fields(object: DynamicObject) -> Value {
    let mut data = object.data;
    data["status"] = Value::Null;
    data["metadata"] = json!({"labels": object.metadata.labels, "annotations": object.metadata.annotations});
    data
}

/// The paths at which two values differ.
fn differences(before: &Value, after: &Value, path: &str, found: &mut Vec<String>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                differences(&before[key], &after[key], &path, found);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                differences(old, new, &format!("{path}[{index}]"), found);
            }
        }
        _ => found.push(path.to_owned()),
    }
}

//! Lets the API server judge live objects by new CEL rules, before the real CRD has them.
//!
//! A copy of the wanted CRD is made in a group of its own, each object is created there as a dry run, and the copy is
//! deleted again.

use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use kube::api::{Api, DeleteParams, DynamicObject, PostParams};
use kube::core::ObjectMeta;
use serde_json::{Value, json};

use crate::diff::RULES;
use crate::objects::{Pages, api_for, is_established, key, read, resource, wait, write};
use crate::plan::Comparison;
use crate::{Change, Crd, Difference, Error, Plan, Problem, REQUESTS_AT_ONCE, Violation, cannot, name};

const GROUP_SUFFIX: &str = "trial.rudderpost.cluster.x-k8s.io";
const INVALID: u16 = 422;

/// Adds a refusal for each object that a new rule would refuse. It changes no CRD or object that was there before.
pub async fn try_rules(client: &Client, plan: &mut Plan) -> Result<(), Error> {
    let needed = plan.comparisons.iter().filter(|it| it.changes.iter().any(Change::needs_trial));
    let needed: Vec<_> = needed.filter(|_| plan.refusals.is_empty() && plan.objects != Some(0)).cloned().collect();
    for comparison in needed {
        let copy = copy(&plan.wanted, &comparison);
        // A run that was killed may have left one, with other rules.
        if read(client, name(&copy)).await?.is_some() {
            discard(client, &copy).await?;
        }
        write(client, &copy, None).await?;
        let tried = try_all(client, plan, &copy, &comparison).await;
        tried.and(discard(client, &copy).await)?;
    }
    Ok(())
}

async fn discard(client: &Client, copy: &Crd) -> Result<(), Error> {
    let deleted = Api::<Crd>::all(client.clone()).delete_opt(name(copy), &DeleteParams::default()).await;
    deleted.map_err(cannot(format!("delete CRD {}", name(copy))))?;
    wait(client, name(copy), "gone", |crd| crd.is_none()).await.map(drop)
}

fn copy(wanted: &Crd, comparison: &Comparison) -> Crd {
    let mut copy = wanted.clone();
    copy.spec.group = format!("{}.{GROUP_SUFFIX}", wanted.spec.group);
    let name = format!("{}.{}", copy.spec.names.plural, copy.spec.group);
    copy.metadata = ObjectMeta { name: Some(name), ..Default::default() };
    (copy.spec.names.categories, copy.spec.names.short_names, copy.spec.conversion) = (None, None, None);
    copy.spec.versions.retain(|version| version.name == comparison.wanted_as);
    let mut schema = comparison.new.clone();
    keep_new_rules(&mut schema, &comparison.changes);
    for version in &mut copy.spec.versions {
        // Without the subresource, a creation checks the status too.
        (version.served, version.storage, version.subresources) = (true, true, None);
        version.schema = serde_json::from_value(json!({"openAPIV3Schema": schema})).ok();
    }
    copy
}

/// A rule that is installed already may refuse an object that is older than it, or any creation.
fn keep_new_rules(schema: &mut Value, changes: &[Change]) {
    let is_new = |candidate: &Value| {
        let is_it =
            |change: &Change| matches!(&change.difference, Difference::Rule { rule, .. } if candidate["rule"] == *rule);
        changes.iter().any(|change| change.needs_trial() && is_it(change))
    };
    for (key, value) in schema.as_object_mut().into_iter().flatten() {
        match value {
            Value::Array(rules) if key == RULES => rules.retain(is_new),
            _ => keep_new_rules(value, changes),
        }
    }
}

async fn try_all(client: &Client, plan: &mut Plan, copy: &Crd, comparison: &Comparison) -> Result<(), Error> {
    wait(client, name(copy), "served", is_established).await?;
    let mut pages = Pages::of(client, &resource(&plan.wanted, &comparison.read_as));
    while let Some(page) = pages.next().await? {
        let tries = stream::iter(page).map(|object| try_one(client, copy, comparison, object));
        let verdicts: Vec<_> = tries.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        verdicts.into_iter().flatten().for_each(|(object, violation)| plan.refuse_object(&object, violation));
    }
    Ok(())
}

async fn try_one(
    client: &Client,
    copy: &Crd,
    comparison: &Comparison,
    object: DynamicObject,
) -> Result<Option<(DynamicObject, Violation)>, Error> {
    let resource = resource(copy, &comparison.wanted_as);
    let mut stand_in = DynamicObject::new(object.metadata.name.as_deref().unwrap_or_default(), &resource);
    // Its own namespace may be on its way out, and then takes no creation.
    stand_in.metadata.namespace = object.metadata.namespace.as_ref().map(|_| "default".into());
    stand_in.data = object.data.clone();
    let params = PostParams { dry_run: true, ..Default::default() };
    match api_for(client, &resource, &stand_in.metadata).create(&params, &stand_in).await {
        Ok(_) => Ok(None),
        Err(kube::Error::Api(status)) if status.code == INVALID => {
            let cause = status.details.as_ref().and_then(|details| details.causes.first());
            // The server's own words may quote the value.
            let message = comparison.changes.iter().find_map(|change| match &change.difference {
                Difference::Rule { message, .. } if cause?.message.contains(message) => Some(message.clone()),
                _ => None,
            });
            let path = cause.map_or("", |cause| cause.field.trim_start_matches("<nil>")).to_owned();
            Ok(Some((object, Violation { path, problem: Problem::Refused(message) })))
        }
        Err(error) => {
            Err(cannot(format!("test the new validation rules on {} {}", resource.kind, key(&object.metadata)))(error))
        }
    }
}

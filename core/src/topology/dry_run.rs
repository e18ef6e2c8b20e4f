//! Has the API server check every write before the first is made.

use std::collections::BTreeSet;

use rudderpost_api::crd::first_pruned_field;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::{DryRun, Error, NewObject, Result, View};
use serde_json::Value;

use super::edits::Write;
use super::observe::Observed;
use super::{failure, fields};

/// Returns the objects whose spec would stay as it is, because their provider would undo the change by its defaults.
pub async fn check(observed: &Observed<'_>, writes: &[Write], view: &View) -> Result<BTreeSet<ObjectRef>> {
    let mut settled = BTreeSet::new();
    for write in writes {
        let (request, title, sent) = match write {
            Write::Create(new) => (DryRun::Create(new), new.to_string(), &new.object.data["spec"]),
            Write::Change(change, reference) => {
                (DryRun::Change(change), reference.to_string(), &change.patch()["spec"])
            }
            Write::Delete(_) => continue,
        };
        let kept = match (view.dry_run(request).await, write) {
            (Ok(None), _) => continue,
            (Ok(Some(kept)), _) => kept,
            (Err(error), Write::Create(new)) if error.is_conflict() => {
                return Err(name_taken(observed, new, view).await?);
            }
            (Err(error), _) if error.is_conflict() => return Err(Error::Stale(title)),
            (Err(error @ Error::Refused { .. }), _) => return Err(failure(error.to_string())),
            (Err(error), _) => return Err(error),
        };
        let mut sent: Value = sent.clone();
        fields::remove_all(&mut sent, fields::is_empty);
        if let Some(field) = first_pruned_field(&sent, &kept.data["spec"]) {
            return Err(failure(format!(
                "the class gives {title} the field spec{field}, which its kind does not have"
            )));
        }
        if let Write::Change(change, reference) = write
            && change.patch().get("spec").is_some()
            && observed.objects[reference].object.data["spec"] == kept.data["spec"]
        {
            settled.insert(reference.clone());
        }
    }
    Ok(settled)
}

async fn name_taken(observed: &Observed<'_>, new: &NewObject, view: &View) -> Result<Error> {
    let reference = ObjectRef {
        api_group: new.resource.group.clone(),
        kind: new.resource.kind.clone(),
        name: new.object.name().into(),
    };
    let is_own = observed.record.objects.contains_key(&reference)
        && view
            .provider_live(&reference)
            .await?
            .is_none_or(|it| it.object.label(labels::CLUSTER_NAME) == Some(observed.cluster.name()));
    Ok(match is_own {
        true => Error::Stale(new.to_string()),
        false => failure(format!(
            "{new} exists already, and is not this cluster's. Put {{{{ .random }}}} in the class's naming template"
        )),
    })
}

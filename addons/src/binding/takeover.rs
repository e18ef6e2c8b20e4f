//! Reads the Helm releases whose objects an Addon is taking over.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::actual::ActualState;
use crate::desired::DesiredContent;
use crate::fault::{Fault, FaultKind};

use crate::remote::Session;
use crate::remote::inventory::InventorySecret;
use crate::remote::releases::{Release, ReleaseName};
use crate::render::History;
use crate::source::Format;

/// What a chart's next run follows on, and the release of the chart's own name.
pub async fn history(
    desired: &DesiredContent,
    [administrator, session]: [&Session; 2],
    record: &InventorySecret,
    account: &str,
    actual: &ActualState,
) -> Result<(History, Option<Arc<Release>>), Fault> {
    let has_run = actual.inventory.applied.is_some() || actual.run.is_upgrade;
    let mut history = History { revision: 1, values: None, release: None };
    if desired.format != Format::Helm {
        return Ok((history, None));
    }
    let name = ReleaseName { namespace: desired.namespace.clone(), name: desired.release.clone() };
    let release = Release::read(administrator, session, &name).await?.map(Arc::new);
    let own_revision = if has_run { actual.run.chart_revision.unwrap_or(1) } else { 0 };
    history.revision += own_revision.max(release.as_ref().map_or(0, |it| it.revision));
    // An Addon may have had the objects for long, beside a record that nobody has deleted.
    let is_outdated = |release: &Release| {
        actual.inventory.applied.is_some()
            && !actual.is_back_in_helm
            && release.objects.iter().any(|it| actual.inventory.entry(&it.id()).is_some())
    };
    history.release = release.clone().filter(|release| !is_outdated(release));
    let inherited = match &history.release {
        Some(release) => Some(release.values.clone()),
        None if has_run => record.rendered()?.and_then(|earlier| earlier.inherited_values),
        None => None,
    };
    history.values = inherited.and_then(|inherited| not_overridden(inherited, &desired.values));
    if let Some(Value::Object(values)) = &history.values
        && history.release.is_none()
        && actual.run.account != account
    {
        let keys = Vec::from_iter(values.keys().map(String::as_str)).join(", ");
        let message = format!(
            "the account has changed, and may not inherit the values of the adopted Helm release; give the Addon its \
                own values under {keys}"
        );
        return Err(Fault::new("InvalidValues", message));
    }
    Ok((history, release))
}

/// Whether Helm has a release of the chart's name although the last run has retired any, as after a way back to Helm.
/// The run's objects are outdated then, and applying them could bring old passwords back.
pub async fn is_back_in_helm(administrator: &Session, actual: &ActualState) -> Result<bool, Fault> {
    match actual.run.own_release.as_ref().filter(|_| actual.run.is_applied) {
        Some(name) => Ok(Release::read(administrator, administrator, name).await?.is_some()),
        None => Ok(false),
    }
}

/// The part of a release's values that the Addon's own leave open.
fn not_overridden(inherited: Value, given: &Value) -> Option<Value> {
    let (Value::Object(inherited), Value::Object(given)) = (inherited, given) else { return None };
    let rest = |(key, value): (String, Value)| match given.get(&key) {
        Some(given) => Some((key, not_overridden(value, given)?)),
        None => Some((key, value)),
    };
    Some(inherited.into_iter().filter_map(rest).collect::<Map<_, _>>()).filter(|it| !it.is_empty()).map(Value::Object)
}

/// Reads the releases that the run or its live objects name, until the run has been applied.
pub async fn read_releases([administrator, session]: [&Session; 2], actual: &mut ActualState) -> Result<(), Fault> {
    if actual.run.is_applied {
        return Ok(());
    }
    let annotated = actual.items.iter().filter_map(|item| ReleaseName::of(item.live.as_ref()?));
    let names: BTreeSet<_> = actual.run.releases.iter().cloned().chain(annotated).collect();
    for name in names {
        if actual.releases.iter().any(|release| release.name == name) {
            continue;
        }
        match Release::read(administrator, session, &name).await {
            Ok(release) => actual.releases.extend(release.map(Arc::new)),
            // Anybody can annotate an object, and that must not stop a tenant's Addon.
            Err(fault) if fault.kind == FaultKind::Permanent && !actual.run.releases.contains(&name) => {}
            Err(fault) => return Err(fault),
        }
    }
    let has_part = |release: &Arc<Release>| release.objects.iter().any(|object| actual.has_item(&object.id()));
    let is_own = |release: &Arc<Release>| Some(&release.name) == actual.run.own_release.as_ref();
    actual.releases = actual.releases.iter().filter(|it| is_own(it) || has_part(it)).cloned().collect();
    actual.run.releases = actual.releases.iter().map(|release| release.name.clone()).collect();
    Ok(())
}

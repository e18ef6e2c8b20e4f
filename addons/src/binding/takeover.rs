//! Reads the Helm releases whose objects an Addon is taking over.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::site::Site;
use crate::desire::Desire;
use crate::fault::{Fault, Nature};
use crate::manifest::{Id, Object};
use crate::remote::Session;
use crate::remote::inventory::Record;
use crate::remote::releases::{Release, ReleaseName};
use crate::render::History;
use crate::source::Format;

/// What a chart's next run follows on, and the release of the chart's own name.
pub async fn history(
    desire: &Desire,
    [administrator, session]: [&Session; 2],
    record: &Record,
    account: &str,
    site: &Site,
) -> Result<(History, Option<Arc<Release>>), Fault> {
    let has_run = site.inventory.applied.is_some() || site.run.is_upgrade;
    let mut history = History { revision: 1, values: None, release: None };
    if desire.format != Format::Helm {
        return Ok((history, None));
    }
    let name = ReleaseName { namespace: desire.namespace.clone(), name: desire.release.clone() };
    let release = Release::read(administrator, session, &name).await?.map(Arc::new);
    let own_revision = if has_run { site.run.chart_revision.unwrap_or(1) } else { 0 };
    history.revision += own_revision.max(release.as_ref().map_or(0, |it| it.revision));
    // An Addon may have had the objects for long, beside a record that nobody has deleted.
    let is_outdated = |release: &Release| {
        site.inventory.applied.is_some()
            && !site.is_helms_again
            && release.objects.iter().any(|it| site.inventory.entry(&it.id()).is_some())
    };
    history.release = release.clone().filter(|release| !is_outdated(release));
    let inherited = match &history.release {
        Some(release) => Some(release.values.clone()),
        None if has_run => record.rendered()?.and_then(|earlier| earlier.inherited_values),
        None => None,
    };
    history.values = inherited.and_then(|inherited| not_given(inherited, &desire.values));
    if let Some(Value::Object(values)) = &history.values
        && history.release.is_none()
        && site.run.account != account
    {
        let keys = Vec::from_iter(values.keys().map(String::as_str)).join(", ");
        let message =
            format!("another account may not have the values of its Helm release; give the Addon those under {keys}");
        return Err(Fault::new("InvalidValues", message));
    }
    Ok((history, release))
}

/// Whether Helm has a release of the chart's name although the last run has retired any, as after a way back to Helm.
/// The run's objects are outdated then, and applying them could bring old passwords back.
pub async fn is_helms_again(administrator: &Session, site: &Site) -> Result<bool, Fault> {
    match site.run.own_release.as_ref().filter(|_| site.run.is_applied) {
        Some(name) => Ok(Release::read(administrator, administrator, name).await?.is_some()),
        None => Ok(false),
    }
}

/// The part of a release's values that the Addon's own leave open.
fn not_given(inherited: Value, given: &Value) -> Option<Value> {
    let (Value::Object(inherited), Value::Object(given)) = (inherited, given) else { return None };
    let rest = |(key, value): (String, Value)| match given.get(&key) {
        Some(given) => Some((key, not_given(value, given)?)),
        None => Some((key, value)),
    };
    Some(inherited.into_iter().filter_map(rest).collect::<Map<_, _>>()).filter(|it| !it.is_empty()).map(Value::Object)
}

/// Reads the releases that the run or its live objects name, until the run has been applied.
pub async fn read_releases([administrator, session]: [&Session; 2], site: &mut Site) -> Result<(), Fault> {
    if site.run.is_applied {
        return Ok(());
    }
    let annotated = site.items.iter().filter_map(|item| ReleaseName::of(item.live.as_ref()?));
    let names: BTreeSet<_> = site.run.releases.iter().cloned().chain(annotated).collect();
    for name in names {
        if site.releases.iter().any(|release| release.name == name) {
            continue;
        }
        match Release::read(administrator, session, &name).await {
            Ok(release) => site.releases.extend(release.map(Arc::new)),
            // Anybody can annotate an object, and that must not stop a tenant's Addon.
            Err(fault) if fault.nature == Nature::Lasting && !site.run.releases.contains(&name) => {}
            Err(fault) => return Err(fault),
        }
    }
    let has_part = |release: &Arc<Release>| release.objects.iter().any(|object| site.has_item(&object.id()));
    let is_own = |release: &Arc<Release>| Some(&release.name) == site.run.own_release.as_ref();
    site.releases = site.releases.iter().filter(|it| is_own(it) || has_part(it)).cloned().collect();
    site.run.releases = site.releases.iter().map(|release| release.name.clone()).collect();
    Ok(())
}

impl Site {
    pub fn has_item(&self, id: &Id) -> bool {
        self.items.iter().any(|item| item.address.id == *id)
    }

    /// The release that has the name and namespace of the Addon's chart.
    pub fn own_release(&self) -> Option<&Release> {
        self.releases.iter().map(|it| &**it).find(|release| Some(&release.name) == self.run.own_release.as_ref())
    }

    /// An object as the Helm release that has it applied it.
    pub fn released(&self, id: &Id) -> Option<&Object> {
        self.releases.iter().flat_map(|release| &release.objects).find(|object| object.id() == *id)
    }
}

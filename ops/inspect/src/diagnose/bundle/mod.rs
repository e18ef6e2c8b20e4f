//! `--bundle`: a support archive. Nothing from a Secret is in it.

mod redact;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Event;
use kube::api::{Api, ListParams};
use rudderpost_api::MetaExt;
use rudderpost_ops_management::{Invocation, Target, text};
use serde::Serialize;
use serde_json::{Value, json};

use self::redact::Redactor;
use super::finding::Diagnosis;
use super::report;
use super::snapshot::Snapshot;
use crate::manager_log;
use crate::manager_log::Filter;
use crate::tree::Branch;

/// Covers the archive's layout.
const FORMAT_VERSION: u32 = 1;
const FOLDER: &str = "rudderpost-diagnosis";
const LOG_LINES: usize = 20_000;
const MAX_EVENTS: u32 = 5_000;

pub async fn write(
    path: &Path,
    target: &Target,
    invocation: &Invocation,
    snapshot: &Snapshot,
    diagnosis: &Diagnosis,
) -> Result<()> {
    let mut omitted = snapshot.unchecked.clone();
    let mut without = |what: &str, error: anyhow::Error| omitted.push(format!("{what}: {}", text::explain(&error)));
    let mut objects: Vec<Value> = snapshot.cluster.all().into_iter().filter_map(as_json).collect();
    objects.extend(snapshot.hosts.iter().map(|host| json!(host.object)));
    objects.extend(snapshot.sources.templates.iter().filter_map(as_json));
    let events = events(target, snapshot, &objects).await;
    let events = events.map_err(|error| without("The Events", error.into())).unwrap_or_default();
    let filter = Filter::new(Some(&snapshot.namespace), Some(&snapshot.cluster.reference.name), None);
    let log = manager_log::excerpt(target, invocation, filter, LOG_LINES).await;
    let log = log.map_err(|error| without("The manager's log", error)).unwrap_or_default();

    let mut lists = [
        ("objects.yaml", objects),
        ("leases.yaml", all_as_json(&snapshot.leases.all)),
        ("manager-pods.yaml", all_as_json(&snapshot.pods)),
        ("nodes.yaml", all_as_json(snapshot.nodes.as_deref().unwrap_or_default())),
    ];
    let redactor = Redactor::strip(lists.iter_mut().flat_map(|(_, objects)| objects))?;
    let yaml = |mut value: Value| {
        redactor.scrub_all(&mut value);
        rudderpost_manifest::to_yaml(&value)
    };
    let about = json!({
        "formatVersion": FORMAT_VERSION,
        "rudderpostVersion": env!("CARGO_PKG_VERSION"),
        "kubernetesVersion": target.client.apiserver_version().await.ok().map(|version| version.git_version),
        "created": snapshot.now,
        "omitted": omitted,
    });
    let mut files = BTreeMap::from([
        ("bundle.yaml", yaml(about)?),
        ("diagnosis.txt", redactor.scrub(&text::printable(&report::text(diagnosis)))),
        ("diagnosis.yaml", yaml(json!(diagnosis))?),
        ("events.yaml", yaml(json!(events))?),
        ("manager.log", redactor.scrub(&log)),
    ]);
    for (name, items) in lists {
        files.insert(name, yaml(json!({"apiVersion": "v1", "kind": "List", "items": items}))?);
    }
    archive(path, &files, snapshot.now).with_context(|| format!("cannot write {}", path.display()))?;
    omitted.iter().for_each(|what| target.ui.note(format_args!("Not in the bundle: {what}")));
    target.ui.note(format_args!(
        "Wrote {}. It contains names, addresses and the output of failed steps, so read it before you share it.",
        path.display()
    ));
    Ok(())
}

fn all_as_json(objects: &[impl Serialize]) -> Vec<Value> {
    objects.iter().map(|object| json!(object)).collect()
}

fn as_json(branch: &Branch) -> Option<Value> {
    let found = branch.found()?;
    let mut value = json!(found.object);
    (value["apiVersion"], value["kind"]) = (json!(found.resource.api_version), json!(found.resource.kind));
    Some(value)
}

/// Those about the objects, the oldest first.
async fn events(target: &Target, snapshot: &Snapshot, objects: &[Value]) -> kube::Result<Vec<Value>> {
    let api = Api::<Event>::namespaced(target.client.clone(), &snapshot.namespace);
    let mut events = api.list(&ListParams::default().limit(MAX_EVENTS)).await?.items;
    let known: BTreeSet<_> = objects.iter().map(|it| (it["kind"].as_str(), it["metadata"]["name"].as_str())).collect();
    events.retain(|event| {
        known.contains(&(event.involved_object.kind.as_deref(), event.involved_object.name.as_deref()))
    });
    events.sort_by_key(MetaExt::created);
    let entry = |event: &Event| {
        let object = &event.involved_object;
        json!({
            "time": event.created(), "type": event.type_, "reason": event.reason, "message": event.message,
            "kind": object.kind, "name": object.name, "count": event.count,
        })
    };
    Ok(events.iter().map(entry).collect())
}

/// The file appears whole or not at all, and only its owner can read it.
fn archive(path: &Path, files: &BTreeMap<&str, String>, time: jiff::Timestamp) -> std::io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Renaming over a device such as /dev/stdout would replace it.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(std::io::Error::other("it exists and is not a regular file"));
    }
    let file = tempfile::NamedTempFile::new_in(folder)?;
    let mut archive = tar::Builder::new(GzEncoder::new(file.as_file(), Compression::default()));
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(time.as_second().try_into().unwrap_or(0));
        archive.append_data(&mut header, format!("{FOLDER}/{name}"), content.as_bytes())?;
    }
    archive.into_inner()?.finish()?;
    file.persist(path)?;
    Ok(())
}

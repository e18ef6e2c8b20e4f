//! Helm's records of its releases: a Secret for each revision.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use rudderpost_apply::{HELM_NAMESPACE, HELM_RELEASE};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::gzip_json::{pack, unpack};
use super::{Address, ListDetail, Session};
use crate::fault::Fault;
use crate::manifest::{self, Id, Object};

/// Helm finds its records by the label `owner=helm`. With this value instead they are kept, but it sees none.
const RETIRED: &str = "rudderpost";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[display("the Helm release {name} in namespace {namespace}")]
pub struct ReleaseName {
    pub namespace: String,
    pub name: String,
}

impl ReleaseName {
    /// The release that an object's annotations name.
    pub fn of(live: &Object) -> Option<Self> {
        /// Both go into a request.
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$").expect("the pattern is valid"));
        let read = |key| live.annotation(key).filter(|text| NAME.is_match(text)).map(str::to_owned);
        Some(Self { namespace: read(HELM_NAMESPACE)?, name: read(HELM_RELEASE)? })
    }
}

/// It may hold passwords, so it has no `Debug`.
pub struct Release {
    pub name: ReleaseName,
    /// The highest, whether or not that succeeded.
    pub revision: u64,
    /// Of the revision that is deployed: the values that it was given, and its objects without its hooks.
    pub values: Value,
    pub objects: Vec<Object>,
    /// Oldest first, each with its status.
    records: Vec<(Address, String)>,
}

impl Release {
    /// `None` if Helm knows no such release. The administrator only looks whether there is one: an account that may
    /// not read a release must not take it for absent, and install its chart anew.
    pub async fn read(administrator: &Session, session: &Session, name: &ReleaseName) -> Result<Option<Self>, Fault> {
        let secret = |secret: &str| Address::built_in("v1", "Secret", &name.namespace, secret);
        let mut found =
            administrator.list(&secret(""), &format!("owner=helm,name={}", name.name), ListDetail::Metadata).await?;
        let revision_of = |record: &Object| record.text("/metadata/labels/version").parse::<u64>().unwrap_or_default();
        found.sort_by_key(revision_of);
        let records: Vec<_> = found
            .iter()
            .map(|it| (secret(it.text("/metadata/name")), it.text("/metadata/labels/status").to_owned()))
            .collect();
        let Some(last) = records.last().filter(|(_, status)| status != "uninstalled") else { return Ok(None) };
        if last.1.starts_with("pending") || last.1 == "uninstalling" {
            let message =
                format!("a Helm operation is in progress on {name}; if helm has crashed, run `helm rollback`");
            return Err(Fault::transient(message));
        }
        let (deployed, _) = records.iter().rfind(|(_, status)| status == "deployed").unwrap_or(last);
        let (_, mut content) = read_record(session, deployed).await?;
        let manifest = content["manifest"].as_str().unwrap_or_default();
        let mut objects = manifest::parse(manifest.as_bytes()).map_err(|fault| fault.about(name))?;
        objects.iter_mut().for_each(|object| rudderpost_apply::fold_string_data(&mut object.0));
        for object in &mut objects {
            session.place(object, &name.namespace).await?;
        }
        let revision = found.last().map_or(0, revision_of);
        Ok(Some(Self { name: name.clone(), revision, values: content["config"].take(), objects, records }))
    }

    /// Hides the release from Helm. The last record goes last, so that an interruption leaves the same release.
    pub async fn retire(&self, session: &Session) -> Result<(), Fault> {
        for (address, _) in &self.records {
            session.merge(address, &json!({"metadata": {"labels": {"owner": RETIRED}}})).await?;
        }
        tracing::info!("took over {}", self.name);
        Ok(())
    }

    /// Takes objects out of the revisions that `helm uninstall` and `helm upgrade` start from.
    pub async fn disown(&self, session: &Session, is_taken: impl Fn(&Id) -> bool) -> Result<(), Fault> {
        let last = self.records.len() - 1;
        for (_, (address, _)) in self.records.iter().enumerate().filter(|(at, it)| *at == last || it.1 == "deployed") {
            let (secret, mut content) = read_record(session, address).await?;
            let mut kept = String::new();
            for (_, part) in rudderpost_manifest::yaml_stream(content["manifest"].as_str().unwrap_or_default()) {
                let mut others = manifest::parse(part.as_bytes())?;
                let count = others.len();
                for object in &mut others {
                    session.place(object, &self.name.namespace).await?;
                }
                others.retain(|object| !is_taken(&object.id()));
                match others.len() == count {
                    true => kept += part,
                    false => kept.extend(others.iter().map(|object| format!("---\n{}\n", object.0))),
                }
            }
            content["manifest"] = kept.into();
            let data = json!({"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(pack(&content)?))});
            let metadata = json!({"resourceVersion": secret.text("/metadata/resourceVersion")});
            session.merge(address, &json!({"metadata": metadata, "data": data})).await?;
        }
        Ok(())
    }
}

async fn read_record(session: &Session, address: &Address) -> Result<(Object, Value), Fault> {
    let secret =
        session.get(address).await?.ok_or_else(|| Fault::transient(format!("{} was just deleted", address.id)))?;
    let content = BASE64_STANDARD.decode(secret.text("/data/release")).ok().and_then(|text| unpack::<Value>(&text));
    let damaged = || Fault::new("HelmReleaseUnreadable", format!("{} is not a valid Helm release", address.id));
    Ok((secret, content.filter(Value::is_object).ok_or_else(damaged)?))
}

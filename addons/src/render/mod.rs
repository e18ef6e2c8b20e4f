//! Renders an Addon's desired content into objects.

mod generated;
mod helm;

mod lfs;
mod proxy;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rudderpost_runtime::Waker;

use serde_json::Value;
use tokio::sync::Semaphore;

pub use self::helm::HOOK;
use crate::desired::{Content, DesiredContent};
use crate::fault::Fault;
use crate::jobs::{Freshness, Jobs};
use crate::manifest::{self, Object, Rendered};
use crate::program::Program;
use crate::remote::Session;
use crate::remote::releases::Release;
use crate::scratch::Scratch;
use crate::source::{Checkout, Format, Input, Sources, kustomization};
use crate::template;

const FAILED: &str = "RenderFailed";
/// Each helm takes about 100 MiB. One Addon never gets all the turns, so a slow chart delays no other.
const AT_ONCE: usize = 8;
const AT_ONCE_PER_ADDON: usize = 2;

/// A chart may fail for what it finds in the cluster, which nothing watches.
const RETRY: Duration = Duration::from_secs(30);

/// What a chart's new objects follow on.
#[derive(Clone)]
pub struct History {
    /// The new `.Release.Revision`. 1 is an installation.
    pub revision: u64,
    pub values: Option<Value>,
    /// The Helm release that they take over.
    pub release: Option<Arc<Release>>,
}

/// The UIDs of the Addon and the Cluster, the digest, and the revision.
pub type Key = (Option<String>, Option<String>, String, u64);

pub struct Renderer {
    jobs: Jobs<Key, Arc<Rendered>>,
    permits: Arc<Semaphore>,
    permits_by_addon: Mutex<HashMap<Option<String>, Weak<Semaphore>>>,
}

impl Default for Renderer {
    fn default() -> Self {
        Self { jobs: Jobs::default(), permits: Arc::new(Semaphore::new(AT_ONCE)), permits_by_addon: Mutex::default() }
    }
}

impl Renderer {
    /// `None` while it is under way. A chart's `lookup` sees what `session` sees.
    pub fn get(
        &self,
        key: &Key,
        desired: &DesiredContent,
        history: History,
        session: &Arc<Session>,
        sources: &Sources,
        waker: &Waker,
    ) -> Option<Result<Arc<Rendered>, Fault>> {
        let chart = match &desired.content {
            Content::Chart(source, credentials) => {
                match sources.chart(source, credentials.clone(), desired.allowlist.clone(), waker)? {
                    Ok(chart) => Some(chart),
                    Err(fault) => return Some(Err(fault)),
                }
            }
            _ => None,
        };
        self.jobs.get(key.clone(), Freshness::retry_after(RETRY), waker, || {
            let (desired, session) = (desired.clone(), session.clone());
            let (own, all) = (self.permits_of(&key.0), self.permits.clone());
            async move {
                let _permits = (own.acquire().await, all.acquire().await);
                let archive = chart.as_ref().map(|chart| chart.archive.as_path());
                let rendered = render(&desired, archive, &session, &history).await;
                let mut secrets = desired.secrets.clone();
                history.values.iter().for_each(|values| crate::desired::leaves(values, &mut secrets));
                rendered.map(Arc::new).map_err(|fault| fault.hiding(&secrets))
            }
        })
    }

    pub fn forget(&self, key: &Key) {
        self.jobs.forget(key);
    }

    fn permits_of(&self, addon: &Option<String>) -> Arc<Semaphore> {
        let mut all = self.permits_by_addon.lock();
        all.retain(|_, permits| permits.strong_count() > 0);
        let permits =
            all.get(addon).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(AT_ONCE_PER_ADDON)));
        all.insert(addon.clone(), Arc::downgrade(&permits));
        permits
    }
}

async fn render(
    desired: &DesiredContent,
    archive: Option<&std::path::Path>,
    session: &Session,
    history: &History,
) -> Result<Rendered, Fault> {
    let plain = |objects| Rendered { objects, ..Default::default() };
    let mut rendered = match (&desired.content, desired.format) {
        (Content::Stored(input), _) => Rendered { is_secret: input.is_secret(), ..plain(stored(input)?) },
        (Content::Chart(source, _), _) => {
            let archive = archive.ok_or_else(|| Fault::new(FAILED, "the chart has not been fetched"))?;
            let rendered = helm::render(archive, desired, session, history).await?;
            Rendered { chart_version: Some(source.version.clone()), ..rendered }
        }
        (Content::Git(checkout, path), Format::Helm) => {
            // A chart that has lost a file would still render, and that file's objects would be pruned.
            let on_disk = |file: &&str| checkout.root().join(file).symlink_metadata().map(drop);
            checkout.files(path)?.iter().try_for_each(on_disk).map_err(Fault::disk)?;
            let rendered = helm::render(&checkout.root().join(path), desired, session, history).await;
            rendered.map_err(|fault| checkout.strip_root(fault))?
        }
        (Content::Git(checkout, path), Format::Kustomize) => plain(kustomize(checkout, path).await?),
        (Content::Git(checkout, path), Format::Plain) => {
            let (checkout, path) = (checkout.clone(), path.clone());
            plain(off_thread(move || files(&checkout, &path)).await?)
        }
    };
    if desired.checkout().is_some() {
        rendered.objects.iter().chain(rendered.hooks()).try_for_each(lfs::refuse_pointer)?;
    }
    if let Some(context) = &desired.context {
        let mut all = serde_json::json!(rendered.objects);
        template::fill(&mut all, context)?;
        let filled = all.as_array_mut().into_iter().flatten().map(|object| manifest::checked(object.take()));
        rendered.objects = filled.collect::<Result<_, _>>()?;
    }
    if rendered.objects.is_empty() {
        let advice = "Nothing is pruned; to remove all objects, delete the Addon with onRemoval: Delete";
        return Err(Fault::new("NoObjects", format!("the source yields no objects. {advice}")));
    }
    rendered.is_secret |= !desired.secrets.is_empty();
    Ok(Rendered {
        objects: manifest::normalize_and_sort(rendered.objects)?,
        namespace: desired.namespace.clone(),
        ..rendered
    })
}

async fn kustomize(checkout: &Checkout, path: &str) -> Result<Vec<Object>, Fault> {
    kustomization::folders(checkout, path)?;
    let home = Scratch::new()?;
    let build = Program::new("kustomize", &home)?.args(["build"]).args([checkout.root().join(path)]);
    let output = build.run(FAILED).await.map_err(|fault| checkout.strip_root(fault))?;
    off_thread(move || manifest::parse(&output)).await
}

/// Parsing megabytes of YAML would hold up every controller on its thread.
async fn off_thread(parse: impl FnOnce() -> Result<Vec<Object>, Fault> + Send + 'static) -> Result<Vec<Object>, Fault> {
    tokio::task::spawn_blocking(parse).await.map_err(|_| Fault::new(FAILED, "the YAML parser panicked"))?
}

/// The values of a ConfigMap or Secret, in the order of their keys.
pub fn stored(input: &Input) -> Result<Vec<Object>, Fault> {
    let parse = |(key, text): (&String, &Vec<u8>)| {
        manifest::parse(text).map_err(|fault| fault.about(format_args!("{key} of {}", input.title())))
    };
    Ok(input.data.iter().map(parse).collect::<Result<Vec<_>, _>>()?.concat())
}

/// One file, or the manifests at any depth in a folder, except hidden ones.
fn files(checkout: &Checkout, path: &str) -> Result<Vec<Object>, Fault> {
    let (mut objects, mut bytes) = (Vec::new(), 0);
    for name in if checkout.is_folder(path) { checkout.files(path)? } else { vec![path] } {
        let inner = &name[path.len()..];
        if inner.split('/').any(|part| part.starts_with('.')) {
            continue;
        }
        let (file, folder) = (checkout.locate("", name)?, name.rsplit_once('/').map_or("", |(folder, _)| folder));
        if checkout.is_folder(&file) || (name != path && checkout.format(folder) != Format::Plain) {
            let advice = "set source.git.path to that folder, or list it in a kustomization.yaml";
            let message = format!("{name} is a link to a folder, or part of a chart or kustomization; {advice}");
            return Err(Fault::new("Unsupported", message));
        }
        if name == path || [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending)) {
            let text = checkout.read(&file)?;
            bytes += text.len();
            if bytes > manifest::MAX_BYTES {
                return Err(manifest::too_large());
            }
            objects.extend(manifest::parse(&text).map_err(|fault| fault.about(name))?);
        }
    }
    Ok(objects)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_folder_is_read_whole_or_not_at_all() {
        let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
        let checkout = Checkout::of(&[
            ("a/x.yaml", map),
            ("a/deep/y.yml", "->../x.yaml"),
            ("a/README.md", "["),
            ("a/.ci/z.yaml", "["),
            ("b/x.yaml", map),
            ("b/inner/kustomization.yaml", "{}"),
            ("c/linked", "->../a"),
        ]);
        let count = |path| files(&checkout, path).map(|objects| objects.len()).map_err(|fault| fault.reason);
        assert_eq!(["a", "a/x.yaml", "b", "c"].map(count), [Ok(2), Ok(1), Err("Unsupported"), Err("Unsupported")]);
    }
}

//! A dry run of helm against the cluster. It leaves no release, so the hooks are ours to run.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::proxy::ReadOnlyProxy;
use super::{FAILED, History, generated, off_thread};
use crate::desired::DesiredContent;
use crate::fault::Fault;
use crate::manifest::{self, MISSING_CRD_ADVICE, Object, Rendered};
use crate::program::Program;
use crate::remote::Session;
use crate::scratch::Scratch;

pub const HOOK: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
/// How helm says that the cluster does not serve a kind of the chart.
const UNKNOWN_KIND: &str = "ensure CRDs are installed first";

/// The API server validates each object when it is applied, and the inventory says whose it is.
const IN_CLUSTER: [&str; 3] = ["--dry-run=server", "--disable-openapi-validation", "--take-ownership"];

pub async fn render(
    chart: &Path,
    desired: &DesiredContent,
    session: &Session,
    history: &History,
) -> Result<Rendered, Fault> {
    let inherited_values = history.values.clone();
    let mut values = inherited_values.clone().unwrap_or_default();
    crate::desired::merge(&mut values, desired.values.clone());
    let (home, proxy) = (Scratch::new()?, ReadOnlyProxy::open(session.client.clone()).await?);
    home.write("values.json", values.to_string())?;
    home.write("kubeconfig", proxy.kubeconfig().to_string())?;
    let helm = Helm { chart, desired, home, proxy, is_upgrade: history.revision > 1 };

    let mut templated = helm.template(&IN_CLUSTER).await;
    if templated.as_ref().is_err_and(|fault| fault.message.contains(UNKNOWN_KIND)) {
        let version = session.fetch("/version").await?.unwrap_or_default();
        let version = format!("--kube-version={}", version["gitVersion"].as_str().unwrap_or_default());
        let offline = helm.template(&["--dry-run=client", &version]).await.unwrap_or_default();
        let mut crds = off_thread(move || manifest::parse(&offline)).await.unwrap_or_default();
        crds.retain(|object| object.id().is_crd());
        if !are_served(&crds, session).await? {
            return Ok(Rendered { objects: crds, is_only_crds: true, ..Default::default() });
        }
        // They may have come to be served only just now.
        templated = helm
            .template(&IN_CLUSTER)
            .await
            .map_err(|fault| Fault { message: format!("{fault}. {MISSING_CRD_ADVICE}"), ..fault });
    }
    let (text, is_upgrade) = (templated?, helm.is_upgrade);
    let mut objects =
        off_thread(move || if is_upgrade { folder_of_crds(&text) } else { manifest::parse(&text) }).await?;
    if is_upgrade {
        // `helm template` knows only revision 1, and `helm upgrade` leaves out the folder `crds`.
        let mut upgraded = helm.upgrade(history.revision).await?;
        if let Some(release) = &history.release {
            generated::keep_released(&mut upgraded, &helm.upgrade(history.revision).await?, release);
        }
        let own: BTreeSet<_> = upgraded.iter().map(Object::id).collect();
        objects.retain(|object| !own.contains(&object.id()));
        objects.extend(upgraded);
    }
    let rendered = separate_hooks(objects, helm.is_upgrade)?;
    Ok(Rendered { is_chart: true, is_secret: inherited_values.is_some(), inherited_values, ..rendered })
}

/// helm prints the files of `crds` first, and names each file in a comment. Such a file may hold a comment that names
/// a template, so every CRD counts.
fn folder_of_crds(output: &[u8]) -> Result<Vec<Object>, Fault> {
    let is_template = |line: &&[u8]| {
        let text = String::from_utf8_lossy(line);
        text.starts_with("# Source: ")
            && format!("{}/", text.split("/crds/").next().unwrap_or_default()).contains("/templates/")
    };
    let length =
        output.split_inclusive(|byte| *byte == b'\n').take_while(|line| !is_template(line)).map(<[u8]>::len).sum();
    let (first, rest) = output.split_at(length);
    let mut objects = manifest::parse(first)?;
    objects.extend(manifest::parse(rest)?.into_iter().filter(|object| object.id().is_crd()));
    Ok(objects)
}

struct Helm<'a> {
    chart: &'a Path,
    desired: &'a DesiredContent,
    home: Scratch,
    proxy: ReadOnlyProxy,
    is_upgrade: bool,
}

impl Helm<'_> {
    fn command(&self, verb: &str) -> Result<Program, Fault> {
        let DesiredContent { release, namespace, allowlist, .. } = self.desired;
        let helm = Program::new("helm", &self.home)?.args([verb, release]).args([self.chart]);
        let helm = helm.args(["--namespace", namespace, "--values=values.json", "--kubeconfig=kubeconfig"]);
        // A schema can refer to any URL, and to any file of the manager's, and helm would read it.
        Ok(helm.args(allowlist.is_some().then_some("--skip-schema-validation")))
    }

    async fn run(&self, helm: Program) -> Result<Vec<u8>, Fault> {
        let ReadOnlyProxy { address, secret, .. } = &self.proxy;
        helm.run(FAILED).await.map_err(|mut fault| {
            fault.message = fault.message.replace(&format!("http://{address}/{secret}"), "");
            fault.hiding(std::slice::from_ref(secret))
        })
    }

    async fn template(&self, flags: &[&str]) -> Result<Vec<u8>, Fault> {
        let helm = self.command("template")?.args(flags).args(["--include-crds", "--skip-tests"]);
        self.run(helm.args(self.is_upgrade.then_some("--is-upgrade"))).await
    }

    /// The objects and hooks of `revision`. helm counts on from a release that it holds only in its memory.
    async fn upgrade(&self, revision: u64) -> Result<Vec<Object>, Fault> {
        let DesiredContent { release, namespace, .. } = self.desired;
        let earlier =
            json!({"name": release, "namespace": namespace, "version": revision - 1, "info": {"status": "deployed"}});
        self.home.write("history.json", json!([earlier]).to_string())?;
        let helm = self.command("upgrade")?.args(IN_CLUSTER).args(["--output=json"]);
        let output =
            self.run(helm.envs([("HELM_DRIVER", "memory"), ("HELM_MEMORY_DRIVER_DATA", "history.json")])).await?;
        off_thread(move || {
            let release: Value =
                serde_json::from_slice(&output).map_err(|_| Fault::new(FAILED, "helm's output is not valid JSON"))?;
            let hooks = release["hooks"].as_array().into_iter().flatten();
            let texts = [&release].into_iter().chain(hooks).filter_map(|it| it["manifest"].as_str());
            Ok(texts.map(|text| manifest::parse(text.as_bytes())).collect::<Result<Vec<_>, _>>()?.concat())
        })
        .await
    }
}

async fn are_served(crds: &[Object], session: &Session) -> Result<bool, Fault> {
    for crd in crds {
        for version in crd.0["spec"]["versions"].as_array().into_iter().flatten().filter(|it| it["served"] == true) {
            let api_version = format!("{}/{}", crd.text("/spec/group"), version["name"].as_str().unwrap_or_default());
            if !session.serves(&api_version, crd.text("/spec/names/kind")).await? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Hooks for deletions, rollbacks and tests are left out. A CRD is never a hook: those get deleted.
fn separate_hooks(all: Vec<Object>, is_upgrade: bool) -> Result<Rendered, Fault> {
    let (hooks, objects): (Vec<_>, _) =
        all.into_iter().partition(|it| it.annotation(HOOK).is_some() && !it.id().is_crd());
    let mut hooks = manifest::normalize_and_sort(hooks)?;
    // Helm goes by name within one weight. Kinds come first here, so a Job never waits for its own account.
    hooks.sort_by_cached_key(|hook| {
        let weight: i64 = hook.annotation(WEIGHT).and_then(|weight| weight.trim().parse().ok()).unwrap_or(0);
        (weight, hook.id().stage(), hook.id().name)
    });
    let at = |moment: &str| {
        let event = format!("{moment}-{}", if is_upgrade { "upgrade" } else { "install" });
        let is_due = |hook: &&Object| hook.annotation(HOOK).unwrap_or_default().split(',').any(|it| it.trim() == event);
        hooks.iter().filter(is_due).cloned().collect()
    };
    Ok(Rendered { objects, hooks_before: at("pre"), hooks_after: at("post"), ..Default::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_run_by_weight_and_only_for_their_event() {
        let hook = |name: &str, events: &str, weight: &str| {
            let metadata = json!({"name": name, "annotations": {HOOK: events, WEIGHT: weight}});
            Object(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}))
        };
        let all = vec![
            hook("a", "pre-install, pre-upgrade", "10"),
            hook("b", "pre-install,post-upgrade", "9"),
            hook("c", "pre-delete", "0"),
        ];
        let names = |is_upgrade| {
            let Rendered { objects, hooks_before, hooks_after, .. } = separate_hooks(all.clone(), is_upgrade).unwrap();
            [hooks_before, objects, hooks_after].map(|all| all.iter().map(|it| it.id().name).collect::<String>())
        };
        assert_eq!([names(false), names(true)], [["ba", "", ""], ["a", "", "b"]]);
    }
}

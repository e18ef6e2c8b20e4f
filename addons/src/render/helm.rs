//! `helm template` against the cluster. It leaves no release, so the hooks are ours to run.

use std::path::Path;

use super::window::Window;
use super::{FAILED, Rendered, off_thread};
use crate::desire::Desire;
use crate::fault::Fault;
use crate::manifest::{self, Object};
use crate::program::Program;
use crate::remote::Session;
use crate::scratch::Scratch;

pub const HOOK: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
/// How helm says that the cluster does not serve a kind of the chart.
const UNKNOWN_KIND: &str = "ensure CRDs are installed first";

pub async fn template(chart: &Path, desire: &Desire, session: &Session, is_upgrade: bool) -> Result<Rendered, Fault> {
    let (home, window) = (Scratch::new()?, Window::open(session.client.clone()).await?);
    home.write("values.json", desire.values.to_string())?;
    home.write("kubeconfig", window.kubeconfig().to_string())?;
    let run = async |flags: &[&str]| {
        let helm = Program::new("helm", &home)?.args(["template", &desire.release]).args([chart]).args(flags);
        let helm = helm.args(["--namespace", &desire.namespace, "--values=values.json", "--kubeconfig=kubeconfig"]);
        let helm = helm.args(["--include-crds", "--skip-tests"]).args(is_upgrade.then_some("--is-upgrade"));
        // A schema can refer to any URL, and to any file of the manager's, and helm would read it.
        let helm = helm.args(desire.allowlist.is_some().then_some("--skip-schema-validation"));
        let output = helm.run(FAILED).await.map_err(|mut fault| {
            fault.message = fault.message.replace(&format!("http://{}/{}", window.address, window.secret), "");
            fault.hiding(std::slice::from_ref(&window.secret))
        })?;
        off_thread(move || manifest::parse(&output)).await
    };
    // The API server validates each object when it is applied, and the inventory says whose it is.
    let in_cluster = ["--dry-run=server", "--disable-openapi-validation", "--take-ownership"];
    let mut rendered = run(&in_cluster).await;
    if rendered.as_ref().is_err_and(|fault| fault.message.contains(UNKNOWN_KIND)) {
        let version = session.fetch("/version").await?.unwrap_or_default();
        let version = format!("--kube-version={}", version["gitVersion"].as_str().unwrap_or_default());
        let mut crds = run(&["--dry-run=client", &version]).await.unwrap_or_default();
        crds.retain(|object| object.id().is_crd());
        if !are_served(&crds, session).await? {
            return Ok(Rendered { objects: crds, is_only_crds: true, ..Default::default() });
        }
        // They may have come to be served only just now.
        rendered = run(&in_cluster).await.map_err(|mut fault| {
            fault.message += ". If another Addon brings that CRD, name it in dependsOn";
            fault
        });
    }
    sort_out_hooks(rendered?, is_upgrade)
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
fn sort_out_hooks(all: Vec<Object>, is_upgrade: bool) -> Result<Rendered, Fault> {
    let (hooks, objects): (Vec<_>, _) =
        all.into_iter().partition(|it| it.annotation(HOOK).is_some() && !it.id().is_crd());
    let mut hooks = manifest::arrange(hooks)?;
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
    use serde_json::json;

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
            let Rendered { objects, hooks_before, hooks_after, .. } = sort_out_hooks(all.clone(), is_upgrade).unwrap();
            [hooks_before, objects, hooks_after].map(|all| all.iter().map(|it| it.id().name).collect::<String>())
        };
        assert_eq!([names(false), names(true)], [["ba", "", ""], ["a", "", "b"]]);
    }
}

//! `helm template` against the cluster. It leaves no release, so the hooks are ours to run.

use std::path::Path;

use super::window::Window;
use super::{FAILED, Rendered, off_thread};
use crate::desire::Desire;
use crate::fault::Fault;
use crate::manifest::{self, Object};
use crate::program::{Program, Scratch};
use crate::remote::Session;

const HOOK: &str = "helm.sh/hook";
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
        let output = helm.run(FAILED).await.map_err(|mut fault| {
            fault.message = fault.message.replace(&format!("http://{}/{}", window.address, window.secret), "");
            fault.hiding(std::slice::from_ref(&window.secret))
        })?;
        off_thread(move || manifest::parse(&output)).await
    };
    // The API server validates each object when it is applied, and the inventory says whose it is.
    let refusal = match run(&["--dry-run=server", "--disable-openapi-validation", "--take-ownership"]).await {
        Ok(objects) => return sort_out_hooks(objects, is_upgrade),
        Err(fault) if fault.message.contains(UNKNOWN_KIND) => fault,
        Err(fault) => return Err(fault),
    };
    let version = session.fetch("/version").await?.unwrap_or_default();
    let version = format!("--kube-version={}", version["gitVersion"].as_str().unwrap_or_default());
    let mut objects = run(&["--dry-run=client", &version]).await.unwrap_or_default();
    objects.retain(|object| object.id().is_crd());
    let advice = "If another Addon brings that CRD, name it in dependsOn";
    let refusal = Fault::new(FAILED, format!("{}. {advice}", refusal.message)).hiding(&desire.secrets);
    if objects.is_empty() {
        Err(refusal)
    } else {
        Ok(Rendered { objects, lacks_crds: Some(refusal), ..Default::default() })
    }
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

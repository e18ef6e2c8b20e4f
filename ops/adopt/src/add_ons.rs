//! Keeps the control plane away from a kube-proxy or CoreDNS that is not as kubeadm would have it. It would otherwise
//! restart them as soon as the Cluster is resumed.

use anyhow::Result;
use rudderpost_api::controlplane::{KubeadmControlPlane, SKIP_COREDNS, SKIP_KUBE_PROXY};
use serde_json::{Value, json};

use crate::report::{Report, Topic};
use crate::running::RunningCluster;

pub fn skip_those_of_others(running: &RunningCluster, control_plane: &mut Value, report: &mut Report) -> Result<()> {
    let typed: KubeadmControlPlane = serde_json::from_value(control_plane.clone())?;
    let [proxy_differs, dns_differs] = running.add_ons.outdated_add_ons(&typed);
    let is_disabled = |section: &str| running.stored[section]["disabled"] == true;
    for (name, annotation, is_kubeadms, differs) in [
        ("kube-proxy", SKIP_KUBE_PROXY, !is_disabled("proxy") && running.add_ons.kube_proxy.is_some(), proxy_differs),
        ("CoreDNS", SKIP_COREDNS, !is_disabled("dns") && running.add_ons.coredns.is_some(), dns_differs),
    ] {
        if is_kubeadms && !differs {
            report.add(Topic::FirstUpgrade, format!("{name} is upgraded along with the control plane"));
            continue;
        }
        let cause = if is_kubeadms { "has another image than kubeadm-config names" } else { "is not kubeadm's" };
        report.add(Topic::LeftAlone, format!("{name} {cause}, so the annotation {annotation} keeps it as it is"));
        control_plane["metadata"]["annotations"][annotation] = json!("");
    }
    Ok(())
}

//! What the report says about a cluster that can be adopted.

use kube::core::DynamicObject;
use rudderpost_addons::api::Addon;
use rudderpost_api::MetaExt;
use rudderpost_api::core::Cluster;
use rudderpost_ops_hosts::{CONTROL_PLANE, WORKER};
use rudderpost_ops_management::text::count;
use rudderpost_ops_transfer::binding::LiveNode;
use rudderpost_ops_transfer::object::Movable;

use crate::carried_files::CarriedFiles;
use crate::host::NodeHost;
use crate::kubelet::KubeletSettings;
use crate::manifest::common_arguments;
use crate::report::Topic::{AtResume, FirstUpgrade, LeftAlone, NotExpressed, Obstacle, TakenOver};
use crate::report::{HostSummary, Report};
use crate::running::RunningCluster;
use crate::workers::Pool;

pub fn summary(member: &NodeHost) -> HostSummary {
    let info = member.info();
    HostSummary {
        name: member.name().into(),
        role: if member.host.is_control_plane() { CONTROL_PLANE } else { WORKER },
        node: member.node.name().into(),
        kubelet: info.kubelet_version,
        kubeadm: member.host.found.kubeadm_version.as_ref().map(|version| format!("v{version}")),
        runtime: info.container_runtime_version.replace("://", " "),
        etcd_member: member.etcd_member.as_ref().map(|(_, name)| name.clone()),
    }
}

pub fn of_host(member: &NodeHost, report: &mut Report) {
    let (found, mut note) =
        (&member.host.found, |topic, message: String| report.add_for(member.name(), topic, message));
    for service in found.services.iter().filter(|it| found.our_router_id.is_none() || *it != "keepalived") {
        note(
            LeftAlone,
            format!(
                "{service} keeps running as it is. Add a new host to its configuration, and take a removed one out, yourself"
            ),
        );
    }
    for (_, pod) in member.host.other_static_pods() {
        note(LeftAlone, format!("the static Pod {} keeps running as it is, and is not upgraded", pod.name()));
    }
    if let Some(firewall) = member.host.firewall.as_ref().filter(|_| !found.has_our_firewall_rules) {
        note(LeftAlone, format!("the firewall ({firewall}) stays yours. Open it for each host that joins later"));
    }
    if found.has_our_settings || (found.has_our_firewall_rules && member.host.firewall.is_some()) {
        let message = "the former SSHCluster's proxy, extraCAs, registryMirrors, sandboxImage, podNetwork and firewall are \
                       not recovered. Copy them into the new SSHCluster before you resume";
        note(NotExpressed, message.into());
    }
    if !found.has_kubectl && member.host.is_control_plane() {
        note(NotExpressed, "kubectl is missing, and updates other than upgrades need it. Install it".into());
    }
    let kubelet = found.kubelet.clone().unwrap_or_default();
    if !member.runs_containerd() {
        let message = "the runtime is not containerd, so the template gets installPolicy Never. Install the new kubeadm and \
                       kubelet yourself before each upgrade";
        note(FirstUpgrade, message.into());
    } else if kubelet.program != "/usr/local/bin/kubelet" {
        let origin = kubelet.package.map_or(kubelet.program, |name| format!("the package {name}"));
        note(
            FirstUpgrade,
            format!(
                "kubeadm and the kubelet are installed in /usr/local/bin, and a drop-in points kubelet.service there. What came from {origin} stays, unused"
            ),
        );
    }
}

pub fn of_cluster(running: &RunningCluster, hosts: &[&NodeHost], pinned: &[String], report: &mut Report) {
    let what = if running.external_etcd().is_some() { "The CAs, the client certificate for etcd" } else { "The CAs" };
    report.add(TakenOver, format!("{what} and the service-account key, as Secrets"));
    report.add(
        TakenOver,
        format!("KubeadmControlPlane {}, with {}", running.control_plane_name, count(hosts.len(), "Machine")),
    );
    if running.external_etcd().is_some() {
        let message = "The external etcd is watched, and counted before a host goes down. Its upgrades, certificates and \
                       members stay yours, and no host that runs a member is removed or cleaned";
        report.add(LeftAlone, message);
        if !hosts.iter().any(|it| it.host.found.has_etcdctl) {
            let message = "No control-plane host has etcdctl, so no snapshot of the external etcd is saved. Install it \
                           there, or run `rudderpost etcd snapshot` before you upgrade";
            report.add(FirstUpgrade, message);
        }
    } else if hosts.len().is_multiple_of(2) {
        let message =
            "A control plane with stacked etcd needs an odd number of hosts. Join or remove one with kubeadm first";
        report.add(Obstacle, message);
    }
    if let Some(host) = hosts.iter().find(|host| host.has_address(running.endpoint_host())) {
        let message = format!(
            "The endpoint is the address of host {}, so no control-plane Machine can be added or replaced",
            host.name()
        );
        report.add(NotExpressed, message);
    }
    if !pinned.is_empty() {
        report.add(
            NotExpressed,
            format!(
                "Nodes expect an API server at {}, so those control-plane Machines are not removed",
                pinned.join(", ")
            ),
        );
    }
    report.add(FirstUpgrade, "kubeadm writes the control plane's manifests and each kubelet's config.yaml anew, with what is taken over, and renews the certificates");
}

/// Of a control plane or a pool.
pub fn of_group(
    owner: &str,
    hosts: &[&NodeHost],
    kubelet: &[KubeletSettings],
    files: &CarriedFiles,
    report: &mut Report,
) {
    if !files.describe().is_empty() {
        report.add(TakenOver, format!("Files for {owner}: {}", files.describe().join(", ")));
    }
    let common = common_arguments(hosts, kubelet);
    for (host, own) in hosts.iter().zip(kubelet) {
        let mut note = |topic, message: String| report.add_for(host.name(), topic, message);
        if let Some(fields) = own.patch.as_ref().and_then(|patch| patch.as_object()) {
            note(
                TakenOver,
                format!(
                    "the kubelet's own configuration, as a patch: {}",
                    Vec::from_iter(fields.keys().cloned()).join(", ")
                ),
            );
        }
        for (name, value) in &own.arguments {
            if common.iter().all(|(shared, _)| shared != name) {
                note(
                    NotExpressed,
                    format!(
                        "the kubelet's --{name} differs between the hosts. It stays, and a new host does not get it"
                    ),
                );
            } else if value.starts_with('/') && !name.ends_with("cgroups") && !name.ends_with("cgroup") {
                note(NotExpressed, format!("the kubelet's --{name} names {value}, which a new host must have"));
            }
        }
        if own.cgroup_driver.as_deref() == Some("cgroupfs") {
            note(NotExpressed, "the kubelet uses cgroupfs, and a new host gets containerd with systemd's cgroups. Set cgroupDriver to systemd for new hosts".into());
        }
    }
}

pub fn of_pool(pool: &Pool, report: &mut Report) {
    let title = format!("MachineDeployment {}", pool.name);
    report.add(TakenOver, format!("{title}, with {} at {}", count(pool.hosts.len(), "Machine"), pool.version));
    if pool.local_proxy.is_some() && pool.copies.is_empty() {
        let message =
            format!("The kubelets of {title} use a local proxy that is no static Pod. A new worker uses the endpoint");
        report.add(NotExpressed, message);
    }
    of_group(&title, &pool.hosts, &pool.kubelet, &pool.files, report);
}

pub fn of_provider_ids(members: &[&NodeHost], report: &mut Report) {
    let unset = members.iter().filter(|it| LiveNode::of(&it.node).provider_id.is_empty()).count();
    if unset > 0 {
        report.add(
            TakenOver,
            format!("spec.providerID is set on {}. Kubernetes never lets that change again", count(unset, "Node")),
        );
    }
}

pub fn of_addons(present: &[DynamicObject], cluster: &Cluster, report: &mut Report) {
    let addons = present.iter().filter(|it| it.is::<Addon>()).filter_map(|it| it.clone().try_parse::<Addon>().ok());
    for addon in addons.filter(|addon| addon.selects(cluster)) {
        report.add(AtResume, format!("Addon {} selects the Cluster, and delivers to it", addon.name()));
    }
}

/// The control-plane hosts' addresses that are the endpoint, or that a worker's local proxy may name.
pub fn pinned_addresses(running: &RunningCluster, hosts: &[&NodeHost], pools: &[Pool]) -> Vec<String> {
    let has_proxies = pools.iter().any(|pool| pool.local_proxy.is_some());
    let is_pinned = |host: &&&NodeHost| has_proxies || (hosts.len() > 1 && host.has_address(running.endpoint_host()));
    hosts.iter().filter(is_pinned).map(|host| host.address()).collect()
}

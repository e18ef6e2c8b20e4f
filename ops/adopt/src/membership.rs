//! Which hosts are the cluster's, which Node and etcd member each one runs, and what about them rules an adoption out.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use rudderpost_api::{KubernetesVersion, MetaExt, annotations};
use rudderpost_etcd::{HostAddresses, Survey, external};
use rudderpost_ops_transfer::binding::LiveNode;
use rudderpost_pki::Certificates;

use crate::host::{ExaminedHost, NodeHost, node_info};
use crate::kubelet;
use crate::report::{Report, Topic};
use crate::running::RunningCluster;

/// A kubelet may be this far behind the API server.
const MAX_SKEW: u64 = 3;
/// Labels and annotations that another manager of machines puts on its Nodes.
const OTHER_MANAGERS: [(&str, &str); 3] = [
    (annotations::node::MACHINE, "Cluster API"),
    ("machine-controller/owned-by", "Kubermatic's machine-controller"),
    ("kops.k8s.io/instancegroup", "kOps"),
];

/// The hosts that trust the same CA as most of the control-plane hosts.
pub fn of_one_cluster(mut hosts: Vec<ExaminedHost>, report: &mut Report) -> Vec<ExaminedHost> {
    hosts.retain(|host| {
        let (topic, message) = match (&host.found.distribution, &host.found.kubelet, &host.found.server) {
            (Some(name), ..) => (
                Topic::Obstacle,
                format!("{name} is installed, and only a cluster that kubeadm has made can be adopted"),
            ),
            (None, Some(_), Some(_)) => return true,
            (None, None, Some(_)) => {
                (Topic::Obstacle, "kubelet.service does not run. Start it, or leave the host out".into())
            }
            _ => (Topic::LeftAlone, "not a Node, and so left out. `rudderpost host add` makes it a spare host".into()),
        };
        report.add_for(host.name(), topic, message);
        false
    });
    let keys = |host: &ExaminedHost| {
        Certificates::from_pem(&host.found.authority).map(|it| it.ca_cert_hashes().to_vec()).unwrap_or_default()
    };
    let trusted: Vec<Vec<String>> = hosts.iter().map(keys).collect();
    let agree = |one: &[String], other: &[String]| one.iter().any(|key| other.contains(key));
    let candidates = hosts.iter().zip(&trusted).filter(|(host, _)| host.is_control_plane()).rev();
    let chosen = candidates.max_by_key(|(_, own)| trusted.iter().filter(|other| agree(own, other)).count());
    let Some((reference, own)) = chosen.map(|(host, own)| (host.name().to_owned(), own.clone())) else {
        if report.obstacles() == 0 {
            report.add(
                Topic::Obstacle,
                "None of the hosts runs kubeadm's control plane. List the control-plane hosts too",
            );
        }
        return Vec::new();
    };
    let (ours, others): (Vec<_>, Vec<_>) = hosts.into_iter().zip(trusted).partition(|(_, keys)| agree(&own, keys));
    for (host, _) in others {
        let message =
            format!("in another cluster than host {reference}, going by the kubelet's CA. Leave the host out");
        report.add_for(host.name(), Topic::Obstacle, message);
    }
    ours.into_iter().map(|(host, _)| host).collect()
}

/// The control-plane hosts come first.
pub fn with_nodes(hosts: Vec<ExaminedHost>, nodes: &[Node], report: &mut Report) -> Vec<NodeHost> {
    let mut free: BTreeMap<&str, &Node> = nodes.iter().map(|node| (node.name(), node)).collect();
    let mut members = Vec::new();
    for host in hosts {
        let named = host.found.kubelet.as_ref().and_then(|it| kubelet::flags(it).remove("hostname-override"));
        let name = named.unwrap_or_else(|| host.facts.hostname.clone()).to_ascii_lowercase();
        let is_its_machine = |node: &&&Node| node_info(node).is_some_and(|it| it.machine_id == host.facts.machine_id);
        // A cloud provider may have named the Node.
        let is_its_boot = |node: &&&Node| node_info(node).is_some_and(|it| it.boot_id == host.facts.boot_id);
        let by_boot = || free.values().filter(is_its_machine).find(is_its_boot);
        match free.get(name.as_str()).filter(is_its_machine).or_else(by_boot).copied() {
            Some(node) => {
                free.remove(node.name());
                members.push(NodeHost { host, node: node.clone(), etcd_member: None });
            }
            None => report.add_for(
                host.name(),
                Topic::Obstacle,
                "the kubelet has no Node in this cluster. Restart the kubelet so that it registers, or leave the host out",
            ),
        }
    }
    for (name, node) in free {
        match LiveNode::of(node).is_control_plane {
            true => report.add(
                Topic::Obstacle,
                format!(
                    "Control-plane Node {name} is on none of the hosts. List its host; if that is gone, delete the \
                     Node and remove its etcd member"
                ),
            ),
            false => report.add(
                Topic::LeftAlone,
                format!("Node {name} is on none of the hosts, and keeps running. To adopt it later, add its host to this command"),
            ),
        }
    }
    members.sort_by_key(|it| (!it.host.is_control_plane(), it.node.name().to_owned()));
    members
}

/// `is_resumed`: an earlier run of this adoption may have marked hosts.
pub fn check_holder(member: &NodeHost, cluster: &str, takes_over: bool, is_resumed: bool, report: &mut Report) {
    let (claim, marker) = (member.host.object.spec.claim.as_ref(), member.host.found.marker.as_ref());
    let other_manager =
        OTHER_MANAGERS.iter().find(|(key, _)| member.node.annotation(key).or(member.node.label(key)).is_some());
    let message = match (claim, marker, other_manager) {
        (Some(claim), ..) if claim.cluster != cluster => {
            format!(
                "claimed by Cluster {0} of this management cluster already. Leave the host out, or run `rudderpost release {0}` first",
                claim.cluster
            )
        }
        (Some(claim), Some(marker), _) if marker.claim_id.as_ref() == Some(&claim.id) => return,
        (Some(_), ..) => {
            "claimed in this management cluster, without that claim's marker. Run `rudderpost release` first".into()
        }
        (None, Some(marker), _) if marker.claim_id.is_none() => {
            "marked by a later release of Rudderpost. Use that release".into()
        }
        _ if takes_over => return,
        (None, Some(_), _) if is_resumed => return,
        (None, Some(marker), _) => format!(
            "held by Cluster {} of another Rudderpost. If that management cluster still exists, use `rudderpost move`; \
             if it is lost, pass --take-over",
            marker.cluster
        ),
        (None, None, Some((_, manager))) => format!(
            "managed by {manager}, going by the Node's labels and annotations. Stop that manager for good, without \
             deleting its machines, and then pass --take-over"
        ),
        (None, None, None) => return,
    };
    report.add_for(member.name(), Topic::Obstacle, message);
}

pub fn check_versions(member: &NodeHost, version: &KubernetesVersion, report: &mut Report) {
    let (name, host) = (member.name(), &member.host);
    let minor_of = |text: &str| text.parse::<KubernetesVersion>().ok().map(|it| it.minor());
    let kubelet = member.info().kubelet_version;
    if host.found.has_unfinished_operation {
        let message = "an operation of Rudderpost is running, or an update has failed and left \
                       /etc/kubernetes/tmp/before-update. Let it end, or repair the host and remove that folder";
        report.add_for(name, Topic::Obstacle, message);
    }
    if !host.is_control_plane() {
        match minor_of(&kubelet).and_then(|own| version.minor().checked_sub(own)) {
            Some(0) => {}
            Some(1..=MAX_SKEW) => report.add_for(
                name,
                Topic::FirstUpgrade,
                format!(
                    "the kubelet is {kubelet}, a minor version or more behind the control plane's {version}. The host \
                     gets a MachineDeployment with that version; upgrade that one before the control plane"
                ),
            ),
            _ => report.add_for(
                name,
                Topic::Obstacle,
                format!(
                    "the kubelet is {kubelet}, which a control plane at {version} does not support. Install {version}"
                ),
            ),
        }
        return;
    }
    let wanted = version.to_string().replace('+', "_");
    let components =
        ["kube-apiserver", "kube-controller-manager", "kube-scheduler"].into_iter().filter_map(|component| {
            let tag = host.component(component).map_or("missing".into(), |it| it.image_tag().to_owned());
            (tag != wanted).then(|| format!("{component} is {tag}"))
        });
    let kubeadm = host.found.kubeadm_version.clone().unwrap_or_else(|| "missing".into());
    let programs = [("the kubelet", kubelet), ("kubeadm", kubeadm)].into_iter();
    let programs =
        programs.filter(|(_, own)| minor_of(own) != Some(version.minor())).map(|(it, own)| format!("{it} is {own}"));
    let behind: Vec<String> = components.chain(programs).collect();
    if !behind.is_empty() {
        let message = format!(
            "an upgrade is half done: the cluster is {version}, but {}. Finish it with the tool that began it",
            behind.join(", ")
        );
        report.add_for(name, Topic::Obstacle, message);
    }
}

/// Notes each host's etcd member. The control plane would remove a stacked member that it cannot place.
pub async fn place_etcd_members(members: &mut [NodeHost], running: &RunningCluster, report: &mut Report) -> Result<()> {
    let is_direct = running.cluster.annotation(annotations::PROXY_URL).is_none();
    let place = |member: &NodeHost, external| HostAddresses {
        node: member.host.is_control_plane().then(|| member.node.name().to_owned()),
        addresses: Vec::from_iter(is_direct.then(|| member.address())),
        external,
    };
    let (etcd, mut places) = (running.external_etcd(), BTreeMap::new());
    for endpoint in etcd.iter().flat_map(|it| &it.endpoints) {
        let external = external::host_and_port(endpoint);
        match members.iter().find(|member| external.as_ref().is_some_and(|(host, _)| member.has_address(host))) {
            Some(member) => places.extend([(member.name().to_owned(), place(member, external))]),
            None => places.extend(external::places(std::slice::from_ref(endpoint), &[], is_direct)),
        }
    }
    let stacked = members.iter().filter(|it| etcd.is_none() && it.host.is_control_plane());
    places.extend(stacked.map(|member| (member.name().to_owned(), place(member, None))));
    let dialer = rudderpost_ops_transfer::etcd::dialer(&running.secrets, etcd.is_some(), running.client.clone())?;
    let survey = Survey::take(&dialer, &places).await;
    for member in members.iter_mut() {
        let id = survey.answers.get(member.name()).and_then(|answer| Some(answer.as_ref().ok()?.id));
        let is_own =
            |it: &&rudderpost_etcd::Member| Some(it.id) == id || it.hosts.iter().any(|it| member.has_address(it));
        member.etcd_member = survey.members.iter().find(is_own).map(|it| (it.id.to_string(), it.name.clone()));
    }
    let failures = survey.answers.iter().filter_map(|(place, answer)| Some((place, answer.as_ref().err()?)));
    for (place, cause) in failures {
        match etcd {
            Some(_) => report.add(
                Topic::NotExpressed,
                format!("The external etcd does not answer at {place}, and that member counts as down: {cause}"),
            ),
            None => report.add_for(
                place,
                Topic::Obstacle,
                format!("the etcd member does not answer: {cause}. Repair it first"),
            ),
        }
    }
    let is_placed = |id: String| members.iter().flat_map(|it| &it.etcd_member).any(|(own, _)| *own == id);
    for stray in survey.members.iter().filter(|it| etcd.is_none() && (it.is_learner || !is_placed(it.id.to_string()))) {
        let message = format!(
            "etcd member {} ({}) is a learner or on none of the hosts, and the control plane would remove it. List its \
             host, or remove the member with etcdctl",
            stray.name, stray.id
        );
        report.add(Topic::Obstacle, message);
    }
    Ok(())
}

/// Only the control plane counts etcd's members before a host goes down, and it knows one by the host's addresses.
pub fn is_etcd_guarded(member: &NodeHost, running: &RunningCluster, report: &mut Report) -> bool {
    let (host, etcd) = (&member.host, running.external_etcd());
    let runs_a_member = member.etcd_member.is_some()
        || (etcd.is_some() && (host.found.runs_etcd_service || host.manifest_of("etcd").is_some()));
    if runs_a_member && !host.is_control_plane() {
        let message = "a worker that runs an etcd member, and so left out. Move the member, and adopt the host then";
        report.add_for(member.name(), Topic::LeftAlone, message);
        return false;
    }
    if runs_a_member && member.etcd_member.is_none() {
        let message = "etcd runs here, but no member that answers has one of the host's addresses, so it would not be \
                       counted. Repair etcd, or list the host by the name or address that etcd's endpoint has";
        report.add_for(member.name(), Topic::Obstacle, message);
    }
    true
}

#[cfg(test)]
mod tests {
    use rudderpost_ssh::adoption::FileCopy;
    use serde_json::json;

    use super::*;

    fn member(kubelet: &str, components: &[(&str, &str)]) -> NodeHost {
        let mut member = NodeHost::default();
        member.node.status.get_or_insert_default().node_info.get_or_insert_default().kubelet_version = kubelet.into();
        member.host.found.kubeadm_version = Some(kubelet.into());
        for (name, tag) in components {
            let pod =
                json!({"kind": "Pod", "spec": {"containers": [{"image": format!("example.com:5000/{name}:{tag}")}]}});
            let (path, content) = (format!("/etc/kubernetes/manifests/{name}.yaml"), pod.to_string().into());
            member.host.found.static_pods.push(FileCopy { path, content, ..Default::default() });
        }
        member
    }

    fn findings_at_1_33_4(member: &NodeHost) -> Vec<(Topic, String)> {
        let mut report = Report::default();
        check_versions(member, &"v1.33.4".parse().unwrap(), &mut report);
        report.findings.into_iter().map(|it| (it.topic, it.message)).collect()
    }

    #[test]
    fn a_worker_of_another_minor_version_is_named() {
        for (kubelet, expected) in [
            ("v1.33.1", None),
            ("v1.32.3", Some(Topic::FirstUpgrade)),
            ("v1.30.3", Some(Topic::FirstUpgrade)),
            ("v1.29.9", Some(Topic::Obstacle)),
            ("v1.34.3", Some(Topic::Obstacle)),
        ] {
            let found = findings_at_1_33_4(&member(kubelet, &[])).pop();
            assert_eq!(found.as_ref().map(|(topic, _)| *topic), expected, "{kubelet}");
            assert!(found.is_none_or(|(_, message)| message.contains(kubelet)));
        }
    }

    #[test]
    fn a_control_plane_host_that_an_upgrade_has_left_behind_is_an_obstacle() {
        for (kubelet, scheduler, expected) in [
            ("v1.33.1", "v1.33.4", None),
            ("v1.33.4", "v1.33.1", Some("kube-scheduler is v1.33.1")),
            ("v1.32.3", "v1.33.4", Some("the kubelet is v1.32.3, kubeadm is v1.32.3")),
        ] {
            let components =
                [("kube-apiserver", "v1.33.4"), ("kube-controller-manager", "v1.33.4"), ("kube-scheduler", scheduler)];
            let found = findings_at_1_33_4(&member(kubelet, &components)).pop();
            assert_eq!(found.as_ref().map(|(topic, _)| *topic), expected.map(|_| Topic::Obstacle));
            assert!(found.zip(expected).is_none_or(|((_, message), cause)| message.contains(cause)));
        }
    }
}

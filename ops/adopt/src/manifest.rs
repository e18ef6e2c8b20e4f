//! The manifest that describes the running cluster, laid out like that of `generate cluster`.

use anyhow::Result;
use rudderpost_api::controlplane::PINNED_ADDRESSES;
use rudderpost_api::{MetaExt, annotations, group, labels};
use rudderpost_ops_hosts::{CONTROL_PLANE, ROLE, WORKER};
use rudderpost_ssh::adoption::PATCHES_FOLDER;
use serde_json::{Value, json};

use crate::carried_files::CarriedFiles;
use crate::control_plane::ControlPlane;
use crate::host::NodeHost;
use crate::kubelet::KubeletSettings;
use crate::patches::{OWN_ADDRESS, PatchFile, common_text};
use crate::running::{RunningCluster, api_server_port};
use crate::stored_configuration::without_empty;
use crate::workers::Pool;

const CONTROL_PLANE_TAINT: &str = "node-role.kubernetes.io/control-plane";

fn object(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn reference(group: &str, kind: &str, name: &str) -> Value {
    json!({"apiGroup": group, "kind": kind, "name": name})
}

pub fn cluster_network(stored: &Value) -> Value {
    let networking = &stored["networking"];
    let ranges =
        |key: &str| networking[key].as_str().filter(|it| !it.is_empty()).map(|it| Vec::from_iter(it.split(',')));
    without_empty(json!({
        "pods": {"cidrBlocks": ranges("podSubnet")},
        "services": {"cidrBlocks": ranges("serviceSubnet")},
        "serviceDomain": networking["dnsDomain"].as_str().filter(|domain| *domain != "cluster.local"),
    }))
}

/// The Cluster, its SSHCluster and its control plane. `pinned` are addresses at which Nodes expect an API server.
pub fn of_cluster(running: &RunningCluster, hosts: &[&NodeHost], own: &ControlPlane, pinned: &[String]) -> Vec<Value> {
    let (name, plane_name) = (running.cluster.name(), running.control_plane_name.as_str());
    let spec = json!({
        "clusterNetwork": running.cluster.spec.cluster_network,
        "infrastructureRef": reference(group::INFRASTRUCTURE, "SSHCluster", name),
        "controlPlaneRef": reference(group::CONTROL_PLANE, "KubeadmControlPlane", plane_name),
    });
    let mut cluster = object(group::CORE, "Cluster", name, spec);
    cluster["metadata"]["labels"] = json!({labels::CLUSTER_NAME: name});
    cluster["metadata"]["annotations"] = json!(running.cluster.metadata.annotations);
    cluster["metadata"]["annotations"][annotations::PROTECTED] = json!("true");

    // The default router ID is the address's last byte.
    let virtual_ip = hosts.iter().find_map(|host| host.host.found.our_router_id).map(|id| {
        let is_default = running.endpoint_host().ends_with(&format!(".{id}"));
        json!({"provider": "Keepalived", "routerID": (!is_default).then_some(id)})
    });
    let spec = json!({"controlPlaneEndpoint": running.cluster.spec.control_plane_endpoint, "virtualIP": virtual_ip});
    let mut infrastructure = object(group::INFRASTRUCTURE, "SSHCluster", name, spec);
    // With the label it reports the Cluster's pause, and not the lack of an owner.
    infrastructure["metadata"]["labels"] = json!({labels::CLUSTER_NAME: name});

    let mut init = node_settings(hosts, &own.kubelet, &own.patches);
    let taints = &own.kubelet[0].taints;
    if own.kubelet.iter().all(|it| it.taints == *taints)
        && *taints != [json!({"key": CONTROL_PLANE_TAINT, "effect": "NoSchedule"})]
    {
        init["nodeRegistration"]["taints"] = json!(taints);
    }
    let mut join = init.clone();
    let endpoint = json!({"advertiseAddress": OWN_ADDRESS, "bindPort": api_server_port(&hosts[0].host)});
    (init["localAPIEndpoint"], join["controlPlane"]["localAPIEndpoint"]) = (endpoint.clone(), endpoint);
    join["caCertPath"] = json!(own.kubelet[0].ca_path);
    let mut config = json!({"clusterConfiguration": own.cluster_configuration, "initConfiguration": init, "joinConfiguration": join});
    json_patch::merge(&mut config, &host_setup(&own.files, &own.kubelet[0]));
    let spec = json!({
        "replicas": hosts.len(),
        "version": running.version,
        "machineTemplate": {"spec": {"infrastructureRef": reference(group::INFRASTRUCTURE, "SSHMachineTemplate", plane_name)}},
        "kubeadmConfigSpec": config,
    });
    let mut plane = object(group::CONTROL_PLANE, "KubeadmControlPlane", plane_name, spec);
    plane["metadata"]["annotations"] = json!({PINNED_ADDRESSES: (!pinned.is_empty()).then(|| pinned.join(","))});
    [cluster, infrastructure, plane, machine_template(plane_name, CONTROL_PLANE, hosts)].map(without_empty).into()
}

/// The MachineDeployment comes first.
pub fn of_pool(cluster: &str, pool: &Pool) -> Vec<Value> {
    let name = pool.name.as_str();
    let selector = json!({labels::CLUSTER_NAME: cluster, labels::DEPLOYMENT_NAME: name});
    let mut own_labels = selector.clone();
    json_patch::merge(&mut own_labels, &json!(pool.roles));
    let spec = json!({
        "clusterName": cluster,
        "replicas": pool.hosts.len(),
        "selector": {"matchLabels": selector},
        "template": {
            "metadata": {"labels": own_labels},
            "spec": {
                "clusterName": cluster,
                "version": pool.version,
                "bootstrap": {"configRef": reference(group::BOOTSTRAP, "KubeadmConfigTemplate", name)},
                "infrastructureRef": reference(group::INFRASTRUCTURE, "SSHMachineTemplate", name),
            },
        },
    });
    let (mut join, first) = (node_settings(&pool.hosts, &pool.kubelet, &pool.patches), &pool.kubelet[0]);
    join["nodeRegistration"]["taints"] = json!(Some(&first.taints).filter(|taints| !taints.is_empty()));
    join["caCertPath"] = json!(first.ca_path);
    // A URL of the loopback address has passed a parser, and needs no quoting.
    let use_proxy = pool.local_proxy.iter().filter(|_| !pool.copies.is_empty()).map(|url| {
        format!("sed -i 's|^\\( *server:\\).*|\\1 {url}|' /etc/kubernetes/kubelet.conf && systemctl restart kubelet")
    });
    let mut config = json!({"joinConfiguration": join, "postKubeadmCommands": Vec::from_iter(use_proxy)});
    json_patch::merge(&mut config, &host_setup(&pool.files, first));
    [
        object(group::CORE, "MachineDeployment", name, spec),
        machine_template(name, WORKER, &pool.hosts),
        object(group::BOOTSTRAP, "KubeadmConfigTemplate", name, json!({"template": {"spec": config}})),
    ]
    .map(without_empty)
    .into()
}

/// The files of a new host. A kubelet with `protectKernelDefaults` does not start without those kernel settings.
fn host_setup(files: &CarriedFiles, kubelet: &KubeletSettings) -> Value {
    let (path, is_needed) = ("/etc/sysctl.d/90-kubelet.conf", kubelet.protects_kernel_defaults);
    let content = "kernel.keys.root_maxbytes=25000000\nkernel.keys.root_maxkeys=1000000\nkernel.panic=10\n\
                   kernel.panic_on_oops=1\nvm.overcommit_memory=1\nvm.panic_on_oom=0\n";
    let settings = is_needed.then(|| json!({"path": path, "permissions": "0644", "content": content}));
    json!({
        "files": Vec::from_iter(files.entries.iter().chain(&settings)),
        "preKubeadmCommands": is_needed.then(|| [format!("sysctl -p {path}")]),
    })
}

fn machine_template(name: &str, role: &str, hosts: &[&NodeHost]) -> Value {
    let install_policy = hosts.iter().any(|host| !host.runs_containerd()).then_some("Never");
    let spec = json!({
        "updatePolicy": {"inPlace": true, "replacement": "AfterApproval"},
        "template": {"spec": {"hostSelector": {"matchLabels": {ROLE: role}}, "installPolicy": install_policy}},
    });
    object(group::INFRASTRUCTURE, "SSHMachineTemplate", name, spec)
}

/// The kubelet's arguments that all these hosts have alike. Any other stays on its host, where no update touches it.
pub fn common_arguments(hosts: &[&NodeHost], kubelet: &[KubeletSettings]) -> Vec<(String, String)> {
    let common = |name: &String| {
        let values = hosts.iter().zip(kubelet).map(|(host, own)| Some((*host, own.arguments.get(name)?.clone())));
        Some((name.clone(), common_text(&values.collect::<Option<Vec<_>>>()?)?))
    };
    kubelet[0].arguments.keys().filter_map(common).collect()
}

fn node_settings(hosts: &[&NodeHost], kubelet: &[KubeletSettings], patches: &[PatchFile]) -> Value {
    let arguments =
        common_arguments(hosts, kubelet).into_iter().map(|(name, value)| json!({"name": name, "value": value}));
    json!({
        "nodeRegistration": {
            "kubeletExtraArgs": Vec::from_iter(arguments),
            "criSocket": kubelet[0].cri_socket.as_ref().filter(|_| !hosts[0].runs_containerd()),
        },
        "patches": {"directory": (!patches.is_empty()).then_some(PATCHES_FOLDER)},
    })
}

pub fn to_yaml(objects: &[Value]) -> Result<String> {
    let documents: Result<Vec<_>, _> = objects.iter().map(rudderpost_manifest::to_yaml).collect();
    Ok(documents?.join("---\n"))
}

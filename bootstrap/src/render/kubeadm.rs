//! kubeadm's configuration files. They are built as `v1beta4`, which our API follows closely.

use rudderpost_api::MetaExt;
use rudderpost_api::bootstrap::{JoinConfiguration, KubeadmConfigSpec, NodeTaint};
use rudderpost_api::core::{NetworkRanges, UNINITIALIZED_TAINT};
use rudderpost_kubeadm::cluster_configuration::{self, reads_v1beta3, take, to_duration};
use rudderpost_kubeadm::reconfiguration::node_settings;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{Error, Input, Role, v1beta3, yaml};

/// The ClusterConfiguration and the InitConfiguration.
pub fn init(input: &Input) -> Result<String, Error> {
    let mut cluster = cluster_configuration(input);
    let mut init = json!(input.spec.init_configuration.clone().unwrap_or_default());
    timeouts_to_durations(&mut init);
    for token in init.get_mut("bootstrapTokens").and_then(Value::as_array_mut).into_iter().flatten() {
        to_duration(token, "ttlSeconds", "ttl", 1);
    }
    if reads_v1beta3(input.version) {
        v1beta3::convert_init(&mut cluster, &mut init);
    }
    Ok(document(input, "ClusterConfiguration", cluster)? + &document(input, "InitConfiguration", init)?)
}

/// The configuration from which `kubeadm init phase` makes this one server's manifests and certificates.
pub fn for_node(input: &Input, node: &str) -> Result<String, Error> {
    let mut own = node_settings(input.spec);
    own.node_registration.get_or_insert_default().name = Some(node.into());
    own.local_api_endpoint.get_or_insert_default().advertise_address.get_or_insert("CURRENT-ADDRESS".into());
    let spec = KubeadmConfigSpec { init_configuration: Some(own), ..input.spec.clone() };
    init(&Input { spec: &spec, ..*input })
}

/// The JoinConfiguration.
pub fn join(input: &Input) -> Result<String, Error> {
    let mut join = input.spec.join_configuration.clone().unwrap_or_default();
    fill_discovery(&mut join, input)?;
    if let Role::JoinWorker(_) = input.role {
        let taints = join.node_registration.get_or_insert_default().taints.get_or_insert_default();
        if !taints.iter().any(|taint| taint.key == UNINITIALIZED_TAINT && taint.effect == "NoSchedule") {
            taints.push(NodeTaint {
                key: UNINITIALIZED_TAINT.into(),
                effect: "NoSchedule".into(),
                ..Default::default()
            });
        }
    } else {
        join.control_plane.get_or_insert_default();
    }
    let mut join = json!(join);
    take(&mut join, &["discovery", "file", "kubeConfig"]);
    timeouts_to_durations(&mut join);
    if reads_v1beta3(input.version) {
        v1beta3::convert_join(&mut join);
    }
    document(input, "JoinConfiguration", join)
}

fn cluster_configuration(input: &Input) -> Value {
    let mut own = input.spec.cluster_configuration.clone().unwrap_or_default();
    own.control_plane_endpoint = own.control_plane_endpoint.or_else(|| input.cluster.endpoint());
    let network = input.cluster.spec.cluster_network.clone().unwrap_or_default();
    let joined = |ranges: Option<NetworkRanges>| ranges.map(|ranges| ranges.cidr_blocks.join(","));

    let mut config = cluster_configuration::cluster_configuration(&own, input.version);
    config["clusterName"] = json!(input.cluster.name());
    config["networking"] = json!({
        "dnsDomain": network.service_domain,
        "serviceSubnet": joined(network.services),
        "podSubnet": joined(network.pods),
    });
    config
}

fn fill_discovery(join: &mut JoinConfiguration, input: &Input) -> Result<(), Error> {
    let discovery = join.discovery.get_or_insert_default();
    if discovery.file.is_some() {
        return Ok(());
    }
    let by_token = discovery.bootstrap_token.get_or_insert_default();
    if by_token.token.is_none() {
        by_token.token = input.token.map(|token| token.expose_secret().to_owned());
    }
    if by_token.api_server_endpoint.is_none() {
        by_token.api_server_endpoint = Some(input.cluster.endpoint().ok_or(Error::NoEndpoint)?);
    }
    if by_token.ca_cert_hashes.is_empty() {
        by_token.ca_cert_hashes = input.role.trusted().ca_cert_hashes().to_vec();
    }
    Ok(())
}

fn document(input: &Input, kind: &str, mut config: Value) -> Result<String, Error> {
    config["apiVersion"] = json!(cluster_configuration::api_version(input.version));
    config["kind"] = json!(kind);
    Ok(format!("---\n{}", yaml::to_string(&config)?))
}

fn timeouts_to_durations(config: &mut Value) {
    let Some(timeouts) = config.get_mut("timeouts") else { return };
    let names: Vec<String> = timeouts.as_object().into_iter().flat_map(|members| members.keys().cloned()).collect();
    for name in names {
        to_duration(timeouts, &name, name.trim_end_matches("Seconds"), 1);
    }
}

//! The CEL rules of a KubeadmControlPlane that span several fields.

use kube::core::Rule;

const CLUSTER: &str = "kubeadmConfigSpec.clusterConfiguration";

/// Tests for each step of `path`. The API server cannot bound the cost of comparing `self.?a.?b` values.
fn has(root: &str, path: &str) -> String {
    let ends = path.match_indices('.').map(|(end, _)| end).chain([path.len()]);
    format!("({})", ends.map(|end| format!("has({root}.{})", &path[..end])).collect::<Vec<_>>().join(" && "))
}

fn value_or(root: &str, path: &str, default: &str) -> String {
    format!("({} ? {root}.{path} : {default})", has(root, path))
}

pub fn odd_with_stacked_etcd() -> Rule {
    let external = has("self", &format!("{CLUSTER}.etcd.external"));
    Rule::new(format!("!has(self.replicas) || self.replicas % 2 == 1 || {external}"))
        .message(
            "etcd needs a majority of its members, so an even number tolerates no more failures than the odd number \
             below it (2 members tolerate none, 4 tolerate one, 6 tolerate two). Use 1, 3, 5 or 7",
        )
        .field_path(".replicas")
}

pub fn room_to_scale_in() -> Rule {
    let path = "rollout.strategy.rollingUpdate.maxSurge";
    let zero = format!("{} && (self.{path} == 0 || self.{path} == '0')", has("self", path));
    Rule::new(format!("!({zero}) || has(self.replicas) && self.replicas >= 3"))
        .message("maxSurge 0 removes a Machine first, which needs at least 3 replicas; set maxSurge to 1")
        .field_path(format!(".{path}"))
}

/// `default` is the CEL value that an unset field stands for.
pub fn fixed(field: &str, default: &str) -> Rule {
    let path = format!("{CLUSTER}.{field}");
    Rule::new(format!("{} == {}", value_or("self", &path, default), value_or("oldSelf", &path, default)))
        .message(format!("{field} cannot change; put the old value back, or create a new cluster").as_str())
        .field_path(format!(".{path}"))
}

pub fn fixed_etcd_placement() -> Rule {
    let path = format!("{CLUSTER}.etcd.external");
    Rule::new(format!("{} == {}", has("self", &path), has("oldSelf", &path)))
        .message("etcd cannot move between local and external; create a new cluster")
        .field_path(format!(".{CLUSTER}.etcd"))
}

pub fn renewal_within_validity() -> Rule {
    let renewal = value_or("self", "rollout.before.certificatesExpiryDays", "0");
    let validity = value_or("self", &format!("{CLUSTER}.certificateValidityPeriodDays"), "365");
    Rule::new(format!("{renewal} < {validity}"))
        .message(
            "every new Machine would be due for replacement at once; lower certificatesExpiryDays below \
             certificateValidityPeriodDays (365 if unset)",
        )
        .field_path(".rollout.before.certificatesExpiryDays")
}

pub fn one_health_check_timeout() -> Rule {
    let [init, join] = ["init", "join"].map(|phase| {
        let path = format!("kubeadmConfigSpec.{phase}Configuration.timeouts.controlPlaneComponentHealthCheckSeconds");
        value_or("self", &path, "-1")
    });
    Rule::new(format!("{init} == {join}"))
        .message(
            "give initConfiguration and joinConfiguration the same timeouts.controlPlaneComponentHealthCheckSeconds",
        )
        .field_path(".kubeadmConfigSpec")
}

/// Compares with the oldest version that runs, so that two quick edits cannot skip a minor version, and an edit that
/// has not been acted on can be taken back.
pub fn one_minor_at_a_time() -> Rule {
    let minor = |version: &str| format!("int({version}.split('.')[1])");
    let (wanted, running) = (minor("self.spec.version"), minor("oldSelf.status.version"));
    Rule::new(format!(
        "self.spec.version == oldSelf.spec.version || ({} ? {wanted} - {running} in [0, 1] : {wanted} - {} <= 1)",
        has("oldSelf", "status.version"),
        minor("oldSelf.spec.version"),
    ))
    .message("kubeadm can neither skip a minor version nor go back one; use the running minor version or the next")
    .field_path(".spec.version")
}

use jiff::SignedDuration;
use rudderpost_api::core::Cluster;
use rudderpost_api::secrets::{PRIVATE_KEY_KEY, VALUE_KEY};
use serde_json::json;

use super::*;

const ENDPOINT: &str = "192.0.2.10:6443";

fn day(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * (number + 1))
}

fn owner() -> Cluster {
    let mut cluster = Cluster::new("prod", Default::default());
    cluster.metadata.uid = Some("1".into());
    cluster
}

fn spec() -> KubeadmConfigSpec {
    let config = json!({"encryptionAlgorithm": "ECDSA-P256", "caCertificateValidityPeriodDays": 1000});
    serde_json::from_value(json!({"clusterConfiguration": config})).unwrap()
}

fn to_generate(secrets: &ClusterSecrets, spec: &KubeadmConfigSpec) -> Vec<SecretTask> {
    match secrets.plan_keys(spec, &owner(), false, day(0)) {
        Keys::Generate(tasks) => tasks,
        other => panic!("{other:?}"),
    }
}

fn generated() -> ClusterSecrets {
    let tasks = to_generate(&ClusterSecrets::new("prod", []), &spec());
    ClusterSecrets::new(
        "prod",
        purposes(&spec()).iter().copied().zip(tasks.iter().map(|task| task.make().unwrap().into())),
    )
}

fn edit(secrets: &mut ClusterSecrets, purpose: Purpose) -> &mut Secret {
    Arc::make_mut(secrets.found.get_mut(&purpose).unwrap())
}

fn fault(secrets: &ClusterSecrets, spec: &KubeadmConfigSpec, now: Timestamp) -> String {
    match secrets.plan_keys(spec, &owner(), true, now) {
        Keys::Unusable(blocker) => blocker.message,
        other => panic!("{other:?}"),
    }
}

/// The kubeconfig that would be written, if any.
fn issued(secrets: &ClusterSecrets, endpoint: &str, now: Timestamp) -> Option<Secret> {
    match secrets.plan_kubeconfig(endpoint, &owner(), Algorithm::EcdsaP256, now) {
        Kubeconfig::Current { .. } => None,
        Kubeconfig::Issue(task) => Some(task.make().unwrap()),
        Kubeconfig::Unusable(blocker) => panic!("{blocker:?}"),
    }
}

fn with_kubeconfig() -> ClusterSecrets {
    let mut secrets = generated();
    secrets.found.insert(Purpose::Kubeconfig, issued(&secrets, ENDPOINT, day(0)).unwrap().into());
    secrets
}

fn text(secret: &Secret) -> &str {
    str::from_utf8(secret_value(secret, VALUE_KEY).unwrap()).unwrap()
}

#[test]
fn generated_keys_follow_the_spec() {
    let keys = generated().keys(&spec(), day(0)).unwrap();
    assert_eq!(keys.cluster.certificates().not_after(), day(1000));
    assert!(keys.cluster.key().expose_pem().contains("EC PRIVATE KEY"));
    assert_eq!(keys.service_account.public, keys.service_account.key.public_pem());
}

#[test]
fn makes_only_what_is_missing_and_nothing_for_a_cluster_in_use() {
    let mut secrets = generated();
    secrets.found.remove(&Purpose::EtcdCa);
    assert_eq!(format!("{:?}", to_generate(&secrets, &spec())), "[Task(Secret prod-etcd)]");
    assert!(fault(&secrets, &spec(), day(0)).starts_with("Secret prod-etcd cannot be found"));
}

#[test]
fn the_secrets_of_an_external_etcd_are_the_users_to_bring() {
    let external = json!({"endpoints": ["https://etcd:2379"], "caFile": "/a", "certFile": "/b", "keyFile": "/c"});
    let spec = serde_json::from_value(json!({"clusterConfiguration": {"etcd": {"external": external}}})).unwrap();
    assert_eq!(to_generate(&ClusterSecrets::new("prod", []), &spec).len(), 3);
    assert!(fault(&generated(), &spec, day(0)).contains("prod-apiserver-etcd-client does not exist"));
}

#[test]
fn a_ca_without_its_key_serves_workers_only_and_an_expired_one_is_named() {
    let mut secrets = generated();
    assert!(fault(&secrets, &spec(), day(1001)).contains("prod-ca cannot be used: the CA expired"));
    edit(&mut secrets, Purpose::ClusterCa).data.as_mut().unwrap().remove(PRIVATE_KEY_KEY);
    assert!(fault(&secrets, &spec(), day(0)).contains("prod-ca cannot be used: it has no key tls.key"));
    assert!(secrets.certificates(Purpose::ClusterCa).is_ok());
}

#[test]
fn adopts_only_secrets_of_the_generated_type() {
    let mut secrets = generated();
    edit(&mut secrets, Purpose::EtcdCa).metadata.owner_references = None;
    let own = edit(&mut secrets, Purpose::ClusterCa);
    (own.metadata.owner_references, own.type_) = (None, Some("kubernetes.io/tls".into()));
    assert_eq!(format!("{:?}", secrets.plan_adoption(&owner())), "[Change(Secret prod-etcd)]");
}

#[test]
fn the_kubeconfig_is_renewed_at_half_life_and_follows_the_endpoint_and_the_ca() {
    let mut secrets = with_kubeconfig();
    assert!(issued(&secrets, ENDPOINT, day(182)).is_none());
    assert!(issued(&secrets, ENDPOINT, day(183)).is_some());
    assert!(text(&issued(&secrets, "moved:443", day(1)).unwrap()).contains("https://moved:443"));
    secrets.found.extend(generated().found);
    assert!(issued(&secrets, ENDPOINT, day(1)).is_some());
}

#[test]
fn a_kubeconfig_from_elsewhere_keeps_its_server_or_is_left_alone() {
    let mut secrets = with_kubeconfig();
    edit(&mut secrets, Purpose::Kubeconfig).metadata.annotations = None;
    assert!(issued(&secrets, "moved:443", day(1)).is_none());
    assert!(text(&issued(&secrets, "moved:443", day(200)).unwrap()).contains(ENDPOINT));
    edit(&mut secrets, Purpose::Kubeconfig).type_ = None;
    assert!(issued(&secrets, ENDPOINT, day(200)).is_none());
}

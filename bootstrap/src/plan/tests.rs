use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::secrets::{Purpose, VALUE_KEY};
use rudderpost_kubeadm::certificates::{ClusterSecrets, Keys, purposes};
use rudderpost_runtime::{Outcome, secret_value};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::observe::{Sources, TokenSecret};
use crate::token::Token;

mod edits;

fn minute(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(number)
}

fn object<K: DeserializeOwned>(value: Value) -> Arc<K> {
    Arc::new(serde_json::from_value(value).unwrap())
}

fn machine(name: &str, control_plane: bool) -> Arc<Machine> {
    let reference = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": name});
    let labels = if control_plane { json!({"cluster.x-k8s.io/control-plane": ""}) } else { json!({}) };
    let spec = json!({"clusterName": "prod", "version": "v1.34.3", "bootstrap": {"configRef": reference}, "infrastructureRef": reference});
    object(json!({"metadata": {"name": name, "labels": labels}, "spec": spec}))
}

fn lock_of(machine: &str) -> Option<Arc<ConfigMap>> {
    Some(object(
        json!({"metadata": {"name": "prod-lock"}, "data": {"lock-information": json!({"machineName": machine}).to_string()}}),
    ))
}

/// Machine `m` of a cluster that has its keys and no control-plane object.
fn snapshot(control_plane: bool, initialized: bool) -> Snapshot {
    let spec = json!({"clusterConfiguration": {"encryptionAlgorithm": "ECDSA-P256"}});
    let config: Arc<KubeadmConfig> = object(json!({"metadata": {"name": "m", "uid": "config"}, "spec": spec}));
    let cluster: Arc<Cluster> = object(json!({
        "metadata": {"name": "prod", "uid": "cluster"},
        "spec": {"controlPlaneEndpoint": {"host": "192.0.2.1", "port": 6443}},
        "status": {"initialization": {"infrastructureProvisioned": true, "controlPlaneInitialized": initialized}},
    }));
    let Keys::Generate(tasks) = ClusterSecrets::new("prod", []).plan_keys(&config.spec, &*cluster, false, minute(0))
    else {
        panic!()
    };
    let secrets = purposes(&config.spec).iter().copied().zip(tasks.iter().map(|task| task.make().unwrap().into()));
    let machine = machine("m", control_plane);
    let sources = Sources {
        cluster_secrets: ClusterSecrets::new("prod", secrets),
        user_secrets: Default::default(),
        control_plane_version: None,
        new_token: Token::generate(),
        machines: vec![machine.clone()],
        lock: None,
        is_endpoint_taken: false,
    };
    Snapshot {
        pool: None,
        config,
        machine: Some(machine),
        cluster: Some(cluster),
        data: None,
        registration: None,
        running: None,
        running_data: None,
        pending: None,
        sources: Some(sources),
        token_ttl: SignedDuration::from_mins(15),
    }
}

impl Snapshot {
    fn sources(&mut self) -> &mut Sources {
        self.sources.as_mut().unwrap()
    }

    fn machine(&mut self) -> &mut Machine {
        Arc::make_mut(self.machine.as_mut().unwrap())
    }

    fn set_spec(&mut self, spec: Value) {
        Arc::make_mut(&mut self.config).spec = serde_json::from_value(spec).unwrap();
    }
}

fn steps(plan: &Plan) -> Vec<&'static str> {
    let name = |action: &Action| match action {
        Action::Lock(lock::Step::Create(_)) => "lock",
        Action::Lock(lock::Step::TakeOver(_)) => "take over",
        Action::Generate(_) => "generate",
        Action::CreateData(_) => "data",
        Action::Adopt(_) => "adopt",
        Action::Record(_) => "record",
        Action::PutToken(_) => "token",
        Action::Delete(_) => "delete",
    };
    plan.actions.iter().map(name).collect()
}

fn data(plan: &Plan) -> Arc<Secret> {
    let Some(Action::CreateData(new)) = plan.actions.last() else { panic!("{plan:?}") };
    (**new).clone().into()
}

fn document(plan: &Plan) -> String {
    String::from_utf8(secret_value(&data(plan), VALUE_KEY).unwrap().to_vec()).unwrap()
}

fn announced(plan: &Plan) -> Option<&str> {
    plan.object.status.as_ref()?.data_secret_name.as_deref()
}

fn blocked(snapshot: &Snapshot) -> Outcome {
    let plan = plan(snapshot, minute(0));
    assert_eq!(steps(&plan), [""; 0]);
    plan.outcome
}

/// A worker whose data exists, with no token in the workload cluster.
fn rendered_worker() -> Snapshot {
    let worker = snapshot(false, true);
    let data = Some(data(&plan(&worker, minute(0))));
    Snapshot { data, sources: None, registration: Some(TokenSecret::Known(None)), ..worker }
}

fn register(snapshot: &mut Snapshot, now: Timestamp) {
    let plan = plan(snapshot, now);
    let [Action::PutToken(put)] = &plan.actions[..] else { panic!("{plan:?}") };
    snapshot.registration = Some(TokenSecret::Known(Some(put.secret().into())));
}

#[test]
fn the_lock_comes_before_the_init_data_which_is_announced_only_once_it_is_seen() {
    let mut first = snapshot(true, false);
    let planned = plan(&first, minute(0));
    assert_eq!((steps(&planned), announced(&planned)), (vec!["lock", "data"], None));
    assert!(document(&planned).contains("kubeadm init"));
    (first.data, first.sources) = (Some(data(&planned)), None);
    assert_eq!(announced(&plan(&first, minute(0))), Some("m"));
}

#[test]
fn the_lock_passes_on_only_when_its_holder_is_gone() {
    let mut second = snapshot(true, false);
    let mut holder = machine("holder", true);
    Arc::make_mut(&mut holder).metadata.deletion_timestamp = serde_json::from_value(json!(minute(0))).unwrap();
    second.sources().lock = lock_of("holder");
    second.sources().machines.push(holder);
    assert_eq!(blocked(&second).reason(), Some("WaitingForControlPlane"));
    second.sources().machines.pop();
    assert_eq!(steps(&plan(&second, minute(0))), ["take over", "data"]);
}

#[test]
fn no_second_init_after_a_restore_lost_the_lock_and_every_status() {
    for control_plane in [true, false] {
        let (mut late, mut running) = (snapshot(true, false), machine("running", control_plane));
        Arc::make_mut(&mut running).spec.bootstrap.data_secret_name = Some("running".into());
        late.sources().machines.push(running);
        assert_eq!(blocked(&late).reason(), Some("WaitingForControlPlane"));
    }
}

#[test]
fn a_config_that_cannot_be_rendered_does_not_take_the_lock() {
    let mut first = snapshot(true, false);
    for (spec, reason) in [
        (json!({"format": "ignition"}), "NotSupported"),
        (
            json!({"files": [{"path": "/a", "contentFrom": {"secret": {"name": "typo", "key": "a"}}}]}),
            "WaitingForSecret",
        ),
        (json!({"files": [{"path": "/a", "content": "{{ .typo }}", "contentFormat": "Template"}]}), "InvalidConfig"),
    ] {
        first.set_spec(spec);
        assert_eq!(blocked(&first).reason(), Some(reason));
    }
}

#[test]
fn keys_are_made_only_for_a_new_cluster_without_a_control_plane_object() {
    let without_keys = |initialized| {
        let mut snapshot = snapshot(true, initialized);
        snapshot.sources().cluster_secrets = ClusterSecrets::new("prod", []);
        snapshot
    };
    assert_eq!(steps(&plan(&without_keys(false), minute(0))), ["lock", "generate", "generate", "generate", "generate"]);
    assert_eq!(blocked(&without_keys(true)).reason(), Some("CertificateMissing"));
    let mut managed = without_keys(false);
    Arc::make_mut(managed.cluster.as_mut().unwrap()).spec.control_plane_ref = Some(Default::default());
    assert!(blocked(&managed).blocker().unwrap().message.contains(&Purpose::ClusterCa.secret_name("prod")));
}

#[test]
fn a_control_plane_joins_an_initialized_cluster_without_the_lock() {
    let planned = plan(&snapshot(true, true), minute(0));
    assert_eq!(steps(&planned), ["data"]);
    assert!(document(&planned).contains("kubeadm join") && document(&planned).contains("PRIVATE KEY"));
}

#[test]
fn a_workers_data_is_announced_once_its_token_works() {
    let mut worker = rendered_worker();
    assert_eq!(announced(&plan(&worker, minute(0))), None);
    register(&mut worker, minute(0));
    let planned = plan(&worker, minute(0));
    assert_eq!((steps(&planned), announced(&planned)), (vec![], Some("m")));
}

#[test]
fn a_token_is_refreshed_and_one_that_vanished_is_put_back_as_it_was() {
    let mut worker = rendered_worker();
    worker.machine().spec.bootstrap.data_secret_name = Some("m".into());
    register(&mut worker, minute(0));
    assert_eq!(steps(&plan(&worker, minute(4))), [""; 0]);
    register(&mut worker, minute(5));
    assert_eq!(steps(&plan(&worker, minute(9))), [""; 0]);
    assert!(plan(&worker, minute(5)).wake_at.is_some_and(|next| next < minute(6)));

    worker.registration = Some(TokenSecret::Known(None));
    register(&mut worker, minute(600));
    let Some(TokenSecret::Known(Some(registered))) = &worker.registration else { panic!() };
    assert_eq!(Token::of_data(worker.data.as_ref().unwrap()).unwrap().expiry(registered), Some(minute(615)));
}

#[test]
fn a_pools_token_is_kept_alive_while_servers_join_and_is_replaced_otherwise() {
    let mut pool = rendered_worker();
    pool.sources = snapshot(false, true).sources;
    Arc::make_mut(&mut pool.config).status.get_or_insert_default().data_secret_name = Some("m".into());
    register(&mut pool, minute(0));
    let mut at = |nodes: usize, minutes| {
        let mut own = rudderpost_api::core::MachinePool::default();
        own.status.get_or_insert_default().node_refs = vec![Default::default(); nodes];
        pool.pool = Some(own.into());
        steps(&plan(&pool, minute(minutes)))
    };
    assert_eq!([at(1, 7), at(1, 8)], [vec![], vec!["token", "record"]]);
    assert_eq!([at(0, 8), at(0, 16)], [vec!["token"], vec!["token", "record"]]);
}

#[test]
fn an_unreachable_cluster_is_not_a_missing_token() {
    let worker = Snapshot { registration: Some(TokenSecret::Unknown { cause: "refused".into() }), ..rendered_worker() };
    assert_eq!(blocked(&worker).reason(), Some("WaitingForWorkloadCluster"));
}

#[test]
fn announced_data_is_never_rendered_again() {
    let mut restored = snapshot(true, false);
    restored.machine().spec.bootstrap.data_secret_name = Some("m".into());
    assert_eq!(blocked(&restored).reason(), Some("DataSecretLost"));
    restored.machine().spec.provider_id = serde_json::from_value(json!("ssh://a/b")).unwrap();
    assert_eq!((blocked(&restored), announced(&plan(&restored, minute(0)))), (Outcome::Done, Some("m")));
}

#[test]
fn another_secret_of_the_same_name_is_never_announced() {
    let mut worker = rendered_worker();
    Arc::make_mut(&mut worker.config).metadata.uid = Some("recreated".into());
    assert_eq!(blocked(&worker).reason(), Some("WaitingForOldSecret"));
    Arc::make_mut(worker.data.as_mut().unwrap()).metadata.owner_references = None;
    assert_eq!(blocked(&worker).reason(), Some("SecretNameTaken"));
    worker.machine().spec.bootstrap.data_secret_name = Some("m".into());
    assert_eq!(steps(&plan(&worker, minute(0))), ["adopt", "token"]);
}

use std::sync::Arc;

use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use rudderpost_api::Conditioned;
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::condition::AVAILABLE;
use rudderpost_api::contract::{Contract, ProviderObject};
use rudderpost_api::controlplane::{
    COMPONENTS_HEALTHY, ETCD_CLUSTER_HEALTHY, ETCD_MEMBER_ANNOTATION, PRE_TERMINATE_HOOK,
};
use rudderpost_api::secrets::Purpose;
use rudderpost_etcd::{MemberId, MemberStatus, Survey};
use rudderpost_kubeadm::certificates::{ClusterSecrets, purposes};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::installed::KubeadmObjects;
use crate::snapshot::{EtcdReading, ObservedMachine};

mod external_etcd;
mod restore;

const GROUP: &str = "infrastructure.cluster.x-k8s.io";

fn minute(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(number)
}

fn parse<K: DeserializeOwned>(value: Value) -> K {
    serde_json::from_value(value).unwrap()
}

fn provider(kind: &str, object: DynamicObject) -> Option<ProviderObject> {
    Some(ProviderObject::new(
        ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", kind)),
        Contract::V1Beta2,
        object,
    ))
}

/// A new control plane whose infrastructure is there.
fn new() -> Snapshot {
    let control_plane = json!({"metadata": {"name": "cp", "uid": "cp"}, "spec": {
        "version": "1.34.3",
        "machineTemplate": {"spec": {"infrastructureRef": {"apiGroup": GROUP, "kind": "TestMachineTemplate", "name": "large"}}},
        "kubeadmConfigSpec": {"clusterConfiguration": {"encryptionAlgorithm": "ECDSA-P256"}},
    }});
    let cluster: Cluster = parse(json!({
        "metadata": {"name": "prod", "uid": "prod"},
        "spec": {"controlPlaneEndpoint": {"host": "192.0.2.1", "port": 6443}},
        "status": {
            "initialization": {"infrastructureProvisioned": true},
            "failureDomains": [{"name": "a", "controlPlane": false}, {"name": "b", "controlPlane": true}],
        },
    }));
    let mut template: DynamicObject = parse(json!({"metadata": {"name": "large"}}));
    metadata::set_owner(&mut template.metadata, &cluster);
    Snapshot {
        control_plane: Arc::new(parse(control_plane)),
        cluster: Some(cluster.into()),
        secrets: ClusterSecrets::new("prod", []),
        template: provider("TestMachineTemplate", template),
        ..Default::default()
    }
}

/// Performs what the planner creates, until it creates no more.
fn provisioning() -> Snapshot {
    let (mut snapshot, mut secrets) = (new(), Vec::new());
    metadata::set_annotation(&mut snapshot.edit().metadata, NEXT_MACHINE_ANNOTATION, "cp-xxxxx");
    for _ in 0..3 {
        for action in plan(&snapshot, minute(0)).actions {
            match action {
                Action::WriteSecret(task) => secrets.push(Arc::new(task.make().unwrap())),
                Action::CreateMachine(machine) => {
                    let mut machine = *machine;
                    machine.metadata.uid = Some("machine".into());
                    let machine = machine.into();
                    snapshot.machines.push(ObservedMachine {
                        machine,
                        config: None,
                        infrastructure: None,
                        is_staged: false,
                    });
                }
                Action::Create(new) if new.resource.kind == "KubeadmConfig" => {
                    snapshot.machines[0].config = Some(Arc::new(parse::<KubeadmConfig>(json!(new.object))));
                }
                Action::Create(new) => snapshot.machines[0].infrastructure = provider("TestMachine", new.object),
                _ => {}
            }
        }
        let all = purposes(&snapshot.config_spec()).iter().copied().chain([Purpose::Kubeconfig]);
        snapshot.secrets = ClusterSecrets::new("prod", all.zip(secrets.clone()));
    }
    snapshot
}

/// The Node is NotReady, as it is until there is a CNI.
fn workload(scheduler: Value) -> WorkloadState {
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let statuses = [
        ("kube-apiserver", &ready),
        ("kube-controller-manager", &ready),
        ("etcd", &ready),
        ("kube-scheduler", &scheduler),
    ];
    let pods = statuses
        .map(|(name, status)| Arc::new(parse(json!({"metadata": {"name": format!("{name}-n1")}, "status": status}))));
    let node = json!({"metadata": {"name": "n1"}, "status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    WorkloadState::Running { nodes: vec![Arc::new(parse(node))], pods: pods.into() }
}

fn running() -> Snapshot {
    let mut snapshot = provisioning();
    snapshot.machine().status = parse(json!({"nodeRef": {"name": "n1"}}));
    metadata::set_annotation(&mut snapshot.machine().metadata, ETCD_MEMBER_ANNOTATION, "1");
    snapshot.workload = workload(json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    let id = MemberId(1);
    let survey = Survey {
        members: vec![rudderpost_etcd::Member { id, name: "n1".into(), hosts: Vec::new(), is_learner: false }],
        leader: Some(id),
        alarms: Vec::new(),
        answers: [("cp-xxxxx".into(), Ok(MemberStatus { id, revision: 1, has_quorum: true }))].into(),
    };
    snapshot.reading = Some(EtcdReading { at: minute(9), is_fresh: true, survey: Ok(survey.into()) });
    snapshot.installed = Some(KubeadmObjects::default());
    let planned = plan(&snapshot, minute(0));
    snapshot.machine().status.as_mut().unwrap().conditions =
        parse(patches(&planned)[0]["status"]["conditions"].clone());
    snapshot.control_plane = planned.object.into();
    snapshot
}

impl Snapshot {
    fn edit(&mut self) -> &mut KubeadmControlPlane {
        Arc::make_mut(&mut self.control_plane)
    }

    fn machine(&mut self) -> &mut Machine {
        Arc::make_mut(&mut self.machines[0].machine)
    }

    fn plan(&self) -> Plan {
        plan(self, minute(1))
    }
}

fn patches(plan: &Plan) -> Vec<&Value> {
    plan.actions
        .iter()
        .filter_map(|action| if let Action::Change(change) = action { Some(change.patch()) } else { None })
        .collect()
}

fn deletions(plan: &Plan) -> Vec<String> {
    plan.actions
        .iter()
        .filter_map(|action| if let Action::Delete(target) = action { Some(target.to_string()) } else { None })
        .collect()
}

fn only_changes(plan: &Plan) -> bool {
    plan.actions.iter().all(|action| matches!(action, Action::Change(_)))
}

fn message(plan: &Plan) -> &str {
    &plan.outcome.blocker().unwrap().message
}

#[test]
fn makes_one_machine_with_its_provider_objects_however_many_are_asked_for() {
    let mut snapshot = provisioning();
    snapshot.edit().spec.replicas = Some(3);
    let [ObservedMachine { machine, config: Some(config), infrastructure: Some(_), .. }] = &snapshot.machines[..]
    else {
        panic!()
    };
    assert_eq!((machine.name(), machine.spec.failure_domain.as_deref()), ("cp-xxxxx", Some("b")));
    assert_eq!(json!(machine.spec.version), "v1.34.3");
    assert!(
        machine.is_control_plane()
            && machine.annotation(PRE_TERMINATE_HOOK).is_some()
            && config.is_controlled_by(&**machine)
    );
    let planned = snapshot.plan();
    assert!(only_changes(&planned));
    assert_eq!(planned.outcome.reason(), Some("WaitingForKubeadmInit"));
    assert!(planned.is_true("ScalingUp"));
}

#[test]
fn a_running_control_plane_is_available_without_a_cni_and_needs_no_write() {
    let snapshot = running();
    let planned = snapshot.plan();
    assert!(planned.is_true(AVAILABLE) && planned.object.is_initialized(), "{planned:?}");
    assert!(planned.actions.is_empty() && planned.outcome.blocker().is_none(), "{planned:?}");
    assert_eq!(planned.object, *snapshot.control_plane);
    assert_eq!(planned.object.status.unwrap().version.unwrap(), "v1.34.3");
}

#[test]
fn any_one_record_of_initialization_rules_out_a_second_init_and_new_keys() {
    let worker = json!({"metadata": {}, "spec": {
        "clusterName": "prod",
        "infrastructureRef": {"apiGroup": GROUP, "kind": "TestMachine", "name": "w"},
        "bootstrap": {"dataSecretName": "w", "configRef": {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": "w"}},
    }});
    let records: [&dyn Fn(&mut Snapshot); 4] = [
        &|s| s.edit().metadata = running().control_plane.metadata.clone(),
        &|s| s.edit().status = running().control_plane.status.clone(),
        &|s| s.workers.push(Arc::new(parse(worker.clone()))),
        &|s| {
            let done = json!({"initialization": {"infrastructureProvisioned": true, "controlPlaneInitialized": true}});
            Arc::make_mut(s.cluster.as_mut().unwrap()).status = parse(done);
        },
    ];
    for record in records {
        let without_machines = Snapshot { machines: Vec::new(), ..provisioning() };
        for (mut snapshot, reason) in [(without_machines, "ControlPlaneLost"), (new(), "CertificateMissing")] {
            record(&mut snapshot);
            let planned = snapshot.plan();
            assert_eq!((planned.actions.len(), planned.outcome.reason()), (0, Some(reason)));
        }
    }
}

#[test]
fn no_new_keys_while_there_is_a_machine() {
    let planned = Snapshot { secrets: ClusterSecrets::new("prod", []), ..provisioning() }.plan();
    assert!(only_changes(&planned) && message(&planned).contains("prod-ca"));
}

#[test]
fn says_why_a_machine_is_outdated() {
    type Edit = fn(&mut KubeadmControlPlane);
    let edits: [(Edit, &str); 4] = [
        (|cp| cp.spec.version = "1.35.0".parse().unwrap(), "spec.version is v1.35.0"),
        (|cp| cp.spec.machine_template.spec.infrastructure_ref.name = "small".into(), "was created from large"),
        (|cp| cp.spec.kubeadm_config_spec.as_mut().unwrap().verbosity = Some(5), "kubeadmConfigSpec.verbosity"),
        (|cp| cp.spec.rollout = parse(json!({"after": minute(1)})), "rollout.after has passed"),
    ];
    for (edit, words) in edits {
        let mut snapshot = running();
        edit(snapshot.edit());
        let planned = snapshot.plan();
        assert!(planned.is_true("RollingOut") && patches(&planned)[0].to_string().contains(words), "{planned:?}");
    }
}

#[test]
fn a_version_that_cannot_work_begins_no_update_and_no_machine() {
    let upgrading = |obstacles: Value| {
        let mut snapshot = running();
        snapshot.template.as_mut().unwrap().object.data["spec"] = json!({"updatePolicy": {"inPlace": true}});
        let status = json!({"operations": ["Update"], "versionObstacles": obstacles});
        snapshot.machines[0].infrastructure.as_mut().unwrap().object.data["status"] = status;
        let spec = &mut snapshot.edit().spec;
        spec.version = "1.35.0".parse().unwrap();
        snapshot.cluster = Some(Arc::new(Cluster {
            status: parse(
                json!({"initialization": {"infrastructureProvisioned": true, "controlPlaneInitialized": true}}),
            ),
            ..(**snapshot.cluster.as_ref().unwrap()).clone()
        }));
        let planned = snapshot.plan();
        (planned.outcome.reason() == Some("IncompatibleVersion") && only_changes(&planned))
            .then(|| message(&planned).to_owned())
    };
    let obstacle = |versions| json!([{"versions": versions, "message": "It has cgroup v1"}]);
    assert!(upgrading(obstacle(">=1.35")).unwrap().contains("It has cgroup v1"));
    assert_eq!([obstacle(">=1.36"), obstacle(">=1.34")].map(upgrading), [None, None]);

    let mut first = new();
    let settings = first.edit().spec.kubeadm_config_spec.as_mut().unwrap().cluster_configuration.as_mut().unwrap();
    settings.feature_gates.insert("EtcdLearnerMode".into(), true);
    first.secrets = provisioning().secrets;
    let planned = first.plan();
    assert!(only_changes(&planned) && message(&planned).contains("EtcdLearnerMode"), "{planned:?}");
}

#[test]
fn an_alarm_is_reported_and_keeps_new_machines_out() {
    let mut snapshot = running();
    let survey = snapshot.reading.as_mut().unwrap().survey.as_mut().unwrap();
    Arc::make_mut(survey).alarms.push((MemberId(1), "NOSPACE"));
    snapshot.edit().spec.replicas = Some(3);
    let planned = snapshot.plan();
    assert!(planned.condition(ETCD_CLUSTER_HEALTHY).unwrap().message.contains("NOSPACE"), "{planned:?}");
    assert!(only_changes(&planned) && message(&planned).contains("etcdctl alarm disarm"), "{planned:?}");
}

#[test]
fn labels_and_timeouts_reach_the_machine_in_place() {
    let mut snapshot = running();
    snapshot.edit().spec.machine_template.metadata = parse(json!({"labels": {"tier": "gold"}}));
    snapshot.edit().spec.machine_template.spec.deletion = parse(json!({"nodeDrainTimeoutSeconds": 5}));
    let planned = snapshot.plan();
    assert_eq!(patches(&planned).iter().filter(|patch| patch["metadata"]["labels"]["tier"] == "gold").count(), 3);
    assert_eq!(patches(&planned)[2]["spec"], json!({"deletion": {"nodeDrainTimeoutSeconds": 5}}));
    assert_eq!(planned.outcome.blocker(), None);
}

#[test]
fn a_crashing_component_is_named() {
    let crashing = json!({"containerStatuses": [{"name": "c", "image": "", "imageID": "", "ready": false, "restartCount": 9,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]});
    let planned = Snapshot { workload: workload(crashing), ..running() }.plan();
    assert!(planned.is_false(COMPONENTS_HEALTHY) && planned.is_false(AVAILABLE));
    assert!(planned.condition(AVAILABLE).unwrap().message.contains("kube-scheduler-n1 is in CrashLoopBackOff"));
}

#[test]
fn health_stands_for_five_minutes_without_a_connection_and_is_then_unknown() {
    let snapshot =
        Snapshot { workload: WorkloadState::Unreachable { since: minute(0), cause: "refused".into() }, ..running() };
    let early = snapshot.plan();
    assert!(early.is_true(COMPONENTS_HEALTHY) && early.wake_at.unwrap() <= minute(5));
    let late = plan(&snapshot, minute(5));
    assert_eq!(late.condition(COMPONENTS_HEALTHY).unwrap().reason, "HealthUnknown");
    assert!(only_changes(&late));
}

#[test]
fn a_deleted_machine_is_held_only_once_it_has_a_clusters_data() {
    let release = json!({"metadata": {"annotations": {PRE_TERMINATE_HOOK: null}}});
    let mut early = Snapshot { workload: running().workload, ..provisioning() };
    early.machine().metadata.deletion_timestamp = parse(json!(minute(0)));
    let planned = early.plan();
    assert!(patches(&planned) == [&release] && only_changes(&planned) && !planned.object.is_initialized());

    let mut late = running();
    late.machine().metadata.deletion_timestamp = parse(json!(minute(0)));
    assert!(!patches(&late.plan()).contains(&&release));
    assert!(only_changes(&late.plan()), "{:?}", late.plan());
}

#[test]
fn adopts_an_ownerless_machine_and_keeps_off_anothers() {
    let mut snapshot = running();
    snapshot.machine().metadata.owner_references.as_mut().unwrap()[0].name = "other".into();
    assert_eq!((snapshot.plan().actions.len(), snapshot.plan().outcome.reason()), (0, Some("ForeignMachine")));
    snapshot.machine().metadata.owner_references = None;
    assert_eq!(patches(&snapshot.plan())[0]["metadata"]["ownerReferences"][0]["name"], "cp");
}

#[test]
fn deletion_takes_workers_then_machines_then_secrets() {
    let mut snapshot = running();
    snapshot.edit().metadata.deletion_timestamp = parse(json!(minute(0)));
    snapshot.workers.push(Arc::default());
    assert_eq!(
        (snapshot.plan().actions.len(), snapshot.plan().outcome.reason()),
        (0, Some("WaitingForWorkersDeletion"))
    );

    snapshot.workers.clear();
    let planned = snapshot.plan();
    assert_eq!(patches(&planned), [&json!({"metadata": {"annotations": {PRE_TERMINATE_HOOK: null}}})]);
    assert_eq!((deletions(&planned), planned.release), (vec!["Machine cp-xxxxx".into()], false));

    snapshot.machines.clear();
    assert_eq!((deletions(&snapshot.plan()).len(), snapshot.plan().release), (5, true));
}

#[test]
fn the_first_machines_name_is_recorded_before_it_is_created_and_dropped_after() {
    let mut snapshot = provisioning();
    assert_eq!(snapshot.plan().object.annotation(NEXT_MACHINE_ANNOTATION), None);
    snapshot.machines.clear();
    snapshot.edit().metadata.annotations = None;
    let created = |plan: &Plan| {
        let name =
            |action: &Action| if let Action::CreateMachine(new) = action { new.metadata.name.clone() } else { None };
        plan.actions.iter().find_map(name).unwrap()
    };
    let first = snapshot.plan();
    snapshot.edit().metadata = first.object.metadata.clone();
    snapshot.edit().metadata.resource_version = Some("later".into());
    assert_eq!(created(&snapshot.plan()), created(&first));
}

#[test]
fn a_worker_with_the_users_own_data_is_no_record_of_initialization() {
    let config = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": "w"});
    for name in ["", "own"] {
        let mut worker = Machine::default();
        worker.spec.bootstrap = parse(json!({"dataSecretName": name, "configRef": config}));
        assert!(!Snapshot { workers: vec![worker.into()], ..new() }.was_initialized(), "{name:?}");
    }
}

#[test]
fn with_external_etcd_a_deleted_machine_is_let_go_unless_it_is_the_last_that_serves() {
    let mut snapshot = running();
    let external = json!({"clusterConfiguration": {"etcd": {"external": {"endpoints": ["https://192.0.2.9:2379"],
        "caFile": "/ca", "certFile": "/crt", "keyFile": "/key"}}}});
    (snapshot.edit().spec.kubeadm_config_spec, snapshot.edit().spec.replicas) = (parse(external), Some(2));
    snapshot.reading.as_mut().unwrap().survey = Ok(Default::default());
    let mut dead = snapshot.machines[0].clone();
    let machine = Arc::make_mut(&mut dead.machine);
    (machine.metadata.name, machine.metadata.deletion_timestamp) = (Some("dead".into()), parse(json!(minute(0))));
    machine.status = parse(json!({"nodeRef": {"name": "n2"}, "conditions": [{"type": "Deleting", "status": "True",
        "reason": "WaitingForPreTerminateHook", "message": "", "lastTransitionTime": minute(0)}]}));
    snapshot.machines.push(dead);
    let is_released = |is_other_healthy| {
        let (mut planned, mut roster) = (Plan::new(&*snapshot.control_plane), Roster::new(&snapshot, minute(1)));
        roster.machines[0].are_pods_healthy = is_other_healthy;
        roster.machines[1].are_pods_healthy = !is_other_healthy;
        let _ = departure::advance_deletions(&mut planned, &snapshot, &roster);
        patches(&planned) == [&json!({"metadata": {"annotations": {PRE_TERMINATE_HOOK: null}}})]
    };
    assert_eq!((is_released(true), is_released(false)), (true, false));
}

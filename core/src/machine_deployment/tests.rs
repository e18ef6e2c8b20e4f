use rudderpost_api::condition::AVAILABLE;
use rudderpost_api::{Conditioned, MetaExt, annotations};
use serde_json::{Value, json};

use super::pace::Pace;
use super::plan::plan;
use super::*;
use crate::creation::Providers;
use crate::fixtures::*;

fn deployment(patch: Value) -> Arc<MachineDeployment> {
    let spec = json!({"clusterName": "c", "replicas": 2, "template": {"spec": machine_spec("t", "Template")}});
    object("d", json!({"spec": spec}), patch)
}

fn template(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn upgrade() -> Value {
    template(json!({"version": "v1.34.3"}))
}

fn pace(surge: Value, unavailable: Value) -> Value {
    json!({"spec": {"rollout": {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}}})
}

fn serving() -> Value {
    let linked = json!({"spec": {"providerID": "test://1"}, "status": {"nodeRef": {"name": "n"}}});
    merged(linked, reporting(&[(AVAILABLE, "True", 0)]))
}

fn unready() -> Value {
    merged(serving(), reporting(&[(AVAILABLE, "False", 0)]))
}

impl Snapshot {
    /// The plain deployment with its set and the Machines `a` and `b`, after the user has changed it by `patch`.
    fn edited(patch: Value) -> Self {
        let made = |kind| Some(provider(kind, "t", json!({})));
        let templates = Providers { infrastructure: made("ServerTemplate"), config: made("ConfigTemplate") };
        let (sources, cluster) = (Sources { templates, ..Default::default() }, Some(cluster(json!({}))));
        let (sets, machines, providers, staged) = Default::default();
        let mut first = Self {
            deployment: deployment(json!({})),
            cluster,
            sets,
            machines,
            sources,
            providers,
            staged,
            oversight: None,
            outage: None,
            guard: Default::default(),
        };
        first.pass();
        first.add(0, "a", serving());
        first.add(0, "b", serving());
        Self { deployment: deployment(patch), ..first }
    }

    fn add(&mut self, set: usize, name: &str, patch: Value) {
        self.machines.retain(|machine| machine.name() != name);
        self.machines.push(machine(name, merged(controlled_by("MachineSet", self.sets[set].name()), patch)));
    }

    /// Carries a plan out, and returns the sizes of the sets and the Machines that it deletes.
    fn pass(&mut self) -> (Vec<i32>, Vec<String>) {
        let mut deleted = Vec::new();
        for action in plan(self, now()).actions {
            match action {
                Action::Create(set) => self.sets.push(object(set.name(), json!(set), json!({}))),
                Action::Update(change) => {
                    let set = self.sets.iter_mut().find(|set| set.name() == change.target().name()).unwrap();
                    *set = object(set.name(), json!(set), change.patch().clone());
                }
                Action::Grant(_) | Action::Stage(_) => panic!("nothing here asks for an operation"),
                Action::Delete(target) if target.kind() == "Machine" => deleted.push(target.name().to_owned()),
                Action::Delete(target) => self.sets.retain(|set| set.name() != target.name()),
            }
        }
        self.machines.retain(|machine| !deleted.iter().any(|name| name == machine.name()));
        (self.sets.iter().map(|set| set.spec.replicas.unwrap()).collect(), deleted)
    }

    /// Likewise, until nothing changes any more.
    #[track_caller]
    fn settles_at(&mut self, sizes: &[i32], deleted: &[&str]) {
        let passes: Vec<_> = (0..5).map(|_| self.pass()).collect();
        assert!(plan(self, now()).actions.is_empty());
        let all: Vec<&str> = passes.iter().flat_map(|(_, deleted)| deleted).map(String::as_str).collect();
        assert_eq!((&passes[4].0[..], &all[..]), (sizes, deleted));
    }

    fn says(&self) -> String {
        plan(self, now()).outcome.blocker().map(|it| format!("{}: {}", it.reason, it.message)).unwrap_or_default()
    }
}

#[test]
fn applying_the_same_manifest_again_changes_nothing() {
    for respelled in
        [json!({}), template(json!({"version": "v1.33.4"})), json!({"spec": {"replicas": null, "selector": {}}})]
    {
        let plan = plan(&Snapshot::edited(respelled), now());
        assert_eq!((plan.actions, plan.object.spec.replicas), (vec![], Some(2)));
    }
}

#[test]
fn a_size_that_is_left_out_during_a_rollout_does_not_take_in_the_surge() {
    let mut snapshot = Snapshot::edited(upgrade());
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.deployment = deployment(merged(upgrade(), json!({"spec": {"replicas": null}})));
    assert_eq!(plan(&snapshot, now()).object.spec.replicas, Some(2));
}

#[test]
fn size_and_timeouts_reach_the_set_in_place() {
    let mut snapshot =
        Snapshot::edited(merged(json!({"spec": {"replicas": 5}}), template(json!({"minReadySeconds": 7}))));
    snapshot.settles_at(&[5], &[]);
    assert_eq!(snapshot.sets[0].spec.template.spec.min_ready_seconds, Some(7));
}

#[test]
fn percentages_round_towards_safety_and_never_to_a_standstill() {
    let of = |surge, unavailable| {
        let pace = Pace::of(&deployment(pace(surge, unavailable)), 10);
        (pace.surge, pace.unavailable)
    };
    assert_eq!(of(Value::Null, Value::Null), (1, 0));
    assert_eq!(of(json!("25%"), json!("25%")), (3, 2));
    assert_eq!(of(json!("0%"), json!("9%")), (0, 1));
    assert_eq!(of(json!(0), json!(99)), (0, 10));
}

#[test]
fn by_default_an_outdated_machine_goes_only_once_its_successor_is_available() {
    let mut snapshot = Snapshot::edited(upgrade());
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.add(1, "c", unready());
    snapshot.settles_at(&[2, 1], &[]);
    assert!(
        snapshot.says().contains(
            "Machines a, b (version is v1.33.4, but the MachineDeployment's is v1.34.3). Waiting for Machine c"
        )
    );
    snapshot.add(1, "c", serving());
    snapshot.settles_at(&[1, 2], &["a"]);
    snapshot.add(1, "d", serving());
    snapshot.settles_at(&[2], &["b"]);
    assert_eq!((revision(&*snapshot.sets[0]), snapshot.says()), (2, String::new()));
}

#[test]
fn without_a_spare_host_it_names_the_setting_and_that_setting_gets_it_going() {
    let mut snapshot = Snapshot::edited(upgrade());
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.add(1, "c", reporting(&[("CapacityAvailable", "False", 0)]));
    assert!(
        snapshot.says().starts_with("NoSpareCapacity") && snapshot.says().contains("maxSurge: 0 and maxUnavailable: 1")
    );
    snapshot.deployment = deployment(merged(upgrade(), pace(json!(0), json!(1))));
    snapshot.settles_at(&[1, 1], &["a"]);
}

#[test]
fn a_pool_that_is_unavailable_as_a_whole_is_not_given_up_as_a_whole() {
    let mut snapshot = Snapshot::edited(merged(upgrade(), pace(json!(0), json!(1))));
    ["a", "b"].into_iter().for_each(|name| snapshot.add(0, name, unready()));
    snapshot.settles_at(&[1, 1], &["a"]);
    // One that never had a server is no loss.
    snapshot.add(0, "b", json!({}));
    snapshot.settles_at(&[2], &["b"]);
}

#[test]
fn nothing_is_taken_down_while_no_replacement_could_come_or_the_cluster_is_unreachable() {
    let eager = || Snapshot::edited(merged(upgrade(), pace(json!(0), json!(1))));
    let mut ahead = eager();
    ahead.sources.control_plane =
        Some(provider("Plane", "c", json!({"spec": {"version": "v1.33.4"}, "status": {"version": "v1.33.4"}})));
    ahead.settles_at(&[2, 0], &[]);
    assert!(ahead.says().contains("Upgrade the control plane first"));
    let mut blind = Snapshot { outage: Some("it is dark".into()), ..eager() };
    blind.settles_at(&[2, 0], &[]);
    assert!(blind.says().contains("No Machine is deleted while it is dark"));
}

#[test]
fn a_revert_takes_up_the_earlier_set_and_drops_the_machine_that_never_came_up() {
    let mut snapshot = Snapshot::edited(upgrade());
    let first = snapshot.sets[0].name().to_owned();
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.add(1, "c", unready());
    snapshot.deployment = deployment(json!({}));
    snapshot.settles_at(&[2], &["c"]);
    let set = &*snapshot.sets[0];
    assert_eq!((set.name(), revision(set), set.annotation(annotations::REVISION_HISTORY)), (&*first, 3, Some("1")));
    assert_eq!(set.annotation(annotations::DISABLE_MACHINE_CREATE), None);
}

#[test]
fn on_delete_replaces_only_what_the_user_deletes_and_only_once_it_is_gone() {
    let on_delete = merged(upgrade(), json!({"spec": {"rollout": {"strategy": {"type": "OnDelete"}}}}));
    let mut snapshot = Snapshot::edited(on_delete.clone());
    snapshot.settles_at(&[2, 0], &[]);
    snapshot.add(0, "a", going());
    snapshot.settles_at(&[1, 0], &[]);
    snapshot.machines.pop();
    snapshot.settles_at(&[1, 1], &[]);
    snapshot.add(1, "c", serving());
    snapshot.deployment = deployment(merged(on_delete, json!({"spec": {"replicas": 1}})));
    snapshot.settles_at(&[1], &["b"]);
}

#[test]
fn a_new_machine_that_is_chosen_for_a_scale_down_goes_instead_of_an_outdated_one() {
    let mut snapshot = Snapshot::edited(upgrade());
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.add(1, "c", merged(serving(), annotated(annotations::DELETE_MACHINE, "")));
    snapshot.deployment = deployment(merged(upgrade(), json!({"spec": {"replicas": 1}})));
    assert_eq!(snapshot.pass(), (vec![2, 0], vec!["a".into()]));
}

#[test]
fn rollout_after_takes_effect_at_its_time_and_once() {
    let after = |second| Snapshot::edited(json!({"spec": {"rollout": {"after": at(second)}}}));
    assert_eq!(plan(&after(1001), now()).wake_at, Some(at(1001)));
    after(1001).settles_at(&[2], &[]);
    // The new set's creation time is second 0, as from an API server whose clock is behind.
    after(1000).settles_at(&[2, 1], &[]);
}

#[test]
fn its_own_pause_holds_back_a_rollout_but_not_scaling() {
    let held = |replicas: i32| merged(json!({"spec": {"paused": true, "replicas": replicas}}), upgrade());
    Snapshot::edited(held(3)).settles_at(&[3], &[]);

    let mut snapshot = Snapshot::edited(upgrade());
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.add(1, "c", serving());
    snapshot.deployment = deployment(held(2));
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.deployment = deployment(held(1));
    snapshot.settles_at(&[1, 1], &["a"]);
}

#[test]
fn is_available_within_max_unavailable() {
    let available = |most| {
        let snapshot = Snapshot { machines: vec![], ..Snapshot::edited(pace(json!(1), most)) };
        plan(&snapshot, now()).is_true(AVAILABLE)
    };
    assert_eq!([json!(1), json!("99%"), json!(2), json!("100%")].map(available), [false, false, true, true]);
}

#[test]
fn a_selector_that_misses_the_template_stalls_it() {
    let test = json!({"key": "pool", "operator": "Exists"});
    let plan = plan(&Snapshot::edited(json!({"spec": {"selector": {"matchExpressions": [test]}}})), now());
    assert_eq!((plan.outcome.reason(), plan.actions.len()), (Some("InvalidSelector"), 0));
}

#[test]
fn an_outdated_machine_that_is_chosen_goes_even_while_another_is_down() {
    let mut snapshot = Snapshot::edited(upgrade());
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.add(0, "a", merged(serving(), annotated(annotations::DELETE_MACHINE, "")));
    snapshot.add(0, "b", unready());
    snapshot.deployment = deployment(merged(upgrade(), json!({"spec": {"replicas": 1}})));
    snapshot.settles_at(&[1, 1], &["a"]);
}

#[test]
fn taking_rollout_after_back_returns_to_the_fuller_set() {
    let mut snapshot = Snapshot::edited(json!({"spec": {"rollout": {"after": now()}}}));
    snapshot.settles_at(&[2, 1], &[]);
    snapshot.add(1, "c", json!({}));
    snapshot.deployment = deployment(json!({}));
    snapshot.settles_at(&[2], &["c"]);
}

#[test]
fn a_time_limit_reaches_the_sets_of_a_deployment_that_is_being_deleted() {
    let mut snapshot = Snapshot::edited(merged(going(), template(json!({"deletion": {"nodeDrainTimeoutSeconds": 5}}))));
    snapshot.sets[0] = object(snapshot.sets[0].name(), json!(snapshot.sets[0]), going());
    snapshot.pass();
    assert_eq!(snapshot.sets[0].spec.template.spec.deletion, snapshot.deployment.spec.template.spec.deletion);
}

#[test]
fn one_server_or_one_flag_that_cannot_take_the_version_keeps_every_machine_from_its_drain() {
    let upgrading = |obstacle: &str, flag: &str| {
        let mut snapshot = Snapshot::edited(json!({}));
        let kubeadm = |kind, name| json!({"bootstrap": {"configRef": {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": kind, "name": name}}});
        let join =
            json!({"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": [{"name": flag, "value": "x"}]}}});
        let before = template(kubeadm("KubeadmConfigTemplate", "t"));
        snapshot.sets[0] = object(snapshot.sets[0].name(), json!(snapshot.sets[0]), before.clone());
        snapshot.deployment = deployment(merged(before, template(json!({"version": "v1.35.0"}))));
        let mut config = provider("KubeadmConfigTemplate", "t", template(join.clone()));
        config.resource.group = "bootstrap.cluster.x-k8s.io".into();
        let server = provider("ServerTemplate", "t", json!({"spec": {"updatePolicy": {"inPlace": true}}}));
        snapshot.sources.templates = Providers { infrastructure: Some(server), config: Some(config) };
        for (name, versions) in [("a", ">=1.99"), ("b", obstacle)] {
            let healthy = merged(serving(), reporting(&[(AVAILABLE, "True", 0), ("NodeReady", "True", 0)]));
            snapshot.add(0, name, merged(healthy, json!({"spec": kubeadm("KubeadmConfig", name)})));
            let obstacles = json!([{"versions": versions, "message": "It has cgroup v1"}]);
            let status = json!({"status": {"operations": ["Update"], "versionObstacles": obstacles}});
            let (server, config) =
                (provider("Server", name, status), provider("KubeadmConfig", name, json!({"spec": join})));
            snapshot.providers.insert(name.into(), Providers { infrastructure: Some(server), config: Some(config) });
        }
        let grants =
            |snapshot: &Snapshot| plan(snapshot, now()).actions.iter().any(|it| matches!(it, Action::Grant(_)));
        for _ in 0..3 {
            if !grants(&snapshot) {
                assert_eq!(snapshot.pass().1, [""; 0]);
            }
        }
        if grants(&snapshot) { "begins".into() } else { snapshot.says() }
    };
    assert_eq!(upgrading(">=1.36", "v"), "begins");
    for (says, cause) in [
        (upgrading(">=1.35", "v"), "Machine b cannot be upgraded to v1.35.0, so no Machine is. It has cgroup v1"),
        (upgrading(">=1.36", "pod-infra-container-image"), "which Kubernetes 1.35 removed"),
    ] {
        assert!(says.starts_with("IncompatibleVersion") && says.contains(cause), "{says}");
    }
}

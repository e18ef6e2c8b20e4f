//! The management cluster moves, or is lost, and the cluster that it manages notices nothing.

use std::collections::BTreeMap;
use std::path::Path;

use rudderpost_tests::{PATIENCE, Run, Server, artifacts, eventually, repository, rudderpost_path, within};
use serde_json::{Value, json};

use crate::checks;
use crate::members::CONTROL_PLANE;
use crate::world::{NEXT, World, assert_says};

const MANAGER: &str = "--namespace rudderpost-system get pods";

impl World {
    pub fn lose_the_management_cluster(&self) {
        self.rudderpost("local stop").ok();
        std::fs::remove_dir_all(self.management.state_dir()).unwrap();
    }

    /// By the hosts that have a Node. Changes if one is reset or bootstrapped again, or its Node registers anew.
    fn footprints(&self) -> BTreeMap<u32, String> {
        let on_host = "cat /var/lib/rudderpost/claim /var/lib/rudderpost/runs/bootstrap/journal";
        let of = |node: Value| {
            let host = node["metadata"]["name"].as_str().unwrap()["host".len()..].parse().unwrap();
            (host, format!("{} {}", node["metadata"]["uid"], self.lab.console(host, on_host)))
        };
        self.items(self.workload("get nodes")).into_iter().map(of).collect()
    }

    fn newcomer(&self, before: &BTreeMap<u32, String>) -> u32 {
        self.footprints().into_keys().find(|host| !before.contains_key(host)).unwrap()
    }
}

/// What a move keeps of the Machines. Their UIDs it does not.
fn machines(kubectl: Run) -> Option<Vec<String>> {
    let path = "{range .items[*]}{.metadata.name} {.spec.providerID} {.status.phase}{\"\\n\"}{end}";
    let output = kubectl.args(["get", "machines", "-o", &format!("jsonpath={path}")]).run();
    output.succeeded().then(|| output.stdout.lines().map(str::to_owned).collect())
}

async fn running(kubectl: impl Fn() -> Run, count: usize) -> Vec<String> {
    let all_run = |all: &Vec<String>| all.len() == count && all.iter().all(|it| it.ends_with("Running"));
    eventually(&format!("{count} Machines to run"), async || machines(kubectl()).filter(all_run)).await
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// An API server that has just restarted refuses requests until it has read the roles. Any other refusal is a fault.
fn assert_is_allowed_now(world: &World, refusal: &str) {
    let after = |start: &str, end: char| Some(refusal.split_once(start)?.1.split_once(end)?.0);
    let parts = (after("is forbidden: User \"", '"'), after("\" cannot ", ' '), after(" resource \"", '"'));
    let (Some(user), Some(verb), Some(resource)) = parts else { panic!("{refusal}") };
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let name = refusal.split_once("\" is forbidden").and_then(|(head, _)| head.rsplit('"').next());
    let attributes = json!({
        "verb": verb, "group": after("in API group \"", '"'), "resource": resource, "subresource": subresource,
        "namespace": after("in the namespace \"", '"'), "name": name,
    });
    let spec = json!({"user": user, "groups": ["system:authenticated"], "resourceAttributes": attributes});
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
    let allowed = world.workload("create -f - -ojsonpath={.status.allowed}").stdin(review.to_string()).ok();
    assert_eq!(allowed, "true", "{refusal}");
}

#[tokio::test]
async fn self_hosted() {
    let world = World::new(3);
    let scratch = world.management.scratch();
    let (own, old) = (|| world.workload("--request-timeout=10s"), || world.kubectl("--request-timeout=10s"));
    world.step("packing the image");
    let release = Run::new(repository().join("hack/release"), ["--binary", text(rudderpost_path())]);
    release.arg(scratch.join("dist")).env("RUDDERPOST_TEST_TOOLS", artifacts()).ok();
    let is_image = |path: &std::path::PathBuf| path.extension().is_some_and(|it| it == "tar");
    let archive = scratch.join("dist").read_dir().unwrap().map(|it| it.unwrap().path()).find(is_image).unwrap();
    let folder = scratch.join("mirror");
    Run::new("cp", ["--recursive", "--symbolic-link", text(artifacts()), text(&folder)]).ok();
    world.rudderpost("bundle").arg(&folder).arg("--image-archive").arg(&archive).ok();
    let mirror = Server::files_for(&world.lab, &folder);

    world.add_hosts();
    let manifest = world.generate("first", 1);
    let up = || {
        let up = world.up(&manifest).args(["--self-hosted", "--image-archive", text(&archive)]);
        up.arg("--write-kubeconfig").arg(world.workload_kubeconfig())
    };
    assert_says(&up().fails(), "--manager-artifacts");
    checks::nothing_is_left(&world, "clusters");
    let refusal = up().args(["--manager-artifacts", &format!("{}/nowhere", mirror.url())]).fails();
    ["still managed from here", "Node host1", "nowhere"].iter().for_each(|it| assert_says(&refusal, it));
    let (before, footprints) = (running(old, 2).await, world.footprints());

    assert_says(&up().args(["--manager-artifacts", &mirror.url()]).ok(), "manages itself");
    checks::nothing_is_left(&world, "clusters,machines,sshhosts,secrets");
    assert_says(&world.up(&manifest).fails(), "Cluster first was moved from here");
    world.rudderpost("local stop").ok();
    assert_eq!(running(own, 2).await, before);
    assert_says(&world.workload("delete cluster first").fails(), "protected");

    world.step("adding a worker");
    world.workload("apply -f -").stdin(world.lab.cni()).ok();
    world.workload("scale md first-md-0 --replicas 2").ok();
    let grown = running(own, 3).await;
    assert!(before.iter().all(|machine| grown.contains(machine)), "{grown:?}");
    let newcomer = world.newcomer(&footprints);
    assert_says(&world.lab.console(newcomer, "ctr --namespace k8s.io images list --quiet"), "rudderpost");
    world.workload("wait --for=condition=Available --timeout=2m cluster/first").ok();

    let manager = || world.workload(MANAGER).arg("-ojsonpath={.items[*].spec.nodeName} {.items[*].metadata.uid}").ok();
    let place = manager();
    world.step(&format!("upgrading in place, with the manager on {place}"));
    for (object, spec) in
        [(CONTROL_PLANE, json!({"version": NEXT})), ("md first-md-0", json!({"template": {"spec": {"version": NEXT}}}))]
    {
        world.workload(&format!("patch {object} --type=merge -p")).arg(json!({"spec": spec}).to_string()).ok();
    }
    let versions = || own().args(["get", "machines", "-ojsonpath={..spec.version} {..kubeletVersion}"]).run().stdout;
    within(5 * PATIENCE, "the upgrade", async || (versions() == [NEXT; 6].join(" ")).then_some(())).await;
    assert_eq!((running(own, 3).await, manager()), (grown.clone(), place));
    let in_cluster = |line: &str| world.rudderpost(line).arg("--kubeconfig").arg(world.workload_kubeconfig());
    let log = in_cluster("logs manager").ok();
    assert_says(&log, "created Machine");
    log.lines().filter(|line| line.contains("forbidden")).for_each(|line| assert_is_allowed_now(&world, line));

    world.step("moving back");
    world.rudderpost("local start").ok();
    world
        .rudderpost("move --kubeconfig")
        .arg(world.workload_kubeconfig())
        .arg("--to-kubeconfig")
        .arg(world.management.kubeconfig())
        .ok();
    assert_eq!(running(old, 3).await, grown);
    assert_eq!(world.workload("get clusters,machines,sshhosts,secrets -o name").ok(), "");
    world.kubectl("wait --for=condition=Available --timeout=2m cluster/first").ok();
    checks::provider_ids_agree(&world, 3);
    assert_eq!(
        world.footprints().into_iter().filter(|(host, _)| *host != newcomer).collect::<BTreeMap<_, _>>(),
        footprints
    );
    world.step("done");
}

#[tokio::test]
async fn restore() {
    let world = World::new(4);
    let (key, backup) = (world.management.scratch().join("key"), world.management.scratch().join("backup.age"));
    let kubectl = || world.kubectl("--request-timeout=10s");
    world.add_hosts();
    world.up(&world.generate("first", 1)).ok();
    checks::nodes_turn_ready_with_a_cni(&world, "first", 2).await;
    Run::new("age-keygen", ["-o", text(&key)]).ok();
    let recipient = Run::new("age-keygen", ["-y", text(&key)]).ok();
    world.rudderpost("backup --recipient").arg(recipient.trim()).arg(&backup).ok();

    world.step("adding a worker that the backup does not have");
    let saved = world.footprints();
    world.kubectl("scale md first-md-0 --replicas 2").ok();
    checks::machines_and_nodes_become_ready(&world, 3).await;
    let (before, footprints) = (running(kubectl, 3).await, world.footprints());

    world.step("destroying the management cluster, and restoring it");
    world.lose_the_management_cluster();
    let report = world.rudderpost("restore --identity").arg(&key).arg(&backup).ok();
    world.step(&report);
    [
        &format!("Node host{}", world.newcomer(&saved)),
        "has joined Cluster first since the backup",
        "replicas 2 in place of 1",
        "resume cluster first",
    ]
    .iter()
    .for_each(|it| assert_says(&report, it));
    assert_says(&world.rudderpost("describe cluster first").ok(), "restored from a backup");

    world.rudderpost("resume cluster first").ok();
    checks::machines_and_nodes_become_ready(&world, 3).await;
    world.kubectl("wait --for=condition=Available --timeout=2m cluster/first").ok();
    world.kubectl("wait --for=condition=UpToDate --timeout=2m machines --all").ok();
    checks::provider_ids_agree(&world, 3);
    assert_eq!((running(kubectl, 3).await, world.footprints()), (before, footprints.clone()));

    world.step("scaling down, the worker of the backup and the newer one alike");
    world.kubectl("scale md first-md-0 --replicas 0").ok();
    checks::machines_and_nodes_become_ready(&world, 1).await;
    let states = || world.get("sshhosts", "{..status.state}");
    eventually("three free hosts", async || (states() == "Claimed Available Available Available").then_some(())).await;
    for host in 2..=4 {
        assert_eq!(world.lab.console(host, include_str!("leftovers.sh")), "", "host{host} is not clean");
    }

    world.step("restoring a backup that lacks the CA");
    world.rudderpost("backup --overwrite --recipient").arg(recipient.trim()).arg(&backup).ok();
    let mut state: Value =
        serde_json::from_str(&Run::new("age", ["-d", "-i", text(&key), text(&backup)]).ok()).unwrap();
    state["objects"].as_array_mut().unwrap().retain(|it| it["metadata"]["name"] != "first-ca");
    world.lose_the_management_cluster();
    let refused = world.rudderpost("restore -").stdin(state.to_string()).run();
    assert_says(&refused.stdout, "Secret first-ca is not in the backup");
    assert!(!refused.succeeded() && !world.management.state_dir().exists());
    world.rudderpost("restore - --accept-differences").stdin(state.to_string()).ok();
    world.rudderpost("resume cluster first").ok();
    world.stalls_with(CONTROL_PLANE, "first-ca").await;
    assert_says(&world.kubectl("get secret first-ca").fails(), "NotFound");
    assert_eq!(world.footprints()[&1], footprints[&1]);
    world.step("done");
}

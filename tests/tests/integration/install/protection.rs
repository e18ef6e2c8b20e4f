//! The admission policies, as the local management cluster installs them.

use rudderpost_api::annotations::PROTECTED;
use rudderpost_tests::eventually;

use super::{World, assert_says};

const CLUSTER: &str = "cluster/demo";
const CONTROL_PLANE: &str = "kubeadmcontrolplane/demo-control-plane";
const WORKERS: &str = "machinedeployment/demo-md-0";
const INFRASTRUCTURE: &str = "sshcluster/demo";
const NAMESPACE: &str = "namespace/prod";

fn manifest(world: &World) -> String {
    let flags = "--kubernetes-version v1.33.4 --control-plane-endpoint 127.0.0.1 --worker-machine-count 1";
    world.rudderpost(&format!("generate cluster demo {flags}")).ok()
}

pub fn create_cluster(world: &World) {
    world.kubectl("create namespace prod").ok();
    world.kubectl("-n prod apply -f -").stdin(manifest(world)).ok();
}

pub fn a_gitops_tool_prunes_the_crds(world: &World) {
    let ours = "crds -l clusterctl.cluster.x-k8s.io";
    let before = world.get(ours)["items"].as_array().unwrap().clone();
    let refused = world.kubectl(&format!("delete {ours} --wait=false")).fails();
    assert_eq!(refused.matches("deletes every object of its kind").count(), before.len(), "{refused}");
    let as_collection = "delete --raw /apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    world.kubectl(&format!("{as_collection}?labelSelector=clusterctl.cluster.x-k8s.io")).fails();

    assert_eq!(world.get(ours)["items"].as_array().unwrap(), &before);
    assert_says(&world.names("clusters -A"), &["/demo"]);
    for kept in [&before[0], &world.get("validatingadmissionpolicybinding rudderpost-crds")] {
        let expected = ["Prune=false,Delete=false", r#"fluxcd.io/prune":"disabled""#, r#"resource-policy":"keep""#];
        assert_says(&kept["metadata"]["annotations"].to_string(), &expected);
    }
}

/// Waits until exactly these deletions are refused, since the API server follows the annotations through a watch.
async fn refuses(world: &World, expected: &[&str]) {
    let all = [CLUSTER, CONTROL_PLANE, WORKERS, INFRASTRUCTURE, NAMESPACE];
    eventually(&format!("the refusal of only {expected:?}"), async || {
        let tried = world.kubectl("-n prod delete --dry-run=server -o name").args(all).run();
        let is_refused = |object: &&str| {
            let (kind, name) = object.split_once('/').unwrap();
            !tried.stdout.lines().any(|line| line.starts_with(kind) && line.ends_with(&format!("/{name}")))
        };
        let explained = tried.stderr.matches(&format!("its annotation {PROTECTED}")).count() == expected.len();
        (explained && all.into_iter().filter(is_refused).eq(expected.iter().copied())).then_some(())
    })
    .await;
}

pub async fn a_protected_object_survives_every_way_to_delete_it(world: &World) {
    let annotate = |object: &str, change: &str| world.kubectl(&format!("-n prod annotate {object} {change}")).ok();
    for (object, expected) in [
        (WORKERS, &[CLUSTER, WORKERS, NAMESPACE][..]),
        (CONTROL_PLANE, &[CLUSTER, CONTROL_PLANE, NAMESPACE]),
        (CLUSTER, &[CLUSTER, CONTROL_PLANE, WORKERS, INFRASTRUCTURE, NAMESPACE]),
    ] {
        annotate(object, &format!("{PROTECTED}="));
        refuses(world, expected).await;
        let name = object.split_once('/').unwrap().1;
        let down = world.rudderpost("down demo -n prod --yes --timeout 1s").fails();
        assert_says(&down, &["nothing was deleted", &format!("{name} is protected"), &format!("{name} {PROTECTED}-")]);
        annotate(object, &format!("{PROTECTED}-"));
    }
    refuses(world, &[]).await;

    // No manager has listed the cluster's parts here.
    annotate(CLUSTER, &format!("{PROTECTED}=true"));
    refuses(world, &[CLUSTER, CONTROL_PLANE, WORKERS, INFRASTRUCTURE, NAMESPACE]).await;
    let tried = world.kubectl("-n prod delete --dry-run=server -f -").stdin(manifest(world)).run();
    assert_eq!(tried.stdout, "", "{}", tried.stderr);
    annotate(&format!("{CLUSTER} {CONTROL_PLANE} {WORKERS}"), &format!("--overwrite {PROTECTED}=false"));
    refuses(world, &[]).await;

    let moving = format!("{CLUSTER} {CONTROL_PLANE} {WORKERS} {INFRASTRUCTURE}");
    annotate(&moving, &format!("--overwrite {PROTECTED}=true"));
    refuses(world, &[CLUSTER, CONTROL_PLANE, WORKERS, INFRASTRUCTURE, NAMESPACE]).await;
    for object in [INFRASTRUCTURE, CLUSTER, WORKERS, CONTROL_PLANE] {
        annotate(object, "clusterctl.cluster.x-k8s.io/delete-for-move=");
        world.kubectl(&format!("-n prod delete {object} --wait=false")).ok();
    }
}

//! The roles for people, and credentials for a workload cluster.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::Api;
use rudderpost_pki::{Algorithm, Authority};
use rudderpost_tests::eventually;
use serde_json::{Value, json};

use super::{World, assert_says, object};

/// `resource` is `plural[/subresource][.group]`.
pub async fn may(world: &World, user: &str, verb: &str, resource: &str) -> bool {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let attributes =
        json!({"namespace": "default", "verb": verb, "group": group, "resource": resource, "subresource": subresource});
    let review = serde_json::from_value(json!({"spec": {"user": user, "resourceAttributes": attributes}})).unwrap();
    let reviews = Api::<SubjectAccessReview>::all(world.0.client());
    reviews.create(&Default::default(), &review).await.unwrap().status.unwrap().allowed
}

pub async fn people_cannot_read_secrets(world: &World) {
    for role in ["viewer", "operator"] {
        world.kubectl(&format!("create clusterrolebinding {role} --clusterrole rudderpost-{role} --user {role}")).ok();
        eventually("the binding", async || may(world, role, "list", "machines.cluster.x-k8s.io").await.then_some(()))
            .await;
        for verb in ["get", "list", "watch", "create", "patch"] {
            assert!(!may(world, role, verb, "secrets").await, "{role} may {verb} Secrets");
        }
        assert!(!may(world, role, "patch", "machines/status.cluster.x-k8s.io").await);
        assert_eq!(may(world, role, "patch", "machinedeployments/scale.cluster.x-k8s.io").await, role == "operator");
    }
}

/// The management cluster's own API server plays the workload cluster, and is told to trust its CA.
pub async fn a_team_gets_a_short_lived_credential(world: &World) {
    let authority = Authority::generate("team", Algorithm::EcdsaP256, 1, Timestamp::now()).unwrap();
    let trusted = world.0.state_dir().join("pki/ca.crt");
    let both = authority.certificates().pem().to_owned() + &std::fs::read_to_string(&trusted).unwrap();
    std::fs::write(&trusted, &both).unwrap();
    let server = world.kubectl("config view -o jsonpath={.clusters[0].cluster.server}").ok();
    let port: u16 = server.rsplit(':').next().unwrap().parse().unwrap();
    let infrastructure = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "SSHCluster", "name": "team"});
    let spec =
        json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": port}, "infrastructureRef": infrastructure});
    world.apply(&[object("cluster.x-k8s.io/v1beta2", "Cluster", "team", spec)]);
    let uid = &world.get("cluster team")["metadata"]["uid"];
    let owner = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "name": "team", "uid": uid});
    world.apply(&[json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "team-ca", "ownerReferences": [owner]},
        "stringData": {"tls.crt": both, "tls.key": authority.key().expose_pem()},
    })]);

    let issued = world.rudderpost("get kubeconfig team --user viewer --group dev,ops --group qa --ttl 90m").run();
    let until: Timestamp = issued.stderr.split([' ', '.']).nth(2).unwrap().parse().unwrap();
    assert!((until.duration_since(Timestamp::now()) - SignedDuration::from_mins(90)).abs().as_mins() < 5, "{until}");
    let path = world.0.scratch().join("team.kubeconfig");
    std::fs::write(&path, issued.ok()).unwrap();
    let ask = || world.kubectl("auth whoami -o json").env("KUBECONFIG", &path).run();
    let answer = eventually("the CA to be trusted", async || Some(ask()).filter(|it| it.succeeded())).await;
    let user = &serde_json::from_str::<Value>(&answer.stdout).unwrap()["status"]["userInfo"];
    assert_eq!(
        (&user["username"], &user["groups"]),
        (&json!("viewer"), &json!(["dev,ops", "qa", "system:authenticated"]))
    );

    let as_viewer = |line| world.rudderpost(line).env("KUBECONFIG", &path);
    assert_says(&as_viewer("describe cluster team").ok(), &["team"]);
    assert_says(&as_viewer("get kubeconfig team --user root").fails(), &["forbidden"]);
}

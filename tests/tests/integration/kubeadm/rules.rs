//! What a real API server accepts and refuses.

use kube::api::{Patch, PatchParams, PostParams};
use rudderpost_api::bootstrap::KubeadmConfig;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_tests::Management;
use serde_json::{Value, json};

use super::rendering::specs;
use super::world::control_plane;

#[track_caller]
fn assert_refused<T>(answer: kube::Result<T>, words: &str) {
    let Err(kube::Error::Api(status)) = answer else { panic!("expected a refusal with {words:?}") };
    assert!(status.code == 422 && status.message.contains(words), "expected {words:?} in: {}", status.message);
}

#[tokio::test]
async fn bad_specs_are_refused_with_the_fix() {
    let management = Management::start().await;
    configs(&management).await;
    control_planes(&management).await;
}

async fn configs(management: &Management) {
    let api_version = "bootstrap.cluster.x-k8s.io/v1beta2";
    for (index, spec) in specs().into_iter().enumerate() {
        let config = json!({"apiVersion": api_version, "kind": "KubeadmConfig", "metadata": {"name": format!("c{index}")}, "spec": spec});
        management.apply(&config.to_string());
        let stored = management.api::<KubeadmConfig>().get(&format!("c{index}")).await.unwrap();
        assert_eq!(json!(stored.spec), spec);
    }
    management
        .apply(&json!({"apiVersion": api_version, "kind": "KubeadmConfig", "metadata": {"name": "bare"}}).to_string());
    management.api::<KubeadmConfig>().get("bare").await.unwrap();

    let (api, secret) = (management.api::<KubeadmConfig>(), json!({"secret": {"name": "a", "key": "b"}}));
    let twice = json!([{"name": "v", "value": "1"}, {"name": "v", "value": "2"}]);
    let disk = |disk: Value| json!({"diskSetup": {"partitions": disk}});
    let external = json!({"endpoints": ["a"], "caFile": "a", "certFile": "a", "keyFile": "a"});
    let token = |token: Value| json!({"initConfiguration": {"bootstrapTokens": [token]}});
    for (spec, words) in [
        (json!({"files": [{"path": "/a"}, {"path": "/a"}]}), "two files have the same path"),
        (json!({"files": [{"path": "/a", "content": "a", "contentFrom": secret}]}), "content or contentFrom"),
        (json!({"files": [{"path": "/a", "permissions": "rw-r--r--"}]}), "in octal"),
        (json!({"users": [{"name": "a", "passwd": "a", "passwdFrom": secret}]}), "passwd or passwdFrom"),
        (json!({"clusterConfiguration": {"scheduler": {"extraArgs": twice}}}), "two arguments have the same name"),
        (
            json!({"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": twice}}}),
            "two arguments have the same name",
        ),
        (json!({"clusterConfiguration": {"etcd": {"local": {}, "external": external}}}), "local or external"),
        (
            json!({"clusterConfiguration": {"certificateValidityPeriodDays": 9, "caCertificateValidityPeriodDays": 8}}),
            "outlive",
        ),
        (
            json!({"joinConfiguration": {"discovery": {"bootstrapToken": {}, "file": {"kubeConfigPath": "/a"}}}}),
            "bootstrapToken or file",
        ),
        (token(json!({"token": "short"})), "kubeadm token generate"),
        (token(json!({"token": "abcdef.0123456789abcdef", "expires": "2040-01-01T00:00:00Z"})), "use ttlSeconds"),
        (disk(json!([{"device": "a", "diskLayout": [{"percentage": 60}, {"percentage": 41}]}])), "more than 100"),
        (disk(json!([{"device": "a", "diskLayout": [{"percentage": 1, "partitionType": "ext4"}]}])), "GPT type GUID"),
        (disk(json!([{"device": "a", "layout": true, "diskLayout": [{"percentage": 1}]}])), "layout or diskLayout"),
        (disk(json!([{"device": "a"}, {"device": "a"}])), "listed twice"),
    ] {
        assert_refused(
            api.create(&PostParams::default(), &KubeadmConfig::new("bad", serde_json::from_value(spec).unwrap())).await,
            words,
        );
    }

    // The rule for paths is quadratic, and the API server bounds its cost at run time too.
    let files: Vec<_> = (0..200)
        .map(|index| json!({"path": format!("/etc/a-rather-long-folder-name/and-another/file-{index}")}))
        .collect();
    let many = KubeadmConfig::new("many", serde_json::from_value(json!({"files": files})).unwrap());
    api.create(&PostParams::default(), &many).await.unwrap();
}

async fn control_planes(management: &Management) {
    management.apply(&control_plane(json!({})).to_string());
    let (api, params) = (management.api::<KubeadmControlPlane>(), PatchParams::default());
    let edit = async |spec: Value| api.patch("prod", &params, &Patch::Merge(json!({"spec": spec}))).await;
    let cluster = |config: Value| json!({"kubeadmConfigSpec": {"clusterConfiguration": config}});
    let surge = |surge: Value| json!({"rollout": {"strategy": {"rollingUpdate": {"maxSurge": surge}}}});
    let timeouts = json!({"timeouts": {"controlPlaneComponentHealthCheckSeconds": 60}});
    for (spec, words) in [
        (json!({"replicas": 2}), "an even number tolerates no more failures"),
        (json!({"replicas": 0}), "greater than or equal to 1"),
        (json!({"version": "1.34"}), "all three numbers"),
        (json!({"version": "v1.36.0"}), "skip a minor version"),
        (surge(json!(2)), "use 0 or 1"),
        (surge(json!("0")), "at least 3 replicas"),
        (json!({"rollout": {"before": {"certificatesExpiryDays": 365}}}), "due for replacement at once"),
        (json!({"machineNaming": {"template": "fixed"}}), "add {{ .random }}"),
        (json!({"kubeadmConfigSpec": {"initConfiguration": timeouts}}), "the same timeouts"),
        (cluster(json!({"controlPlaneEndpoint": "a:1"})), "controlPlaneEndpoint cannot change"),
        (cluster(json!({"certificatesDir": "/a"})), "certificatesDir cannot change"),
        (cluster(json!({"caCertificateValidityPeriodDays": 1000})), "caCertificateValidityPeriodDays cannot change"),
        (
            cluster(
                json!({"etcd": {"external": {"endpoints": ["a"], "caFile": "a", "certFile": "a", "keyFile": "a"}}}),
            ),
            "etcd cannot move",
        ),
    ] {
        assert_refused(edit(spec).await, words);
    }
    edit(cluster(json!({"certificatesDir": "/etc/kubernetes/pki"}))).await.unwrap();
    assert!(
        management
            .kubectl(["scale", "kcp", "prod", "--replicas=4"])
            .fails()
            .contains("an even number tolerates no more failures")
    );
    management.kubectl(["scale", "kcp", "prod", "--replicas=3"]).ok();
    edit(surge(json!(0))).await.unwrap();

    api.patch_status("prod", &params, &Patch::Merge(json!({"status": {"version": "v1.34.3"}}))).await.unwrap();
    edit(json!({"version": "1.35.0"})).await.unwrap();
    assert_refused(edit(json!({"version": "v1.36.0"})).await, "skip a minor version");
    edit(json!({"version": "v1.34.3"})).await.unwrap();
    assert_refused(edit(json!({"version": "v1.33.9"})).await, "nor go back");
}

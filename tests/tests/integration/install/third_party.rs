//! Another project's provider.

use rudderpost_tests::{Server, eventually};
use serde_json::json;

use super::access::may;
use super::{World, assert_says, object};

const COMPONENTS: &str = include_str!("components.yaml");
const NEEDS: &str = "
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: serving}}
---
{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: box, namespace: box-system}}
";

pub async fn is_installed_and_upgraded(world: &World) {
    std::fs::write(world.0.scratch().join("needy.yaml"), [COMPONENTS, NEEDS].concat()).unwrap();
    std::fs::write(world.0.scratch().join("box.yaml"), COMPONENTS).unwrap();
    let server = Server::files(world.0.scratch());
    let with = |line: &str, file: &str| {
        world.rudderpost(&format!("{line}{}/{file}", server.url())).env("BOX_PASSWORD", "0123")
    };

    let lacking = with("init --no-wait --infrastructure=", "needy.yaml").fails();
    assert_says(&lacking, &["cert-manager, for Certificate box-system/serving", "the CRD of ServiceMonitor"]);
    assert!(!world.names("namespaces,crds").contains("box"));

    let installed = with("init --no-wait --infrastructure=", "box.yaml").run();
    assert_says(&installed.stderr, &["lacks: machinefleets.cluster.x-k8s.io"]);
    assert!(!installed.stderr.contains("rudderpost-system"), "{}", installed.stderr);
    installed.ok();
    assert_eq!(world.get("secret login -n box-system")["data"]["password"], "MDEyMw==");
    let core = "system:serviceaccount:rudderpost-system:rudderpost";
    eventually("the gathered role", async || may(world, core, "patch", "boxes.example.com").await.then_some(())).await;

    world.apply(&[object("example.com/v1", "Box", "one", json!({}))]);
    let before = world.get("boxes.example.com one")["metadata"]["resourceVersion"].clone();
    let upgrade = with("upgrade apply --yes --no-wait --infrastructure=box:v2.0.0=", "box.yaml");
    let upgraded = upgrade.env("BOX_STORES_V1", "false").env("BOX_STORES_V2", "true").ok();
    assert_says(&upgraded, &["boxes.example.com: v1.0.0 to v2.0.0, 1 object", "stored again as v2"]);
    assert_eq!(world.get("crd boxes.example.com")["status"]["storedVersions"], json!(["v2"]));
    assert_ne!(world.get("boxes.example.com one")["metadata"]["resourceVersion"], before);
}

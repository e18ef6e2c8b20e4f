use rudderpost_api::condition::STALLED;
use rudderpost_api::core::MachineDeployment;
use rudderpost_tests::Management;
use serde_json::{Value, json};

use super::stage::pool;
use crate::core::world::{World, provided, says};

fn secret(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": {"value": value}})
}

fn file(replicas: i32, template: &str, replacement: &str) -> Vec<Value> {
    let mut pool = pool(replicas);
    pool["spec"]["template"]["spec"]["infrastructureRef"]["name"] = json!(template);
    let spec = json!({"updatePolicy": {"replacement": replacement}, "template": {"spec": {"size": template}}});
    vec![secret("hunter2"), provided("ToyServerTemplate", template, spec), pool]
}

#[tokio::test]
async fn workers_come_go_and_wait_as_planned() {
    let world = World::start().await;
    let _manager = world.management.spawn_manager(&["--controllers", "core"]);
    world.add_cluster().await;

    let (plan, _) = world.plan(&file(1, "first", "Automatic"));
    assert_eq!(world.kubectl("get md/pool secret/own toyservertemplate/first --ignore-not-found"), "");
    assert!(plan["unknown"][0].as_str().unwrap().contains("the provider of ToyServer has servers"), "{plan:#}");
    assert_eq!(world.plan_and_apply(&file(1, "first", "Automatic")).await.1, [1, 0, 0, 0]);
    assert_eq!(world.plan(&file(1, "first", "Automatic")).1, 0);
    assert_eq!(world.plan_and_apply(&file(4, "first", "Automatic")).await.1, [3, 0, 0, 0]);
    assert_eq!(world.plan_and_apply(&file(2, "first", "Automatic")).await.1, [0, 0, 0, 2]);
    let (plan, counts) = world.plan_and_apply(&file(2, "second", "Automatic")).await;
    assert_eq!(counts, [0, 2, 0, 0]);
    assert_eq!(plan["owners"][0]["changes"][0]["causes"][0]["field"], "spec.template.spec.infrastructureRef");

    let (held, before) = (file(2, "third", "AfterApproval"), world.census().await);
    let (plan, code) = world.plan(&held);
    assert_eq!((code, &plan["summary"]["waiting"]), (3, &json!(2)), "{plan:#}");
    world.apply_as_up(&held);
    let message = plan["owners"][0]["waits"][0]["message"].as_str().unwrap();
    world.management.wait_for::<MachineDeployment>("pool", message, |it| says(it, STALLED, message)).await;
    assert_eq!(world.census().await, before);

    let text = world.management.rudderpost(["plan", "-f", "-"]).stdin(secret("hunter3").to_string()).ok();
    assert_eq!(text, "Objects\n  configure Secret own\n\nNo Machine would change.\n");
    let mut wrong = pool(1);
    wrong["spec"]["clusterName"] = json!("other");
    let refusal =
        world.management.rudderpost(["plan", "-f", "-", "--detailed-exitcode"]).stdin(wrong.to_string()).run();
    assert!(refusal.code == Some(1) && refusal.stderr.contains("no plan was made"), "{refusal:?}");
}

#[test]
fn a_plan_needs_no_management_cluster_and_starts_none() {
    let management = Management::unstarted();
    let variables = [
        ("CLUSTER_NAME", "demo"),
        ("KUBERNETES_VERSION", "v1.34.3"),
        ("CONTROL_PLANE_ENDPOINT_HOST", "127.0.0.1"),
        ("CONTROL_PLANE_MACHINE_COUNT", "1"),
        ("WORKER_MACHINE_COUNT", "2"),
    ];
    let template = rudderpost_tests::repository().join("config/templates/cluster-template.yaml");
    let command = management.rudderpost(["plan", "-o", "yaml", "-f"]).arg(template);
    let text = variables.into_iter().fold(command, |command, (name, value)| command.env(name, value)).ok();
    let plan: Value = serde_saphyr::from_str(&text).unwrap();
    assert_eq!([&plan["summary"]["create"], &plan["summary"]["waiting"]], [3, 3], "{text}");
    assert!(!management.state_dir().exists());
}

//! Each controller in a process of its own, under nothing but its own roles from `config/rbac`.

use std::collections::BTreeSet;

use rudderpost_tests::{Process, repository};
use serde_json::json;

use crate::world::World;

const CONTROLLERS: [&str; 4] = ["core", "bootstrap", "controlplane", "ssh"];

pub fn start_one_per_controller(world: &World) -> [Process; 4] {
    CONTROLLERS.map(|controller| {
        let name = format!("rudderpost-{controller}");
        let account = format!("--serviceaccount kube-system:{name}");
        world.kubectl("apply -f").arg(repository().join(format!("config/rbac/{controller}.yaml"))).ok();
        world.kubectl(&format!("-n kube-system create serviceaccount {name}")).ok();
        world.kubectl(&format!("create clusterrolebinding {name} --clusterrole {name} {account}")).ok();
        world.kubectl(&format!("-n kube-system create rolebinding {name} --role {name}-lease {account}")).ok();
        let token = world.kubectl(&format!("-n kube-system create token {name} --duration 2h")).ok();

        let mut kubeconfig = world.json(world.kubectl("config view --raw"));
        kubeconfig["users"][0]["user"] = json!({"token": token.trim()});
        let path = world.management.scratch().join(format!("{name}.kubeconfig"));
        std::fs::write(&path, kubeconfig.to_string()).unwrap();
        let is_admin = world.kubectl("auth can-i create clusterrolebindings").env("KUBECONFIG", &path).run();
        assert_eq!(is_admin.stdout, "no\n");

        let flags = ["--controllers", controller, "--leader-elect", "--kubeconfig", path.to_str().unwrap()];
        world.management.spawn_manager(&flags)
    })
}

pub fn check_and_stop(world: &World, managers: [Process; 4]) {
    let holders = CONTROLLERS.map(|controller| {
        let path = "jsonpath={.spec.holderIdentity}";
        world.kubectl(&format!("-n kube-system get lease rudderpost-{controller} -o {path}")).ok()
    });
    assert_eq!(holders.iter().filter(|holder| !holder.is_empty()).collect::<BTreeSet<_>>().len(), 4, "{holders:?}");
    for mut manager in managers {
        let output = manager.terminate();
        let is_refusal = |line: &&str| line.contains("system:serviceaccount:kube-system:rudderpost-");
        assert_eq!(output.stderr.lines().find(is_refusal), None, "a role lacks a permission");
        output.ok();
    }
}

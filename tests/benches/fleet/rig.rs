//! The processes: a management cluster, the provider, and the controllers that are measured.

use std::path::PathBuf;

use rudderpost_tests::{Management, Process};
use serde_json::{Value, json};

const CONTROLLERS: &str = "core,bootstrap,controlplane";

pub struct Rig {
    pub manager: Process,
    _provider: Process,
    kubeconfig: PathBuf,
    pub management: Management,
}

impl Rig {
    pub async fn start() -> Self {
        let management = Management::start().await;
        management.rudderpost(["init", "--crds-only", "--infrastructure=inmemory"]).ok();
        let kubeconfig = management.kubeconfig_for(CONTROLLERS);
        let writes = ["create", "update", "patch", "delete"];
        management.apply(&flow_schema("leases", 100, &["*"], "leases"));
        management.apply(&flow_schema("writes", 101, &writes, "*"));
        management.apply(&flow_schema("reads", 102, &["*"], "*"));
        let provider = management.spawn_manager(&["--controllers=inmemory"]);
        let mut manager = spawn(&management, &kubeconfig);
        manager.wait_for_output("holding the lease");
        Self { manager, _provider: provider, kubeconfig, management }
    }

    /// Another one, which stands by.
    pub fn spawn_manager(&self) -> Process {
        spawn(&self.management, &self.kubeconfig)
    }

    pub fn api_server(&self) -> u32 {
        let status = self.management.rudderpost(["local", "status", "-o", "json"]).run().stdout;
        let status: Value = serde_json::from_str(&status).expect("the local cluster's status");
        let mut components = status["components"].as_array().into_iter().flatten();
        let pid = components.find(|it| it["name"] == "kube-apiserver").and_then(|it| it["pid"].as_u64());
        pid.expect("the API server's process") as u32
    }
}

fn spawn(management: &Management, kubeconfig: &std::path::Path) -> Process {
    let (controllers, kubeconfig) =
        (format!("--controllers={CONTROLLERS}"), format!("--kubeconfig={}", kubeconfig.display()));
    management.spawn_manager(&[&controllers, &kubeconfig, "--leader-elect"])
}

/// The API server counts requests by these. The level is that of any service account.
fn flow_schema(name: &str, precedence: u32, verbs: &[&str], resource: &str) -> String {
    let account = json!({"namespace": "kube-system", "name": "rudderpost-core"});
    let rule =
        json!({"verbs": verbs, "apiGroups": ["*"], "resources": [resource], "namespaces": ["*"], "clusterScope": true});
    let level = if name == "leases" { "leader-election" } else { "workload-low" };
    let spec = json!({
        "matchingPrecedence": precedence,
        "priorityLevelConfiguration": {"name": level},
        "rules": [{"subjects": [{"kind": "ServiceAccount", "serviceAccount": account}], "resourceRules": [rule]}],
    });
    let metadata = json!({"name": format!("bench-{name}")});
    json!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema", "metadata": metadata, "spec": spec})
        .to_string()
}

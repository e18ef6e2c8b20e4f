//! One namespace of one API server, by `Kind/name`.

use http::Request;
use kube::Client;
use rudderpost_tests::eventually;
use serde_json::{Value, json};

pub struct Side {
    pub client: Client,
    pub namespace: String,
}

impl Side {
    fn path(&self, title: &str) -> String {
        let (kind, name) = title.split_once('/').unwrap();
        let widgets = format!("apis/{}.example.com/v1", self.namespace);
        let root = match kind {
            "DaemonSet" | "Deployment" | "StatefulSet" => "apis/apps/v1",
            "Job" => "apis/batch/v1",
            "NetworkPolicy" => "apis/networking.k8s.io/v1",
            "CustomResourceDefinition" => "apis/apiextensions.k8s.io/v1",
            "Cluster" => "apis/cluster.x-k8s.io/v1beta2",
            "Widget" => &widgets,
            _ if kind.contains("Role") => "apis/rbac.authorization.k8s.io/v1",
            _ if kind.starts_with("Addon") || kind.contains("ResourceSet") => "apis/addons.cluster.x-k8s.io/v1beta2",
            _ => "api/v1",
        };
        let is_global = ["Namespace", "Node", "CustomResourceDefinition", "ClusterRole"].contains(&kind);
        let within = if is_global { String::new() } else { format!("namespaces/{}/", self.namespace) };
        format!("/{root}/{within}{}s/{name}", kind.to_lowercase().replace("policy", "policie"))
    }

    async fn send(&self, method: &str, path: String, type_: &str, body: &Value) -> Option<Value> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request =
            Request::builder().method(method).uri(&path).header("content-type", format!("application/{type_}"));
        match self.client.request(request.body(body).unwrap()).await {
            Err(kube::Error::Api(status)) if status.code == 404 && method == "GET" => None,
            answer => Some(answer.unwrap_or_else(|error| panic!("{method} {path}: {error}"))),
        }
    }

    pub async fn get(&self, title: &str) -> Option<Value> {
        self.send("GET", self.path(title), "json", &Value::Null).await
    }

    /// A field of an object that must exist.
    pub async fn field(&self, title: &str, pointer: &str) -> Value {
        let object = self.get(title).await.unwrap_or_else(|| panic!("there is no {title}"));
        object.pointer(pointer).cloned().unwrap_or_default()
    }

    pub async fn apply(&self, object: Value) {
        let title = format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        self.send("PATCH", self.path(&title) + "?fieldManager=test&force=true", "apply-patch+yaml", &object).await;
    }

    /// `title` may end in a subresource and a query.
    pub async fn patch(&self, title: &str, patch: Value) {
        self.send("PATCH", self.path(title), "merge-patch+json", &patch).await;
    }

    pub async fn delete(&self, title: &str) {
        self.send("DELETE", self.path(title) + "?propagationPolicy=Background", "json", &Value::Null).await;
    }

    pub async fn until(&self, title: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{title} in {}", self.namespace), async || self.get(title).await.filter(&check)).await
    }

    pub async fn has_value(&self, config_map: &str, value: &str) {
        self.until(&format!("ConfigMap/{config_map}"), |it| it["data"]["value"] == value).await;
    }

    pub async fn gone(&self, title: &str) {
        eventually(&format!("{title} to go"), async || self.get(title).await.is_none().then_some(())).await;
    }

    /// What the Deployment's controller would report.
    pub async fn report(&self, deployment: &str, available: u32) {
        let title = format!("Deployment/{deployment}");
        let live = self.until(&title, |_| true).await;
        let (seen, all) = (&live["metadata"]["generation"], &live["spec"]["replicas"]);
        let status = json!({"observedGeneration": seen, "replicas": all, "updatedReplicas": all, "readyReplicas": available, "availableReplicas": available});
        self.patch(&format!("{title}/status"), json!({"status": status})).await;
    }

    /// Ends the next run of a Job, and returns its UID.
    pub async fn finish(&self, job: &str, succeeds: bool) -> Value {
        let title = format!("Job/{job}");
        let live = self.until(&title, |it| it["status"]["conditions"].is_null()).await;
        let types = if succeeds { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] };
        let (conditions, time) =
            (types.map(|it| json!({"type": it, "status": "True"})), &live["metadata"]["creationTimestamp"]);
        let status = json!({"conditions": conditions, "startTime": time, "completionTime": succeeds.then_some(time)});
        self.patch(&format!("{title}/status"), json!({"status": status})).await;
        live["metadata"]["uid"].clone()
    }
}

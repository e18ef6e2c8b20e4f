//! The columns that `kubectl get` shows for a kind.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceColumnDefinition;

/// Implemented by [`kind`](crate::kind), for a kind's spec.
pub trait HasColumns {
    const COLUMNS: &[Column];
}

pub struct Column {
    name: &'static str,
    type_: &'static str,
    path: &'static str,
    priority: Option<i32>,
}

pub const AGE: Column = column("date", "Age", ".metadata.creationTimestamp");
pub const CLUSTER: Column = text("Cluster", ".spec.clusterName");
pub const CLUSTER_LABEL: Column = text("Cluster", r".metadata.labels['cluster\.x-k8s\.io/cluster-name']");
pub const PHASE: Column = text("Phase", ".status.phase");
pub const AVAILABLE: Column = text("Available", r#".status.conditions[?(@.type=="Available")].status"#);
pub const PAUSED: Column = text("Paused", r#".status.conditions[?(@.type=="Paused")].status"#);
pub const READY: Column = text("Ready", r#".status.conditions[?(@.type=="Ready")].status"#);
pub const READY_REASON: Column = text("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#);
pub const WAITING_REASON: Column = text("Waiting", r#".status.conditions[?(@.type=="Waiting")].reason"#);
pub const DESIRED_REPLICAS: Column = integer("Desired", ".spec.replicas");
pub const CURRENT_REPLICAS: Column = integer("Current", ".status.replicas");
pub const READY_REPLICAS: Column = integer("Ready", ".status.readyReplicas");
pub const AVAILABLE_REPLICAS: Column = integer("Available", ".status.availableReplicas");
pub const UP_TO_DATE_REPLICAS: Column = integer("Up-to-date", ".status.upToDateReplicas");

pub const fn column(type_: &'static str, name: &'static str, path: &'static str) -> Column {
    Column { name, type_, path, priority: None }
}

pub const fn text(name: &'static str, path: &'static str) -> Column {
    column("string", name, path)
}

pub const fn integer(name: &'static str, path: &'static str) -> Column {
    column("integer", name, path)
}

/// Shown only with `-o wide`.
pub const fn wide(column: Column) -> Column {
    Column { priority: Some(1), ..column }
}

impl From<&Column> for CustomResourceColumnDefinition {
    fn from(&Column { name, type_, path, priority }: &Column) -> Self {
        Self { name: name.into(), type_: type_.into(), json_path: path.into(), priority, ..Self::default() }
    }
}

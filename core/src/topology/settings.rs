//! The fields that a topology sets itself, and that no patch displaces. A Cluster's value comes before its class's.

use rudderpost_api::annotations::{AUTOSCALER_MAX_SIZE, AUTOSCALER_MIN_SIZE};
use rudderpost_api::contract::Contract;
use rudderpost_api::core::topology::{DEPLOYMENT_NAME, OWNED};
use rudderpost_api::meta::TemplateMetadata;
use rudderpost_api::{KubernetesVersion, MetaExt, labels};
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::set;
use super::part::{Part, Slots};
use super::render::{Renderer, Wanted, overlay};

const TIME_LIMITS: [&str; 3] = ["nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout"];

pub struct Computed<'a> {
    pub contract: Contract,
    pub version: &'a KubernetesVersion,
    pub metadata: TemplateMetadata,
    pub slots: &'a Slots<Wanted>,
}

/// What the Cluster and the class say of a part, in this order. Both use the same names.
struct Settings([Value; 2]);

impl Settings {
    fn of(renderer: &Renderer) -> Self {
        Self(match renderer.part {
            Part::Infrastructure => Default::default(),
            Part::ControlPlane => {
                [json!(renderer.topology.control_plane), json!(renderer.sources.class.spec.control_plane)]
            }
            Part::Deployment(entry, class) => [json!(entry), json!(class)],
            Part::Pool(entry, class) => [json!(entry), json!(class)],
        })
    }

    fn get(&self, pointer: &str) -> Value {
        self.0.iter().find_map(|it| it.pointer(pointer)).cloned().unwrap_or_default()
    }
}

pub fn apply(spec: &mut Value, renderer: &Renderer, computed: &Computed) -> Result<(), String> {
    let settings = Settings::of(renderer);
    set(spec, "/replicas", settings.get("/replicas"));
    let is_autoscaled =
        [AUTOSCALER_MIN_SIZE, AUTOSCALER_MAX_SIZE].iter().any(|key| computed.metadata.annotations.contains_key(*key));
    match renderer.part {
        Part::Infrastructure => {}
        Part::ControlPlane => control_plane(spec, renderer, &settings, computed),
        _ if is_autoscaled && !settings.get("/replicas").is_null() => {
            return Err(format!(
                "spec.topology.{}.replicas would undo what the autoscaler does. Remove it",
                renderer.part.path()
            ));
        }
        _ => workers(spec, renderer, &settings, computed),
    }
    Ok(())
}

fn control_plane(spec: &mut Value, renderer: &Renderer, settings: &Settings, computed: &Computed) {
    let is_current = computed.contract == Contract::V1Beta2;
    set(spec, "/version", json!(computed.version));
    set(spec, if is_current { "/rollout/after" } else { "/rolloutAfter" }, settings.get("/rollout/after"));
    let machine = if is_current { "/machineTemplate/spec" } else { "/machineTemplate" };
    for field in ["/readinessGates", "/taints"] {
        set(spec, &format!("{machine}{field}"), settings.get(field));
    }
    for limit in TIME_LIMITS {
        let seconds = settings.get(&format!("/deletion/{limit}Seconds"));
        match is_current {
            true => set(spec, &format!("{machine}/deletion/{limit}Seconds"), seconds),
            false => set(spec, &format!("{machine}/{limit}"), json!(seconds.as_i64().map(go_duration))),
        }
    }
    let Some(servers) = &computed.slots[1] else { return };
    let reference = match is_current {
        true => json!(servers.reference()),
        false => {
            let (resource, namespace) = (&servers.resource, &renderer.cluster.metadata.namespace);
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": servers.name, "namespace": namespace})
        }
    };
    set(spec, &format!("{machine}/infrastructureRef"), reference);
    let mut metadata = TemplateMetadata::deserialize(&spec["machineTemplate"]["metadata"]).unwrap_or_default();
    overlay(&mut metadata, computed.metadata.clone());
    set(spec, "/machineTemplate/metadata", json!(metadata));
}

/// As a provider in Go writes it back.
fn go_duration(seconds: i64) -> String {
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}

fn workers(spec: &mut Value, renderer: &Renderer, settings: &Settings, computed: &Computed) {
    let [bootstrap, servers] = computed.slots.each_ref().map(|it| it.as_ref().map(Wanted::reference));
    spec["clusterName"] = json!(renderer.cluster.name());
    spec["template"] = json!({
        "metadata": computed.metadata,
        "spec": {"clusterName": renderer.cluster.name(), "version": computed.version, "bootstrap": {"configRef": bootstrap}, "infrastructureRef": servers},
    });
    let limits = TIME_LIMITS.map(|limit| format!("/deletion/{limit}Seconds"));
    for field in ["/minReadySeconds", "/failureDomain", "/readinessGates", "/taints"]
        .into_iter()
        .chain(limits.iter().map(String::as_str))
    {
        set(spec, &format!("/template/spec{field}"), settings.get(field));
    }
    for field in ["/failureDomains", "/deletion/order", "/rollout/after", "/rollout/strategy"] {
        set(spec, field, settings.get(field));
    }
    set(spec, "/remediation/maxInFlight", settings.get("/healthCheck/remediation/maxInFlight"));
    if matches!(renderer.part, Part::Deployment(..)) {
        spec["selector"] = json!({"matchLabels": renderer.own_labels().labels});
    }
}

/// The spec of the part's MachineHealthCheck, if it has one.
pub fn health_check(renderer: &Renderer) -> Result<Option<Value>, String> {
    let (settings, path) = (Settings::of(renderer), renderer.part.path());
    let definition = |source: &Value| {
        let mut spec = json!({});
        for field in ["/checks", "/remediation/triggerIf", "/remediation/templateRef"] {
            set(&mut spec, field, source["healthCheck"].pointer(field).cloned().unwrap_or_default());
        }
        Some(spec).filter(|spec| *spec != json!({}))
    };
    let mut spec = match (settings.0.iter().find_map(definition), settings.get("/healthCheck/enabled").as_bool()) {
        (_, Some(false)) | (None, None) => return Ok(None),
        (None, Some(true)) => {
            return Err(format!(
                "spec.topology.{path}.healthCheck is enabled, but neither it nor the class has checks"
            ));
        }
        (Some(_), _) if renderer.part.slots(&renderer.sources.class.spec)[1].is_none() => {
            return Err(format!(
                "spec.topology.{path}.healthCheck: a control plane without machineInfrastructure has no Machines"
            ));
        }
        (Some(spec), _) => spec,
    };
    let (label, value) =
        renderer.part.workers().map_or((labels::CONTROL_PLANE, ""), |(entry, _)| (DEPLOYMENT_NAME, &entry.name));
    spec["clusterName"] = json!(renderer.cluster.name());
    spec["selector"] = json!({"matchLabels": {OWNED: "", label: value}});
    Ok(Some(spec))
}

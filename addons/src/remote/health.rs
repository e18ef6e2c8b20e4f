//! Whether an applied object works.

use serde_json::Value;

use super::Session;
use crate::manifest::{Id, Object};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    NotYet(String),
    /// It will not recover by itself.
    Failed(String),
}

/// For these, the metadata tells all. A CRD is waited for when it is applied.
pub fn has_no_status(id: &Id) -> bool {
    id.is_crd()
        || id.group == "rbac.authorization.k8s.io"
        || (id.group.is_empty() && ["ConfigMap", "Secret"].contains(&id.kind.as_str()))
}

fn condition<'a>(object: &'a Object, type_: &str) -> Option<&'a Value> {
    object.0["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == type_)
}

fn condition_detail(condition: &Value) -> String {
    let text = |field: &str| condition[field].as_str().filter(|text| !text.is_empty());
    text("message").or(text("reason")).map(|text| format!(": {text}")).unwrap_or_default()
}

/// The verdict on an object whose status says nothing of it as it is now.
pub fn unobserved(id: &Id, live: &Object) -> Option<Health> {
    let (observed, generation) =
        (live.0["status"]["observedGeneration"].as_i64(), live.0["metadata"]["generation"].as_i64());
    let reports = observed.is_some() || id.group == "apps" && id.kind != "ControllerRevision";
    match live.is_deleting() {
        true => Some(Health::NotYet("is being deleted".into())),
        false => {
            (reports && observed < generation).then(|| Health::NotYet("has not been seen by its controller".into()))
        }
    }
}

pub fn of(id: &Id, live: &Object) -> Health {
    let number = |pointer: &str| live.0.pointer(pointer).and_then(Value::as_i64);
    let count = |field: &str| live.0["status"][field].as_i64().unwrap_or(0);
    let true_condition = |type_: &str| condition(live, type_).filter(|condition| condition["status"] == "True");
    let not_yet = |text: &str| Health::NotYet(text.into());
    let short_of = |wanted: i64, counts: &[(&str, &str)]| {
        let short = counts.iter().find(|(field, _)| count(field) < wanted);
        short.map_or(Health::Healthy, |(field, state)| {
            Health::NotYet(format!("has {} of {wanted} Pods {state}", count(field)))
        })
    };
    if let Some(verdict) = unobserved(id, live) {
        return verdict;
    }
    let replicas = number("/spec/replicas").unwrap_or(1);
    // With `OnDelete`, it is the user who replaces Pods.
    let rolls = live.text("/spec/updateStrategy/type") != "OnDelete";
    match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => {
            match short_of(replicas, &[("updatedReplicas", "updated"), ("availableReplicas", "available")]) {
                Health::Healthy if count("replicas") > count("updatedReplicas") => not_yet("still has old Pods"),
                health => health,
            }
        }
        ("apps", "DaemonSet") => {
            let counts = [("updatedNumberScheduled", "updated"), ("numberAvailable", "available")];
            short_of(count("desiredNumberScheduled"), &counts[usize::from(!rolls)..])
        }
        ("apps", "StatefulSet") => {
            let held =
                if rolls { number("/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0) } else { replicas };
            match short_of(replicas - held, &[("updatedReplicas", "updated")]) {
                Health::Healthy => short_of(replicas, &[("readyReplicas", "ready")]),
                health => health,
            }
        }
        ("apps", "ReplicaSet") => short_of(replicas, &[("availableReplicas", "available")]),
        ("batch", "Job") => match (true_condition("Complete"), true_condition("Failed")) {
            (Some(_), _) => Health::Healthy,
            (_, Some(failed)) => Health::Failed(format!("has failed{}", condition_detail(failed))),
            _ => not_yet("has not finished"),
        },
        ("", "Pod") => match live.text("/status/phase") {
            "Failed" => Health::Failed("has failed".into()),
            phase if phase == "Succeeded" || true_condition("Ready").is_some() => Health::Healthy,
            _ => not_yet("is not ready"),
        },
        // A pending claim may wait for its first Pod, whose owner then reports it.
        ("", "PersistentVolumeClaim") if live.text("/status/phase") == "Lost" => {
            Health::Failed("has lost its volume".into())
        }
        ("apiregistration.k8s.io", "APIService") if true_condition("Available").is_none() => {
            not_yet("is not available")
        }
        _ => match (true_condition("Stalled"), condition(live, "Ready").filter(|ready| ready["status"] != "True")) {
            (Some(stalled), _) => Health::Failed(format!("is stalled{}", condition_detail(stalled))),
            (_, Some(unready)) => Health::NotYet(format!("is not ready{}", condition_detail(unready))),
            _ => Health::Healthy,
        },
    }
}

/// Why a workload's Pods do not run, if one of them says so and the account may ask.
pub async fn pod_problem(session: &Session, live: &Object) -> Option<String> {
    let labels = live.0.pointer("/spec/selector/matchLabels")?.as_object()?;
    let query: Vec<_> =
        labels.iter().map(|(key, value)| format!("{key}%3D{}", value.as_str().unwrap_or_default())).collect();
    let path = format!("/api/v1/namespaces/{}/pods?limit=20&labelSelector={}", live.id().namespace, query.join(","));
    let pods = session.fetch(&path).await.ok()??;
    pods["items"].as_array()?.iter().find_map(|pod| {
        let (pod, name) = (Object(pod.clone()), pod["metadata"]["name"].as_str()?);
        let containers = ["initContainerStatuses", "containerStatuses"].map(|field| pod.0["status"][field].as_array());
        let stuck = containers.into_iter().flatten().flatten().filter(|it| it["ready"] != true).find_map(|container| {
            match container["state"]["waiting"]["reason"].as_str() {
                // One text for each turn of the loop, or every turn would be a write.
                _ if container["restartCount"].as_i64() > Some(0) => Some("keeps crashing"),
                Some("ErrImagePull" | "ImagePullBackOff") => Some("cannot pull its image"),
                Some("CreateContainerConfigError") => Some("is missing a Secret or ConfigMap"),
                _ => None,
            }
        });
        let unscheduled =
            || condition(&pod, "PodScheduled").filter(|it| it["status"] == "False").map(|_| "cannot be scheduled");
        Some(format!("Pod {name} {}", stuck.or_else(unscheduled)?))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn health(version: &str, kind: &str, spec: Value, status: Value) -> Health {
        let object = Object(
            json!({"apiVersion": version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status}),
        );
        of(&object.id(), &object)
    }

    #[test]
    fn old_pods_that_still_serve_do_not_make_an_update_healthy() {
        let deployment = |seen, all, updated, available| {
            let status = json!({"observedGeneration": seen, "replicas": all, "updatedReplicas": updated, "availableReplicas": available});
            health("apps/v1", "Deployment", json!({"replicas": 1}), status) == Health::Healthy
        };
        assert_eq!(
            [deployment(1, 1, 1, 1), deployment(2, 2, 1, 1), deployment(2, 1, 1, 0), deployment(2, 1, 1, 1)],
            [false, false, false, true]
        );
        assert_ne!(health("apps/v1", "DaemonSet", json!({}), json!({})), Health::Healthy);
    }

    #[test]
    fn pods_that_a_strategy_holds_back_need_no_update() {
        let set = |strategy: Value| {
            let status = json!({"observedGeneration": 2, "updatedReplicas": 1, "readyReplicas": 3});
            health("apps/v1", "StatefulSet", json!({"replicas": 3, "updateStrategy": strategy}), status)
                == Health::Healthy
        };
        assert_eq!(
            [json!({}), json!({"type": "OnDelete"}), json!({"rollingUpdate": {"partition": 2}})].map(set),
            [false, true, true]
        );
    }

    #[test]
    fn any_other_kind_is_judged_by_its_conditions() {
        let widget = |type_, status| {
            health(
                "x.io/v1",
                "Widget",
                json!({}),
                json!({"conditions": [{"type": type_, "status": status, "reason": "R"}]}),
            )
        };
        assert_eq!(widget("Ready", "Unknown"), Health::NotYet("is not ready: R".into()));
        assert_eq!(widget("Stalled", "True"), Health::Failed("is stalled: R".into()));
        assert_eq!(widget("Other", "False"), Health::Healthy);
    }
}

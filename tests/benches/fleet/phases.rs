//! The workloads.

use std::time::{Duration, Instant};

use kube::api::DynamicObject;
use rudderpost_api::core::Cluster;
use rudderpost_inmemory::api::InMemoryCluster;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::audit;
use crate::fleet::{Fleet, Part, Shape, condition, resource};
use crate::meter::Reading;
use crate::rig::Rig;

const NEXT_VERSION: &str = "v1.34.3";
/// A wave starts when the one before has converged.
const WAVE: usize = 20;
/// Writes that trail the moment of convergence count too.
const TRAIL: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Create,
    /// Create, with all clusters in one wave.
    Burst,
    Idle,
    /// Of the manager, with the minute after it.
    Restart,
    Upgrade,
    /// Nine in ten clusters gain a worker: first with all well, then while the tenth hang and are asked for one too.
    Outage,
    Delete,
}

impl Phase {
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Create, Self::Burst, Self::Idle, Self::Restart, Self::Upgrade, Self::Outage, Self::Delete];
        all.into_iter().find(|phase| phase.name() == name)
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub async fn run(shape: Shape, phases: &[Phase]) {
    let mut rig = Rig::start().await;
    let (fleet, names) = (Fleet::new(&rig.management, shape), shape.names());
    for &phase in phases {
        if phase == Phase::Outage {
            outage(&rig, &fleet, shape).await;
            audit::require(&fleet, &names).await;
            continue;
        }
        if phase == Phase::Idle {
            sleep(Duration::from_secs(30)).await;
        }
        let (start, began) = (Reading::take(&rig).await, Instant::now());
        match phase {
            Phase::Idle => sleep(Duration::from_secs(120)).await,
            Phase::Restart => {
                rig.manager.terminate().ok();
                rig.manager = rig.spawn_manager();
                sleep(Duration::from_secs(60)).await;
            }
            Phase::Burst => change(&fleet, phase, &names).await,
            _ => {
                for wave in names.chunks(WAVE) {
                    change(&fleet, phase, wave).await;
                }
            }
        }
        let (took, is_quiet) = (began.elapsed(), matches!(phase, Phase::Idle | Phase::Restart));
        let remaining = if phase == Phase::Delete { &[] } else { &names[..] };
        if !is_quiet {
            available(&fleet, remaining).await;
            sleep(TRAIL).await;
        }
        let machines = shape.clusters * (shape.control_planes + shape.workers);
        let writes = Reading::take(&rig).await.report(&start, &title(shape, &phase.name()), took, machines);
        assert!(!is_quiet || writes == 0, "a settled fleet has caused writes");
        audit::require(&fleet, remaining).await;
    }
}

fn title(Shape { clusters, control_planes, workers }: Shape, phase: &str) -> String {
    match clusters {
        0 => format!("no clusters | {phase}"),
        _ => format!("{clusters} × ({control_planes} + {workers}) | {phase}"),
    }
}

async fn available(fleet: &Fleet, clusters: &[String]) {
    let is_available = |it: &DynamicObject| condition(it, "Available").is_some_and(|it| it["status"] == "True");
    fleet.wait(Part::Cluster, clusters, "the availability", |cluster| cluster.is_some_and(is_available)).await;
}

pub async fn change(fleet: &Fleet, phase: Phase, clusters: &[String]) {
    match phase {
        Phase::Delete => {
            for cluster in clusters {
                fleet.delete(&resource::<Cluster>(), cluster).await;
            }
            return fleet.wait(Part::Cluster, clusters, "the end", |cluster| cluster.is_none()).await;
        }
        Phase::Upgrade => {
            fleet.edit(Part::ControlPlane, clusters, json!({"version": NEXT_VERSION})).await;
            upgraded(fleet, Part::ControlPlane, clusters).await;
            fleet.edit(Part::Workers, clusters, json!({"template": {"spec": {"version": NEXT_VERSION}}})).await;
            upgraded(fleet, Part::Workers, clusters).await;
        }
        _ => fleet.create(clusters).await,
    }
    fleet.settled(Part::ControlPlane, clusters).await;
    fleet.settled(Part::Workers, clusters).await;
}

async fn upgraded(fleet: &Fleet, part: Part, clusters: &[String]) {
    let is_new = |data: &Value| {
        data["status"]["versions"] == json!([{"version": NEXT_VERSION, "replicas": data["spec"]["replicas"]}])
    };
    fleet.wait(part, clusters, "the new version", |group| group.is_some_and(|it| is_new(&it.data))).await;
    fleet.settled(part, clusters).await;
}

async fn outage(rig: &Rig, fleet: &Fleet, shape: Shape) {
    let names = shape.names();
    let (hanging, well) = names.split_at(names.len() / 10);
    let resize =
        async |clusters, workers: usize| fleet.edit(Part::Workers, clusters, json!({"replicas": workers})).await;
    for (title_of_phase, outage) in [("scale", Value::Null), ("scale, a tenth hanging", json!("Hang"))] {
        let set = async |outage: &Value| {
            for cluster in hanging {
                fleet.patch(&resource::<InMemoryCluster>(), cluster, &json!({"spec": {"outage": outage}})).await;
            }
        };
        set(&outage).await;
        let (start, began) = (Reading::take(rig).await, Instant::now());
        resize(if outage.is_null() { well } else { &names }, shape.workers + 1).await;
        fleet.settled(Part::Workers, well).await;
        let took = began.elapsed();
        sleep(TRAIL).await;
        Reading::take(rig).await.report(&start, &title(shape, title_of_phase), took, well.len());
        set(&Value::Null).await;
        resize(&names, shape.workers).await;
        audit::require(fleet, &names).await;
    }
}

//! The control plane's part in a rehearsal: the real controller, without keys and without its cluster.

mod etcd;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use rudderpost_api::bootstrap::CERTIFICATES_AVAILABLE;
use rudderpost_api::controlplane::{INITIALIZED_ANNOTATION, KubeadmControlPlane};
use rudderpost_api::core::Cluster;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::forecast::{Cause, MachineForecast, OwnerForecast, as_if_unapproved, demand_approval};
use rudderpost_machines::updates::wants_edits;
use rudderpost_runtime::rehearsal::Rehearsal;
use rudderpost_runtime::{Controller, Error, Outcome, Plan, Result, View, Writer, metadata};

use crate::ControlPlane;
use crate::observe::{self, EtcdReadings};
use crate::plan::{self, Action};
use crate::snapshot::{ObservedMachine, Snapshot, WorkloadState};

pub async fn register_controllers(rehearsal: &mut Rehearsal) -> Result<()> {
    let etcd = etcd::Etcd::new(&rehearsal.view().list_all().await?);
    rehearsal.add(Rehearsed(ControlPlane::new(Arc::new(etcd))));
    Ok(())
}

struct Rehearsed(ControlPlane);

impl Controller for Rehearsed {
    type Kind = KubeadmControlPlane;
    type Snapshot = Snapshot;
    type Action = Action;

    const FINALIZER: Option<&'static str> = ControlPlane::FINALIZER;

    async fn observe(&self, control_plane: Arc<KubeadmControlPlane>, view: &View) -> Result<Snapshot> {
        // A cached reading would never expire, because the clock of a rehearsal stands still.
        let mut snapshot = observe::observe(control_plane, view, &*self.0.hosts, &EtcdReadings::default()).await?;
        // The cluster seems empty here. In this state the Machines keep the health that was last found.
        if !matches!(snapshot.workload, WorkloadState::Unreachable { .. }) {
            snapshot.workload = WorkloadState::Connecting;
        }
        if let Some(installed) = &mut snapshot.installed {
            let data = Some([("ClusterConfiguration".into(), "{}".into())].into());
            installed.kubeadm_config = Some(Arc::new(ConfigMap { data, ..Default::default() }));
        }
        Ok(snapshot)
    }

    fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan<KubeadmControlPlane, Action> {
        let mut plan = plan::plan_with(snapshot, now, |plan, snapshot, _, _, _| {
            let fault = snapshot.control_plane.condition(CERTIFICATES_AVAILABLE).filter(|it| it.is_false());
            fault.inspect(|fault| plan.stall("CertificatesNotAvailable", &fault.message)).is_none()
        });
        if snapshot.machines.iter().any(|observed| observed.machine.node_name().is_some()) {
            metadata::set_annotation(&mut plan.object.metadata, INITIALIZED_ANNOTATION, "true");
        }
        plan.actions.retain(|action| !matches!(action, Action::ChangeWorkload(_) | Action::CreateInWorkload(_)));
        plan
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot, writer: &Writer) -> Result<()> {
        let is_unwatched = matches!(action, Action::Etcd { .. });
        self.0.apply(action, snapshot, writer).await?;
        // The next pass has to see what has become of etcd, and no write would bring that pass about.
        if is_unwatched { Err(Error::Stale("etcd".into())) } else { Ok(()) }
    }
}

/// Of each KubeadmControlPlane that a Cluster refers to.
pub async fn owner_forecasts(rehearsal: &Rehearsal) -> Result<Vec<OwnerForecast>> {
    let (view, mut owner_forecasts) = (rehearsal.view(), Vec::new());
    for cluster in view.list_all::<Cluster>().await? {
        let Some(owner) = cluster.spec.control_plane_ref.clone().filter(ObjectRef::is::<KubeadmControlPlane>) else {
            continue;
        };
        let found = view.get::<KubeadmControlPlane>(&owner.name).await?;
        let Some(control_plane) = found.filter(|it| !it.is_deleting()) else { continue };
        let own = outlook(&control_plane, cluster.name(), &view).await;
        let own =
            own.unwrap_or_else(|error| OwnerForecast { unreadable: Some(error.to_string()), ..Default::default() });
        owner_forecasts.push(OwnerForecast {
            owner,
            cluster: cluster.name().into(),
            outcome: Outcome::of(&*control_plane),
            ..own
        });
    }
    Ok(owner_forecasts)
}

async fn outlook(control_plane: &Arc<KubeadmControlPlane>, cluster: &str, view: &View) -> Result<OwnerForecast> {
    let template = view.provider(&control_plane.spec.machine_template.spec.infrastructure_ref).await?;
    let (mut snapshot, now) =
        (Snapshot { control_plane: control_plane.clone(), template, ..Default::default() }, view.now());
    observe::set_machines(&mut snapshot, view.list(cluster).await?, view).await?;
    let mut demanding = snapshot.clone();
    let allows_updates = demanding.template.as_mut().is_some_and(demand_approval);
    let prospect = |observed: &ObservedMachine| {
        let differences = plan::differences(control_plane, observed, now);
        let judge =
            |machine| plan::decision(&demanding, &ObservedMachine { machine, ..observed.clone() }, &differences, now);
        let for_edits = wants_edits(&observed.machine).then(Cause::pending_edits);
        MachineForecast {
            machine: observed.machine.clone(),
            decision: plan::decision(&snapshot, observed, &differences, now),
            not_in_place: as_if_unapproved(&observed.machine, judge).filter(|_| allows_updates),
            causes: differences.into_iter().chain(for_edits).collect(),
        }
    };
    let size = control_plane.spec.replicas.unwrap_or_else(|| plan::default_size(snapshot.machines.len()));
    Ok(OwnerForecast {
        desired: size.try_into().unwrap_or_default(),
        machines: snapshot.machines.iter().map(prospect).collect(),
        scheduled: plan::rollout_after(control_plane).filter(|after| now < *after),
        ..Default::default()
    })
}

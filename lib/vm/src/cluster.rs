//! An infrastructure cluster: its login, its endpoint and its zones. It is deleted after its machines, and its Secret
//! after it, so that `kubectl delete -f` of everything still deletes every VM.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::condition::READY;
use rudderpost_api::core::Cluster;
use rudderpost_api::meta::ApiEndpoint;
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};
use rudderpost_runtime::metadata::{add_finalizer, has_finalizer, remove_finalizer};
use rudderpost_runtime::{Change, Controller, Error, Outcome, Result, View, Waker, Writer};

use crate::EndpointState::{Absent, Changing, Complete, Unmanaged};
use crate::api::{Initialization, Kind};
use crate::blockers::{copied_owner_id, request_in_doubt, title};
use crate::controller::CloudController;
use crate::pending::PendingRequest;
use crate::poll::PollResult;
use crate::session::Session;
use crate::{Cloud, ClusterState, DesiredEndpoint, EndpointState, OwnerId};

/// On a Secret, followed by the `ownerID` of a cluster that needs it.
pub const CREDENTIALS_FINALIZER: &str = "rudderpost.cluster.x-k8s.io/cloud-";
const DEFAULT_PORT: i32 = 6443;

type Plan<C> = rudderpost_runtime::Plan<<C as Cloud>::Cluster, Action>;
/// The value for `spec.siteID`, and the state of the cluster's resources.
type SiteState = (String, ClusterState);
type Polled = PollResult<SiteState>;
pub type ClusterController<C> = CloudController<C, SiteState>;

pub struct Snapshot<C: Cloud> {
    object: Arc<C::Cluster>,
    cluster: Option<Arc<Cluster>>,
    new_id: OwnerId,
    /// The names of its machines, while it is being deleted.
    machines: Vec<String>,
    /// The Secrets whose finalizer has to come or go.
    secrets: Vec<Arc<Secret>>,
    work: Result<(Session<C>, DesiredEndpoint, Polled), Outcome>,
    waker: Waker,
}

pub enum Action {
    ChangeSecret(Box<Change>),
    Build(PendingRequest),
    Delete(PendingRequest),
}

fn finalizer(id: &OwnerId) -> String {
    format!("{CREDENTIALS_FINALIZER}{}", id.as_str())
}

/// The Secret that it has to keep. A deletion ends by removing `siteID`, and needs no credentials from then on.
fn needed_secret<K: Kind<Shared = crate::api::CloudAccess>>(object: &K) -> Option<&str> {
    let access = object.shared();
    (!object.is_deleting() || access.site_id.is_some()).then_some(&access.credentials_ref.name)
}

fn endpoint<C: Cloud>(Snapshot { object, cluster, .. }: &Snapshot<C>) -> ApiEndpoint {
    let of_cluster = cluster.as_ref().and_then(|cluster| cluster.spec.control_plane_endpoint.clone());
    object.shared().control_plane_endpoint.clone().or(of_cluster).unwrap_or_default()
}

impl<C: Cloud> Controller for ClusterController<C> {
    type Kind = C::Cluster;
    type Snapshot = Snapshot<C>;
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some("rudderpost.cluster.x-k8s.io/cloud-cluster");

    async fn observe(&self, object: Arc<C::Cluster>, view: &View) -> Result<Snapshot<C>> {
        let mut snapshot = Snapshot {
            new_id: OwnerId::new(&*object),
            object: object.clone(),
            cluster: view.cluster(),
            machines: Vec::new(),
            secrets: Vec::new(),
            work: Err(Outcome::Done),
            waker: view.waker(),
        };
        let owner = object.shared().owner_id.clone().filter(|id| id.belongs_to(&*object));
        let Some(owner) = owner else { return Ok(snapshot) };
        for metadata in view.all_secret_metadata().await? {
            let name = metadata.name.as_deref().unwrap_or_default();
            if has_finalizer(&metadata, &finalizer(&owner)) != (needed_secret(&*object) == Some(name)) {
                snapshot.secrets.extend(view.get_live(name).await?);
            }
        }
        if needed_secret(&*object).is_none() {
            self.sessions.close(&object);
            return Ok(snapshot);
        }
        let machines = match Self::cluster_name(&object) {
            Some(name) if object.is_deleting() => view.list_live::<C::Machine>(name).await?,
            Some(name) => view.list(name).await?,
            None => Vec::new(),
        };
        if object.is_deleting() && !machines.is_empty() {
            snapshot.machines = machines.iter().map(|machine| title(&**machine)).collect();
            return Ok(snapshot);
        }
        // A load balancer has to follow these at once.
        let members = machines.iter().filter(|machine| machine.label(labels::CONTROL_PLANE).is_some());
        let members = format!("{:?}", members.map(|it| &it.shared().provider_id).collect::<Vec<_>>());
        let ApiEndpoint { host, port } = endpoint(&snapshot);
        let desired =
            DesiredEndpoint { name: owner.unique_name(object.name()), owner, host, port: port.unwrap_or(DEFAULT_PORT) };
        let session = self.sessions.open(object.clone(), view).await?;
        let work = async {
            let session = session?;
            let look = async { Ok((session.cloud.site_id().await?, session.cloud.cluster_state(&desired).await?)) };
            let is_settled =
                |(_, state): &SiteState| !object.is_deleting() && matches!(state.endpoint, Unmanaged | Complete(_));
            let reading = self.poller.read(&*object, &session, &members, look, is_settled).await?;
            Ok((session, desired, reading))
        };
        snapshot.work = work.await.map_err(|fault: crate::Fault| fault.outcome(&title(&*object)));
        Ok(snapshot)
    }

    fn plan(snapshot: &Snapshot<C>, now: Timestamp) -> Plan<C> {
        let mut plan = Plan::<C>::new(&*snapshot.object);
        decide(&mut plan, snapshot, now);
        // A cloud that does not answer takes no endpoint away.
        if let Some(blocker) = plan.outcome.blocker().filter(|_| !plan.is_true(READY)).cloned() {
            plan.set(Condition::new(READY, false, &blocker.reason).with_message(blocker.message));
        }
        plan
    }

    async fn apply(&self, action: Action, snapshot: &Snapshot<C>, writer: &Writer) -> Result<()> {
        let work = || snapshot.work.as_ref().map_err(|_| Error::other("the cloud was not read in this reconcile"));
        let object = &*snapshot.object;
        match action {
            Action::ChangeSecret(change) => return writer.change(&change).await,
            Action::Build(stored) => {
                let (session, desired, reading) = work()?;
                let calls = session.cloud.build_endpoint(desired);
                self.poller.act(object, session.interval(), (stored, &reading.pending), calls).await;
            }
            Action::Delete(stored) => {
                let (session, desired, reading) = work()?;
                writer.confirm().await?;
                let calls = session.cloud.delete_endpoint(desired);
                self.poller.act(object, session.interval(), (stored, &reading.pending), calls).await;
            }
        }
        snapshot.waker.wake();
        Ok(())
    }
}

fn decide<C: Cloud>(plan: &mut Plan<C>, snapshot: &Snapshot<C>, now: Timestamp) {
    let (object, subject) = (&*snapshot.object, title(&*snapshot.object));
    let owner = match &object.shared().owner_id {
        Some(owner) if owner.belongs_to(object) => owner,
        _ if object.is_deleting() => return plan.release = true,
        Some(_) => return plan.block(&copied_owner_id(&subject)),
        None if snapshot.cluster.is_none() => {
            let message = format!("{subject} is waiting for the Cluster that names it in spec.infrastructureRef");
            return plan.wait("WaitingForCluster", message);
        }
        None => return plan.object.shared_mut().owner_id = Some(snapshot.new_id.clone()),
    };
    for secret in &snapshot.secrets {
        let change = Change::of(&**secret, |secret| match needed_secret(object) == Some(secret.name()) {
            true if !secret.is_deleting() => add_finalizer(&mut secret.metadata, &finalizer(owner)),
            true => {}
            false => remove_finalizer(&mut secret.metadata, &finalizer(owner)),
        });
        plan.actions.extend(change.map(|change| Action::ChangeSecret(change.into())));
    }
    if needed_secret(object).is_none() {
        return plan.release = true;
    }
    if let Some(machine) = snapshot.machines.first() {
        let message = format!("{subject} is waiting for its machines to be deleted, including {machine}");
        return plan.wait("WaitingForMachines", message);
    }
    let reading = match &snapshot.work {
        Ok((.., reading)) => reading,
        Err(outcome) => return plan.block(outcome),
    };
    reading.record(plan, now);
    if let Some(fault) = reading.found.as_ref().err().or(reading.refusal.as_ref()) {
        plan.block(&fault.outcome(&subject));
    }
    match &reading.found {
        Err(_) => {}
        Ok(None) => plan.wait("WaitingForEndpoint", format!("{subject} is waiting for a task in {} to end", C::TITLE)),
        Ok(Some((_, ClusterState { endpoint: Changing(what), .. }))) => {
            plan.wait("WaitingForEndpoint", format!("{subject} is waiting for its control plane endpoint: {what}"));
        }
        Ok(Some((_, state))) if object.is_deleting() => delete_endpoint::<C>(plan, reading, &state.endpoint, now),
        Ok(Some((id, _))) if object.shared().site_id.is_none() => plan.object.shared_mut().site_id = Some(id.clone()),
        Ok(Some((_, state))) => ensure_endpoint(plan, snapshot, reading, state, now),
    }
}

fn ensure_endpoint<C: Cloud>(
    plan: &mut Plan<C>,
    snapshot: &Snapshot<C>,
    reading: &Polled,
    state: &ClusterState,
    now: Timestamp,
) {
    let (subject, ApiEndpoint { host, port }) = (title(&*snapshot.object), endpoint(snapshot));
    plan.status().set_failure_domains(&state.failure_domains);
    let host = match &state.endpoint {
        Unmanaged => host,
        Complete(found) => host.or(Some(found.clone())),
        other => {
            if *other == Absent {
                plan.set(Condition::plain(READY, false));
            }
            if reading.may_act {
                let pending = PendingRequest::creating(now);
                pending.store(kube::Resource::meta_mut(&mut plan.object));
                plan.act(Action::Build(pending));
            }
            return plan.wait("WaitingForEndpoint", format!("{subject} is creating its control plane endpoint"));
        }
    };
    if host.is_none() {
        let message = format!("{subject} has no control plane endpoint; set spec.controlPlaneEndpoint.host");
        return plan.stall("EndpointMissing", message);
    }
    plan.object.shared_mut().control_plane_endpoint = Some(ApiEndpoint { host, port: port.or(Some(DEFAULT_PORT)) });
    plan.status().initialization = Some(Initialization { provisioned: Some(true) });
    plan.set(Condition::plain(READY, true));
}

fn delete_endpoint<C: Cloud>(plan: &mut Plan<C>, reading: &Polled, endpoint: &EndpointState, now: Timestamp) {
    let (subject, pending) = (title(&plan.object), reading.pending.at(now));
    match (endpoint, pending.until) {
        (Unmanaged | Absent, Some(until)) => plan.block(&request_in_doubt(&subject, until)),
        (Unmanaged | Absent, None) if reading.may_act => plan.object.shared_mut().site_id = None,
        (Unmanaged | Absent, None) => {}
        _ => {
            plan.actions.extend(reading.may_act.then_some(Action::Delete(pending)));
            plan.wait("DeletingEndpoint", format!("{subject} is deleting its control plane endpoint"));
        }
    }
}

//! A cluster's place in a cloud: its login, its endpoint and its zones. It outlasts its machines, and keeps its Secret
//! for as long, so that `kubectl delete -f` of everything still deletes every VM.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::condition::READY;
use rudderpost_api::core::Cluster;
use rudderpost_api::meta::{ApiEndpoint, FailureDomain};
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};
use rudderpost_runtime::metadata::{add_finalizer, has_finalizer, remove_finalizer};
use rudderpost_runtime::{Change, Controller, Error, Outcome, Result, View, Waker, Writer};

use crate::api::{Initialization, Kind};
use crate::machine::copied;
use crate::pending::Pending;
use crate::poll::{Polls, Reading};
use crate::session::{Sessions, Site, title, waiting};
use crate::{Cloud, Endpoint, Front, OwnerId, Survey};

/// On a Secret, followed by the `ownerID` of a cluster that needs it.
pub const CREDENTIALS_FINALIZER: &str = "rudderpost.cluster.x-k8s.io/cloud-";
const DEFAULT_PORT: i32 = 6443;
const MAX_FAILURE_DOMAINS: usize = 100;

type Plan<C> = rudderpost_runtime::Plan<<C as Cloud>::Cluster, Action>;
/// The site's ID, and what is there.
type Seen = (String, Survey);

pub struct Clusters<C: Cloud> {
    sessions: Arc<Sessions<C>>,
    polls: Polls<Seen>,
}

impl<C: Cloud> Clusters<C> {
    pub fn new(sessions: Arc<Sessions<C>>) -> Self {
        Self { sessions, polls: Polls::default() }
    }
}

pub struct Snapshot<C: Cloud> {
    object: Arc<C::Cluster>,
    cluster: Option<Arc<Cluster>>,
    new_id: OwnerId,
    /// The names of its machines, while it is being deleted.
    machines: Vec<String>,
    /// The Secrets whose finalizer has to come or go.
    secrets: Vec<Arc<Secret>>,
    work: Result<(Site<C>, Front, Reading<Seen>), Outcome>,
    waker: Waker,
}

pub enum Action {
    ChangeSecret(Box<Change>),
    Build(Pending),
    Delete(Pending),
}

fn finalizer(id: &OwnerId) -> String {
    format!("{CREDENTIALS_FINALIZER}{}", id.as_str())
}

/// The Secret that it has to keep. A deletion ends by removing `siteID`, and needs no credentials from then on.
fn needed_secret<K: Kind<Shared = crate::api::Access>>(object: &K) -> Option<&str> {
    let access = object.shared();
    (!object.is_deleting() || access.site_id.is_some()).then_some(&access.credentials_ref.name)
}

fn endpoint<C: Cloud>(Snapshot { object, cluster, .. }: &Snapshot<C>) -> ApiEndpoint {
    let of_cluster = cluster.as_ref().and_then(|cluster| cluster.spec.control_plane_endpoint.clone());
    object.shared().control_plane_endpoint.clone().or(of_cluster).unwrap_or_default()
}

impl<C: Cloud> Controller for Clusters<C> {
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
        let Some(owner) = object.shared().owner_id.clone().filter(|id| id.is_of(&*object)) else { return Ok(snapshot) };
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
        let front = Front { name: owner.unique_name(object.name()), owner, host, port: port.unwrap_or(DEFAULT_PORT) };
        let site = self.sessions.open(object.clone(), view).await?;
        let work = async {
            let site = site?;
            let look = async { Ok((site.cloud.site_id().await?, site.cloud.survey(&front).await?)) };
            let is_settled = |(_, survey): &Seen| {
                !object.is_deleting() && matches!(survey.endpoint, Endpoint::Unmanaged | Endpoint::Complete(_))
            };
            let reading = self.polls.read(&*object, &site, &members, look, is_settled).await?;
            Ok((site, front, reading))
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
        let work = || snapshot.work.as_ref().map_err(|_| Error::other("the cloud was not read"));
        let object = &*snapshot.object;
        match action {
            Action::ChangeSecret(change) => return writer.change(&change).await,
            Action::Build(stored) => {
                let (site, front, reading) = work()?;
                let calls = site.cloud.build_endpoint(front);
                self.polls.act(object, site.interval(), (stored, &reading.pending), calls).await;
            }
            Action::Delete(stored) => {
                let (site, front, reading) = work()?;
                writer.confirm().await?;
                let calls = site.cloud.delete_endpoint(front);
                self.polls.act(object, site.interval(), (stored, &reading.pending), calls).await;
            }
        }
        snapshot.waker.wake();
        Ok(())
    }
}

fn decide<C: Cloud>(plan: &mut Plan<C>, snapshot: &Snapshot<C>, now: Timestamp) {
    let (object, subject) = (&*snapshot.object, title(&*snapshot.object));
    let owner = match &object.shared().owner_id {
        Some(owner) if owner.is_of(object) => owner,
        _ if object.is_deleting() => return plan.release = true,
        Some(_) => return plan.block(&copied(&subject)),
        None if snapshot.cluster.is_none() => {
            let message = format!("{subject} is waiting for the Cluster that names it in spec.infrastructureRef");
            return plan.block(&waiting("WaitingForCluster", message));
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
        return plan.wait("WaitingForMachines", format!("{subject} stays until {machine} and any others have gone"));
    }
    let reading = match &snapshot.work {
        Ok((.., reading)) => reading,
        Err(outcome) => return plan.block(outcome),
    };
    reading.keep(plan, now);
    if let Some(fault) = reading.found.as_ref().err().or(reading.refusal.as_ref()) {
        plan.block(&fault.outcome(&subject));
    }
    match &reading.found {
        Err(_) => {}
        Ok(None) => plan.wait("WaitingForEndpoint", format!("{subject} is waiting for a task in {}", C::TITLE)),
        Ok(Some((_, Survey { endpoint: Endpoint::Changing(what), .. }))) => {
            plan.wait("WaitingForEndpoint", format!("{subject} is waiting for its endpoint: {what}"));
        }
        Ok(Some((_, survey))) if object.is_deleting() => remove::<C>(plan, reading, &survey.endpoint, now),
        Ok(Some((id, _))) if object.shared().site_id.is_none() => plan.object.shared_mut().site_id = Some(id.clone()),
        Ok(Some((_, survey))) => provide(plan, snapshot, reading, survey, now),
    }
}

fn provide<C: Cloud>(
    plan: &mut Plan<C>,
    snapshot: &Snapshot<C>,
    reading: &Reading<Seen>,
    survey: &Survey,
    now: Timestamp,
) {
    let (subject, ApiEndpoint { host, port }) = (title(&*snapshot.object), endpoint(snapshot));
    let domain = |name: &String| FailureDomain { name: name.clone(), control_plane: Some(true), ..Default::default() };
    plan.status().failure_domains = survey.failure_domains.iter().take(MAX_FAILURE_DOMAINS).map(domain).collect();
    let host = match &survey.endpoint {
        Endpoint::Unmanaged => host,
        Endpoint::Complete(found) => host.or(Some(found.clone())),
        state => {
            if *state == Endpoint::Absent {
                plan.set(Condition::plain(READY, false));
            }
            if reading.may_act {
                let pending = Pending::creating(now);
                pending.store(kube::Resource::meta_mut(&mut plan.object));
                plan.act(Action::Build(pending));
            }
            return plan.wait("WaitingForEndpoint", format!("{subject} is setting its endpoint up"));
        }
    };
    if host.is_none() {
        let message = format!("{subject} has no endpoint; set spec.controlPlaneEndpoint.host");
        return plan.stall("EndpointMissing", message);
    }
    plan.object.shared_mut().control_plane_endpoint = Some(ApiEndpoint { host, port: port.or(Some(DEFAULT_PORT)) });
    plan.status().initialization = Some(Initialization { provisioned: Some(true) });
    plan.set(Condition::plain(READY, true));
}

fn remove<C: Cloud>(plan: &mut Plan<C>, reading: &Reading<Seen>, endpoint: &Endpoint, now: Timestamp) {
    let (subject, pending) = (title(&plan.object), reading.pending.at(now));
    match (endpoint, pending.until) {
        (Endpoint::Unmanaged | Endpoint::Absent, Some(until)) => plan.block(&crate::machine::in_doubt(&subject, until)),
        (Endpoint::Unmanaged | Endpoint::Absent, None) if reading.may_act => plan.object.shared_mut().site_id = None,
        (Endpoint::Unmanaged | Endpoint::Absent, None) => {}
        _ => {
            plan.actions.extend(reading.may_act.then_some(Action::Delete(pending)));
            plan.wait("DeletingEndpoint", format!("{subject} is deleting its endpoint"));
        }
    }
}

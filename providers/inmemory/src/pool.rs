//! InMemoryMachinePool: keeps as many InMemoryMachines as its MachinePool asks for, and replaces them one at a time.

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_api::annotations::DELETE_MACHINE;
use rudderpost_api::condition::{BOOTSTRAP_CONFIG_READY, READY};
use rudderpost_api::core::{Machine, MachinePool};
use rudderpost_api::{Condition, Conditioned, MetaExt, labels};
use rudderpost_runtime::{Controller, Result, Target, View, Writer, metadata};
use rudderpost_vm::api::Initialization;

use crate::api::{InMemoryMachine, InMemoryMachinePool, InMemoryMachineSpec};

/// On a server: the pool's template when it was made. Its own spec may be edited, to rehearse a fault.
const MADE_FROM: &str = "rudderpost.cluster.x-k8s.io/pool-template";

type Plan = rudderpost_runtime::Plan<InMemoryMachinePool, Action>;
/// With its Machine, once it has one.
type Server = (Arc<InMemoryMachine>, Option<Arc<Machine>>);

pub struct PoolController;

pub struct Snapshot {
    object: Arc<InMemoryMachinePool>,
    pool: Option<Arc<MachinePool>>,
    servers: Vec<Server>,
    /// For the names of new servers.
    random: String,
}

pub enum Action {
    Create(Box<InMemoryMachine>),
    /// A Machine, which drains its Node and takes its server with it.
    Delete(Box<Target>),
}

impl Controller for PoolController {
    type Kind = InMemoryMachinePool;
    type Snapshot = Snapshot;
    type Action = Action;
    const FINALIZER: Option<&'static str> = None;

    async fn observe(&self, object: Arc<InMemoryMachinePool>, view: &View) -> Result<Snapshot> {
        let (pool, mut servers) = (view.owner::<MachinePool>(&*object).await?, Vec::new());
        if let Some(pool) = &pool {
            for server in view.list::<InMemoryMachine>(&pool.spec.cluster_name).await? {
                if server.owner_name::<InMemoryMachinePool>() == Some(object.name()) {
                    servers.push((server.clone(), view.get(server.name()).await?));
                }
            }
        }
        Ok(Snapshot { object, pool, servers, random: rudderpost_machines::random_suffix() })
    }

    fn plan(snapshot: &Snapshot, _: Timestamp) -> Plan {
        let mut plan = Plan::new(&*snapshot.object);
        // Until then the pool may still name the data of its earlier bootstrap config.
        let has_data = |it: &&MachinePool| {
            it.is_true(BOOTSTRAP_CONFIG_READY) && it.observed_generation() == it.metadata.generation
        };
        match snapshot.pool.as_deref().filter(has_data) {
            Some(pool) if !snapshot.object.is_deleting() && !pool.is_deleting() => scale(&mut plan, snapshot, pool),
            _ => plan.wait(
                "WaitingForMachinePool",
                "Waiting for a MachinePool that refers to it, and for its bootstrap data",
            ),
        }
        let ids = snapshot.servers.iter().filter_map(|(server, _)| Some(server.spec.provider_id.as_ref()?.to_string()));
        plan.object.spec.provider_id_list = ids.collect();
        let replicas = plan.object.spec.provider_id_list.len() as i32;
        let status = plan.status();
        (status.replicas, status.infrastructure_machine_kind) = (Some(replicas), Some("InMemoryMachine".into()));
        let is_provisioned = status.initialization.is_some();
        plan.set(Condition::plain(READY, is_provisioned));
        plan
    }

    async fn apply(&self, action: Action, _: &Snapshot, writer: &Writer) -> Result<()> {
        match action {
            Action::Create(server) => writer.create(&*server).await.map(drop),
            Action::Delete(machine) => writer.delete(&machine).await,
        }
    }
}

fn scale(plan: &mut Plan, Snapshot { object, servers, random, .. }: &Snapshot, pool: &MachinePool) {
    plan.status().initialization = Some(Initialization { provisioned: Some(true) });
    let (wanted, desired) = (&pool.spec.template.spec, pool.spec.replicas.unwrap_or(1) as usize);
    let template = serde_json::json!(object.spec.template).to_string();
    let is_outdated = |(server, machine): &Server| {
        let differs =
            |it: &Machine| it.spec.version != wanted.version || it.spec.bootstrap.data() != wanted.bootstrap.data();
        machine.as_deref().is_some_and(differs) || server.annotation(MADE_FROM) != Some(&template)
    };
    let mut staying: Vec<&Server> =
        servers.iter().filter(|(_, machine)| !machine.as_ref().is_some_and(|it| it.is_deleting())).collect();
    let outdated = staying.iter().filter(|it| is_outdated(it)).count();
    for index in staying.len()..desired + usize::from(outdated > 0 && desired > 0) {
        let name = rudderpost_machines::Naming::after(object.name())
            .name(&rudderpost_machines::suffix(labels::fnv1a(format!("{random}{index}").as_bytes())));
        let mut server = InMemoryMachine::new(
            &name,
            InMemoryMachineSpec { settings: object.spec.template.clone(), provider_id: None },
        );
        server.metadata.namespace = object.metadata.namespace.clone();
        metadata::set_label(&mut server.metadata, labels::CLUSTER_NAME, &pool.spec.cluster_name);
        metadata::set_label(&mut server.metadata, labels::POOL_NAME, &labels::value_for_name(pool.name()));
        metadata::set_annotation(&mut server.metadata, MADE_FROM, &template);
        metadata::set_owner(&mut server.metadata, &**object);
        plan.act(Action::Create(server.into()));
    }
    let is_ready = |(_, machine): &Server| machine.as_ref().is_some_and(|it| it.is_true(READY));
    let is_marked = |(_, machine): &Server| machine.as_ref().is_some_and(|it| it.annotation(DELETE_MACHINE).is_some());
    // An outdated server goes once the one that was made for it is ready.
    let spared = usize::from(outdated > 0 && desired > 0 && !staying.iter().all(|it| is_outdated(it) || is_ready(it)));
    staying.sort_by_key(|it| (!is_marked(it), !is_outdated(it), is_ready(it), std::cmp::Reverse(it.0.created())));
    let surplus = staying.iter().take(staying.len().saturating_sub(desired + spared));
    plan.actions
        .extend(surplus.filter_map(|(_, machine)| machine.as_deref()).map(|it| Action::Delete(Target::of(it).into())));
}

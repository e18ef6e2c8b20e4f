//! Has the controllers rehearse one namespace, and says of each owner of Machines what came of it.

use std::time::Instant;

use anyhow::{Result, bail};
use jiff::Timestamp;
use kube::core::DynamicObject;

use rudderpost_core::forecast::FastForward;
use rudderpost_ops_providers::host_pools;
use rudderpost_runtime::rehearsal::Rehearsal;

use super::report::Owner;
use super::state::SimulatedState;
use super::{changes, hosts, live, topologies, waits};

#[derive(Clone, Copy)]
pub struct Clock {
    pub now: Timestamp,
    pub deadline: Option<Instant>,
}

pub struct Rehearsed {
    pub owners: Vec<Owner>,
    pub end: SimulatedState,
}

/// If two objects have the same name, the later one is used.
pub async fn rehearse(
    namespace: &str,
    objects: &[DynamicObject],
    fast_forward: &FastForward,
    clock: Clock,
) -> Result<Rehearsed> {
    let (rehearsal, mut start, mut rest, mut lifted) = loop {
        let mut rehearsal = register_controllers(namespace, objects.to_vec(), fast_forward, clock.now).await?;
        let start = SimulatedState::of(&rehearsal).await?;
        let rest = play(&mut rehearsal, clock).await?;
        if fast_forward.bar_unfinished(&rest.owner_forecasts) {
            continue;
        }
        // What a pause or an approval holds up is played too, so that its Machines and its need for hosts are known.
        let is_held = rudderpost_machines::forecast::unpause_and_approve(&rehearsal, &rest.owner_forecasts)?;
        let lifted = if is_held { Some(play(&mut rehearsal, clock).await?) } else { None };
        if lifted.as_ref().is_none_or(|lifted| !fast_forward.bar_unfinished(&lifted.owner_forecasts)) {
            break (rehearsal, start, rest, lifted);
        }
    };
    if let Some(objects) = topologies::with_final_specs(objects, &rehearsal) {
        start = SimulatedState::of(&register_controllers(namespace, objects, fast_forward, clock.now).await?).await?;
    }
    lifted.iter_mut().chain([&mut rest]).for_each(|state| state.add_deleted_owners(&start));
    let end = lifted.as_ref().unwrap_or(&rest);

    let (mut owners, mut demands) = (Vec::new(), Vec::new());
    for last in &end.owner_forecasts {
        let held = rest.forecast_of(&last.owner).unwrap_or(last);
        let eventual = changes::between(&start, end, last);
        let demand = hosts::demand(&start, end, last, &eventual, &rehearsal).await?;
        let changes = changes::with_held_states(eventual, changes::between(&start, &rest, held));
        let mut waits = waits::of(&start, &rest, held);
        let later: Vec<_> = waits::of(&start, end, last).into_iter().filter(|wait| !waits.contains(wait)).collect();
        waits.extend(later);
        let current = start.machines_of(&last.owner).iter();
        owners.push(Owner {
            kind: last.owner.kind.clone(),
            namespace: namespace.into(),
            name: last.owner.name.clone(),
            cluster: last.cluster.clone(),
            current: current.filter(|it| start.has_server(&it.machine)).count(),
            desired: last.desired,
            after: last.followed.as_ref().map(ToString::to_string),
            changes,
            hosts: None,
            waits,
        });
        demands.push(demand);
    }
    let names: Vec<String> = owners.iter().map(ToString::to_string).collect();
    for (index, owner) in owners.iter_mut().enumerate() {
        owner.hosts = hosts::supply(index, &demands, &names);
    }
    Ok(Rehearsed { owners, end: lifted.unwrap_or(rest) })
}

pub async fn register_controllers(
    namespace: &str,
    objects: Vec<DynamicObject>,
    fast_forward: &FastForward,
    now: Timestamp,
) -> Result<Rehearsal> {
    let mut rehearsal = Rehearsal::new(namespace, live::own_crds().chain(objects).collect(), now).await?;
    host_pools().for_each(|pool| pool.join_rehearsal(&mut rehearsal));
    rudderpost_controlplane::forecast::register_controllers(&mut rehearsal).await?;
    rudderpost_core::forecast::register_controllers(&mut rehearsal, fast_forward).await?;
    Ok(rehearsal)
}

async fn play(rehearsal: &mut Rehearsal, clock: Clock) -> Result<SimulatedState> {
    loop {
        if !rehearsal.play(clock.deadline).await? {
            bail!(
                "the plan was not finished when --timeout ran out. Raise --timeout, or plan fewer Machines at a time"
            );
        }
        // A topology may have made or edited their objects meanwhile.
        if !rudderpost_core::forecast::assume_providers(rehearsal).await? {
            return SimulatedState::of(rehearsal).await;
        }
    }
}

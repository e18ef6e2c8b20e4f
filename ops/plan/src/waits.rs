//! Why an owner makes no further progress, as its controller reports it.

use itertools::Itertools;
use rudderpost_api::condition::STALLED;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::forecast::OwnerForecast;
use rudderpost_runtime::{Blocker, Outcome};

use super::report::Wait;
use super::state::SimulatedState;

/// Takes the place of a name that the rehearsal has made up.
const NEW: &str = "(new)";

/// `forecast` is of `end`.
pub fn of(start: &SimulatedState, end: &SimulatedState, forecast: &OwnerForecast) -> Vec<Wait> {
    let cluster = end.cluster(&forecast.cluster).filter(|cluster| !cluster.infrastructure_provisioned());
    let mut starting = forecast.machines.iter().map(|it| &*it.machine).filter(|it| it.node_name().is_none());
    let outcomes = match cluster {
        Some(cluster) => vec![Outcome::of(cluster)],
        None => [Some(forecast.outcome.clone()), starting.next().map(Outcome::of)].into_iter().flatten().collect(),
    };
    let mut blockers: Vec<&Blocker> = outcomes.iter().filter_map(Outcome::blocker).collect();
    // An owner may quote its Machine word for word; that repeat is not shown.
    blockers.dedup_by(|machines, owners| owners.message.contains(&machines.message));

    let has_failure = forecast.machines.iter().any(|it| it.machine.is_true(STALLED) || it.machine.rollback().is_some());
    let all = end.owner_forecasts.iter().flat_map(|forecast| &forecast.machines);
    let invented: Vec<&str> = all.filter(|it| start.find(&it.machine).is_none()).map(|it| it.machine.name()).collect();
    let wait = |Blocker { reason, message }: &Blocker| {
        // The end of a host's log follows a failure's first line, and plans get pasted into reviews.
        let lines = message.lines().take(if has_failure { 1 } else { usize::MAX });
        let message = lines.map(str::trim).join(" ");
        let message = invented.iter().fold(message, |message, name| message.replace(name, NEW));
        Wait { reason: reason.clone(), message }
    };
    blockers.into_iter().map(wait).collect()
}

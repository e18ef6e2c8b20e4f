//! An owner's answer to requests for operations on its workers: yes, while enough of the others serve.

use jiff::Timestamp;
use kube::core::object::HasStatus;
use rudderpost_api::condition::NODE_READY;
use rudderpost_api::core::Machine;
use rudderpost_api::operation::{Kind, Operation};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_machines::operations;
use rudderpost_runtime::conditions::name_list;
use rudderpost_runtime::{Object, Plan};

use crate::delete_order::is_available;
use crate::remediation::Actions;

/// How many more Machines may be taken out of service.
pub struct Allowance<'a> {
    /// Read live, and without those that are going.
    machines: Vec<&'a Machine>,
    granted: Vec<&'a str>,
    at_once: usize,
    fewest: usize,
    /// Why there is no telling which Machines serve.
    doubt: Option<&'a str>,
}

impl<'a> Allowance<'a> {
    pub fn new(machines: Vec<&'a Machine>, desired: usize, at_once: usize, doubt: Option<&'a str>) -> Self {
        Self { machines, granted: Vec::new(), at_once, fewest: desired.saturating_sub(at_once), doubt }
    }

    pub fn is_taken(&self, machine: &Machine) -> bool {
        machine.has_operation() || self.granted.contains(&machine.name())
    }

    /// The error ends a sentence.
    pub fn take(&mut self, machine: &'a Machine) -> Result<(), String> {
        let names = |test: &dyn Fn(&Machine) -> bool| -> Vec<&str> {
            self.machines.iter().filter(|it| test(it)).map(|it| it.name()).collect()
        };
        let is_repaired = |it: &Machine| it.operation().is_some_and(|operation| operation.kind == Kind::Repair);
        let is_for_repair = machine.request(Kind::Repair).is_some();
        let busy = names(&|it| self.is_taken(it) && (is_for_repair || !is_repaired(it)));
        let serving = names(&|it| is_available(it) && !self.is_taken(it)).len();
        let Self { at_once, fewest, .. } = *self;
        if let Some(cause) = self.doubt {
            return Err(cause.to_owned());
        } else if at_once == 0 {
            return Err("spec.rollout.strategy.rollingUpdate.maxUnavailable is 0. Raise it, or unset it".into());
        } else if busy.len() >= at_once {
            let busy = name_list("Machine", &busy);
            return Err(format!("maxUnavailable allows {at_once} at a time, and work is in progress on {busy}"));
        } else if is_available(machine) && serving <= fewest {
            return Err(format!("only {serving} Machines are available, and maxUnavailable requires {fewest}"));
        }
        self.granted.push(machine.name());
        Ok(())
    }
}

pub fn plan<K, A>(plan: &mut Plan<K, A>, allowance: &mut Allowance, now: Timestamp)
where
    K: Object + HasStatus<Status: Default>,
    A: Actions,
{
    let open = allowance.machines.iter().filter(|machine| !machine.has_operation());
    let mut open: Vec<_> = open.filter_map(|machine| Some((*machine, machine.open_request()?))).collect();
    open.sort_by_key(|(_, (kind, _))| *kind);
    for (machine, (kind, request)) in open {
        let answer = match kind {
            _ if machine.node_name().is_none() => Err("the Machine has no Node yet".into()),
            // It costs nothing. A Node that is Ready still runs Pods, whatever its health check says.
            Kind::Repair if !machine.is_true(NODE_READY) => Ok(()),
            _ => allowance.take(machine),
        };
        plan.actions.extend(match answer {
            Ok(()) => operations::advance(machine, &Operation::new(kind, request.id, now)).map(A::GRANT),
            Err(cause) => operations::defer(machine, "TooFewAvailable", &cause, now).map(A::UPDATE),
        });
    }
}

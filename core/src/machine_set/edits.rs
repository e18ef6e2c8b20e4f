//! A MachineSet replaces no Machine for an edit to its template, so one without a deployment says which lack it.

use rudderpost_api::MetaExt;
use rudderpost_api::annotations::CLONED_FROM_NAME;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{MachineDeployment, MachineSet};
use rudderpost_api::meta::ObjectRef;
use rudderpost_machines::edits::{PendingEdits, Remedy};
use rudderpost_runtime::Plan;
use rudderpost_runtime::conditions::name_list;

use super::{Action, Member, Snapshot};

pub fn report(plan: &mut Plan<MachineSet, Action>, Snapshot { set, members, .. }: &Snapshot) {
    if set.owner_name::<MachineDeployment>().is_some() {
        return PendingEdits::default().report(plan);
    }
    let mut pending = PendingEdits::of_all(members.iter().map(|member| &*member.machine));
    let wanted = &set.spec.template.spec;
    let is_from_another = |object: &Option<ProviderObject>, template: Option<&ObjectRef>| {
        let origin = object.as_ref().and_then(|it| it.object.annotation(CLONED_FROM_NAME));
        origin.zip(template).is_some_and(|(origin, template)| origin != template.name)
    };
    let is_outdated = |Member { machine, providers }: &&Member| {
        let differs = machine.spec.version != wanted.version
            || machine.spec.failure_domain != wanted.failure_domain
            || is_from_another(&providers.config, wanted.bootstrap.config_ref.as_ref())
            || is_from_another(&providers.infrastructure, Some(&wanted.infrastructure_ref));
        differs && !machine.is_deleting()
    };
    let names: Vec<&str> = members.iter().filter(is_outdated).map(|member| member.machine.name()).collect();
    if !names.is_empty() {
        pending.add(Remedy::NewMachine, &format!("spec.template has changed for {}", name_list("Machine", &names)));
        pending.advise("To replace these Machines, delete them one at a time. This wipes their servers".into());
    }
    pending.report(plan);
}

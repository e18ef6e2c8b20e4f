use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rudderpost_api::controlplane::{RESTORE_CLEARANCE_ANNOTATION, Restore, RestoreClearance};

use super::*;

const OLD: &str = "cp-xxxxx";

fn order() -> Restore {
    Restore { format: Restore::FORMAT, id: "order".into(), path: "/snapshot".into() }
}

impl Snapshot {
    /// Neither etcd nor the API server answers, and there is an order to restore.
    fn in_ruins() -> Self {
        let workload = WorkloadState::Unreachable { since: minute(0), cause: "refused".into() };
        let mut snapshot = Self { workload, installed: None, ..running() };
        snapshot.reading.as_mut().unwrap().survey = Ok(Survey::default().into());
        metadata::set_annotation(&mut snapshot.edit().metadata, RESTORE_ANNOTATION, &order().to_text());
        snapshot
    }

    fn cleared(mut self, id: &str, machines: &[&str], until: i64) -> Self {
        let machines = machines.iter().map(|name| (*name).to_owned()).collect();
        let clearance = RestoreClearance { format: 1, id: id.into(), machines, until: Time(minute(until)) };
        metadata::set_annotation(&mut self.edit().metadata, RESTORE_CLEARANCE_ANNOTATION, &clearance.to_text());
        self
    }

    /// With the order's Machine, which has restored the cluster if it has a ProviderID.
    fn with_new_machine(mut self, provider_id: Option<&str>) -> Self {
        let mut new = self.machines[0].clone();
        let machine = Arc::make_mut(&mut new.machine);
        (machine.metadata.name, machine.status, machine.spec.provider_id) =
            (Some("new".into()), None, parse(json!(provider_id)));
        metadata::remove_annotation(&mut machine.metadata, ETCD_MEMBER_ANNOTATION);
        metadata::set_annotation(&mut machine.metadata, RESTORE_ANNOTATION, &order().to_text());
        self.machines.push(new);
        self
    }

    /// The Machines that are deleted, whether one is made, and whether the order still stands.
    fn effect(&self) -> (Vec<String>, bool, bool) {
        let planned = self.plan();
        let creates = planned.actions.iter().any(|action| matches!(action, Action::CreateMachine(_)));
        (deletions(&planned), creates, planned.object.annotation(RESTORE_ANNOTATION).is_some())
    }
}

#[test]
fn an_order_without_a_clearance_of_its_own_that_still_holds_is_withdrawn() {
    let ruins = Snapshot::in_ruins;
    for snapshot in [ruins(), ruins().cleared("another", &[OLD], 9), ruins().cleared("order", &[OLD], 1)] {
        assert_eq!(snapshot.effect(), (vec![], false, false));
    }
}

#[test]
fn no_machine_is_given_up_for_one_whose_components_would_not_start() {
    let mut snapshot = Snapshot::in_ruins().cleared("order", &[OLD], 9);
    let etcd = json!({"local": {"extraArgs": [{"name": "enable-v2", "value": "false"}]}});
    snapshot.edit().spec.kubeadm_config_spec = parse(json!({"clusterConfiguration": {"etcd": etcd}}));
    assert_eq!(snapshot.effect(), (vec![], false, false));
}

#[test]
fn only_the_machines_that_are_cleared_are_deleted_and_released() {
    let cleared = |machines| Snapshot::in_ruins().cleared("order", machines, 9);
    assert_eq!(cleared(&[]).effect(), (vec![], true, true));
    assert_eq!(cleared(&[OLD]).effect(), (vec![format!("Machine {OLD}")], true, true));
    for (machines, is_released) in [(&[][..], false), (&[OLD][..], true)] {
        let mut snapshot = cleared(machines).with_new_machine(None);
        snapshot.machine().metadata.deletion_timestamp = parse(json!(minute(0)));
        let planned = snapshot.plan();
        let releases = |patch: &&Value| patch["metadata"]["annotations"].get(PRE_TERMINATE_HOOK).is_some();
        assert_eq!(patches(&planned).iter().any(releases), is_released, "{planned:?}");
    }
}

#[test]
fn a_copy_of_an_order_that_has_been_carried_out_deletes_none_of_the_machines_that_joined_since() {
    let snapshot = Snapshot::in_ruins().cleared("order", &["gone"], 9).with_new_machine(Some("test://new"));
    assert_eq!(snapshot.effect(), (vec![], false, false));
}

#[test]
fn an_api_server_that_serves_again_ends_the_restore_and_its_unused_machine() {
    let serving =
        || Snapshot { installed: Some(KubeadmObjects::default()), ..Snapshot::in_ruins() }.cleared("order", &[OLD], 9);
    assert_eq!(serving().effect(), (vec![], false, false));
    assert_eq!(serving().with_new_machine(None).effect(), (vec!["Machine new".into()], false, true));
}

#[test]
fn a_new_control_plane_does_not_take_a_copied_order_for_its_first_machine() {
    let mut snapshot = Snapshot { machines: Vec::new(), ..provisioning() }.cleared("order", &[], 9);
    metadata::set_annotation(&mut snapshot.edit().metadata, RESTORE_ANNOTATION, &order().to_text());
    assert_eq!(snapshot.effect(), (vec![], false, false));
}

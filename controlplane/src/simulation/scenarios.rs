//! Known ways to lose a control plane, each played in several orders. The model checks the quorum all along.

use std::collections::BTreeSet;

use rudderpost_api::MetaExt;
use rudderpost_api::controlplane::{RESTORE_ANNOTATION, Restore};
use serde_json::json;

use super::etcd::{Health, Host};
use super::surroundings::Stage;
use super::{BROKEN, World};
use crate::hosts::EtcdCommand;

fn worlds(replicas: usize) -> impl Iterator<Item = World> {
    (0..6).map(move |seed| World::new(seed, replicas, false))
}

impl World {
    fn names(&self) -> BTreeSet<String> {
        self.machines().iter().map(|machine| machine.name().to_owned()).collect()
    }

    fn machine_on(&self, host: usize) -> String {
        self.etcd.lock().hosts[host].machine.clone().unwrap()
    }

    fn leading_host(&self) -> usize {
        let etcd = self.etcd.lock();
        etcd.hosts.iter().position(|host| host.member == etcd.leader).unwrap()
    }

    fn reaches(&mut self, is_it: fn(Stage) -> bool) -> String {
        let find = |world: &Self| world.stages.iter().find(|(_, stage)| is_it(**stage)).map(|(name, _)| name.clone());
        assert!(self.run_until(60, |world| find(world).is_some()));
        find(self).unwrap()
    }

    fn fail(&mut self, host: usize, health: Health) {
        self.set_health(host, health);
        self.condemned.insert(self.machine_on(host));
    }

    fn orders(&self) -> Vec<EtcdCommand> {
        self.etcd.lock().orders.clone()
    }
}

#[test]
fn a_change_that_is_reverted_after_the_second_member_joined_but_before_it_has_a_node() {
    for mut world in worlds(1) {
        let before = world.names();
        (world.linked_at, world.holds) = (Stage::Done, |stage| stage == Stage::Promoted);
        world.use_template("b");
        world.reaches(|stage| stage == Stage::Promoted);
        world.use_template("a");
        world.converge();
        assert_eq!((world.names(), world.orders().len()), (before, 1));
    }
}

#[test]
fn a_learner_that_never_started_is_removed_and_the_next_machine_joins() {
    for mut world in worlds(3) {
        world.use_template(BROKEN);
        let failed = world.reaches(|stage| stage == Stage::Failed);
        let learner = world.etcd.lock().members[3].id;
        world.holds = |stage| matches!(stage, Stage::Learner(_));
        world.condemned.insert(failed.clone());
        assert_ne!(world.reaches(|stage| matches!(stage, Stage::Learner(_))), failed);
        assert_eq!(world.orders(), [EtcdCommand::Remove(learner)]);
    }
}

#[test]
fn an_unhealthy_machine_stays_while_the_template_of_its_replacement_is_missing() {
    for mut world in worlds(3) {
        let before = world.names();
        world.use_template("mistyped");
        world.run_for(10);
        world.fail(0, Health::Down);
        world.run_for(600);
        assert!(world.names() == before && world.machines().iter().all(|machine| !machine.is_deleting()));
    }
}

#[test]
fn an_unhealthy_machine_stays_while_the_version_of_its_replacement_is_refused() {
    let mut world = World::new(0, 3, false);
    let before = world.names();
    world.edit(json!({"version": "v1.35.0"}));
    world.fail(0, Health::Down);
    world.run_for(600);
    assert!(world.names() == before && world.machines().iter().all(|machine| !machine.is_deleting()));
}

#[test]
fn a_rollout_that_is_broken_recovers_once_the_spec_is_corrected() {
    for mut world in worlds(3) {
        let before = world.names();
        world.use_template(BROKEN);
        world.run_for(120);
        assert!(world.names().is_superset(&before) && world.names().len() == 4);
        world.use_template("b");
        world.converge();
    }
}

#[test]
fn a_learner_that_takes_a_minute_to_start_is_left_alone() {
    for mut world in worlds(1) {
        world.holds = |stage| matches!(stage, Stage::Learner(_));
        world.edit(json!({"replicas": 3}));
        world.reaches(world.holds);
        world.run_for(60);
        world.holds = |_| false;
        world.converge();
        assert_eq!(world.orders(), []);
    }
}

#[test]
fn two_of_five_hosts_die_at_once() {
    for mut world in worlds(5) {
        [0, 3].into_iter().for_each(|host| world.fail(host, Health::Down));
        world.converge();
        assert_eq!(world.orders().len(), 2);
    }
}

#[test]
fn only_the_kubelet_dies_on_the_leader() {
    for mut world in worlds(3) {
        let leader = world.etcd.lock().leader.unwrap();
        world.fail(world.leading_host(), Health::NoKubelet);
        world.converge();
        assert!(matches!(world.orders()[..], [EtcdCommand::MoveLeader(_), EtcdCommand::Remove(id)] if id == leader));
    }
}

#[test]
fn a_restart_after_the_handover_or_after_the_removal_finishes_off_the_same_machine() {
    for orders in [1, 2] {
        for mut world in worlds(3) {
            let (before, leaver) = (world.names(), world.machine_on(world.leading_host()));
            world.condemned.insert(leaver.clone());
            assert!(world.run_until(60, |world| world.orders().len() == orders));
            world.crash();
            world.converge();
            assert_eq!(before.difference(&world.names()).collect::<Vec<_>>(), [&leaver]);
            assert_eq!(world.orders().len(), 2);
        }
    }
}

#[test]
fn the_only_machine_or_two_of_three_are_held_until_replacements_have_joined() {
    for (replicas, deleted) in [(1, 1), (3, 2), (3, 3)] {
        for mut world in worlds(replicas) {
            world.holds = |_| true;
            (0..deleted).for_each(|host| world.delete("Machine", &world.machine_on(host)));
            world.run_for(120);
            assert_eq!((world.names().len(), world.orders()), (replicas + 1, vec![]));
            world.holds = |_| false;
            world.converge();
        }
    }
}

#[test]
fn the_host_that_ran_init_is_wiped_and_joins_again_at_the_same_address() {
    for mut world in worlds(3) {
        let (first, member) = (world.machine_on(0), world.etcd.lock().members[0].id);
        world.fail(0, Health::Down);
        world.etcd.lock().hosts[0] = Host { machine: Some(first.clone()), ..Default::default() };
        world.converge();
        assert_eq!(world.orders(), [EtcdCommand::Remove(member)]);
        assert_ne!(world.machine_on(0), first);
    }
}

#[test]
fn without_a_quorum_nothing_is_changed_and_it_says_so() {
    for mut world in worlds(3) {
        let before = world.names();
        world.fail(0, Health::Down);
        world.fail(1, Health::Partitioned);
        world.edit(json!({"replicas": 1}));
        world.run_for(120);
        assert_eq!((world.names(), world.orders(), world.blocker().unwrap()), (before, vec![], "QuorumLost".into()));
    }
}

#[test]
fn two_quick_edits_do_not_skip_a_minor_version_and_none_goes_back() {
    for version in ["v1.35.0", "v1.32.9"] {
        let mut world = World::new(0, 3, false);
        let before = world.names();
        world.edit(json!({"version": version}));
        world.run_for(10);
        assert_eq!((world.names(), world.blocker().unwrap()), (before, "VersionSkew".into()));
    }
}

#[test]
fn seven_are_spread_over_the_failure_domains_and_still_are_as_three() {
    let mut world = World::new(0, 7, false);
    for (replicas, expected) in [(7, "xxxyyzz"), (3, "xyz")] {
        world.edit(json!({"replicas": replicas}));
        world.converge();
        let mut domains: Vec<String> =
            world.machines().iter().filter_map(|it| it.spec.failure_domain.clone()).collect();
        domains.sort();
        assert_eq!(domains.concat(), expected);
    }
}

#[test]
fn without_a_surge_a_rollout_needs_no_spare_host() {
    for mut world in worlds(3) {
        world.etcd.lock().hosts.truncate(3);
        world.edit(json!({"version": "v1.34.0", "rollout": {"strategy": {"rollingUpdate": {"maxSurge": 0}}}}));
        world.converge();
    }
}

#[test]
fn a_machine_whose_certificates_expire_soon_is_replaced() {
    let mut world = World::new(0, 3, false);
    let (before, old) = (world.names(), world.machine_on(1));
    world.patch("Machine", &old, json!({"status": {"certificatesExpiryDate": "1970-01-08T00:05:00Z"}}));
    world.edit(json!({"rollout": {"before": {"certificatesExpiryDays": 7}}}));
    world.run_for(200);
    assert_eq!(world.names(), before);
    world.run_for(200);
    assert!(world.has_converged());
    assert_eq!(before.difference(&world.names()).collect::<Vec<_>>(), [&old]);
}

#[test]
fn replacements_that_fail_are_given_up_after_the_retry_limit() {
    let mut world = World::new(0, 3, false);
    world.edit(json!({"remediation": {"maxRetry": 1}}));
    world.holds = |_| true;
    world.fail(0, Health::Down);
    for _ in 0..4 {
        world.run_for(10);
        let joining = world.stages.iter().filter(|(_, stage)| **stage == Stage::Claimed);
        let failed: Vec<String> = joining.map(|(name, _)| name.clone()).collect();
        for name in failed {
            world.give_up(&name);
            world.condemned.insert(name);
        }
    }
    assert_eq!((world.stages.len(), world.blocker().unwrap()), (5, "CannotBeRemediated".into()));
}

#[test]
fn two_of_three_kubelets_die_while_etcd_is_whole() {
    for mut world in worlds(3) {
        [0, 1].into_iter().for_each(|host| world.fail(host, Health::NoKubelet));
        world.converge();
    }
}

#[test]
fn the_only_machine_has_a_broken_scheduler_and_is_replaced_once_the_spec_is_corrected() {
    for mut world in worlds(1) {
        world.set_ready("kube-scheduler-h0", false);
        world.use_template("b");
        world.converge();
    }
}

#[test]
fn a_component_that_restarts_during_a_stuck_rollout_costs_no_machine() {
    for mut world in worlds(3) {
        let before = world.names();
        world.use_template(BROKEN);
        world.reaches(|stage| stage == Stage::Failed);
        for is_ready in [false, true] {
            world.set_ready("kube-controller-manager-h1", is_ready);
            world.run_for(60);
        }
        assert!(world.names().is_superset(&before));
    }
}

#[test]
fn an_order_to_restore_is_withdrawn_while_etcd_has_a_quorum_even_after_an_earlier_restore() {
    let mut world = World::new(0, 1, false);
    let before = world.names();
    for (kind, name, id) in [("Machine", &*world.machine_on(0), "earlier"), ("KubeadmControlPlane", "cp", "now")] {
        let order = Restore { format: Restore::FORMAT, id: id.into(), path: "/snapshot".into() };
        world.patch(kind, name, json!({"metadata": {"annotations": {RESTORE_ANNOTATION: order.to_text()}}}));
    }
    world.run_for(10);
    assert_eq!((world.names(), world.control_plane().annotation(RESTORE_ANNOTATION)), (before, None));
}

//! Certificates that near their end in a control plane whose spec says nothing about them.

use rudderpost_api::condition::CAPACITY_AVAILABLE;
use rudderpost_api::operation::{LAST_UPDATE, RETRY, ROLLED_BACK};
use rudderpost_api::{Condition, MetaExt};
use serde_json::json;

use super::World;
use super::etcd::Health;

/// 90 days and 5 minutes after the simulation's start.
const EXPIRY: &str = "1970-04-01T00:05:00Z";

impl World {
    /// Three Machines from a template without `updatePolicy`.
    fn expiring(seed: u64) -> Self {
        let world = Self::new(seed, 3, false);
        for machine in world.machines() {
            world.patch("Machine", machine.name(), json!({"status": {"certificatesExpiryDate": EXPIRY}}));
        }
        world
    }

    fn updated(&self) -> usize {
        self.machines().iter().filter(|it| it.annotation(LAST_UPDATE).is_some() && !it.has_operation()).count()
    }

    fn uids(&self) -> Vec<Option<String>> {
        self.machines().iter().map(|machine| machine.metadata.uid.clone()).collect()
    }
}

#[test]
fn certificates_are_renewed_in_place_90_days_ahead_and_not_before() {
    for mut world in (0..4).map(World::expiring) {
        let before = world.uids();
        world.run_for(200);
        assert_eq!(world.updated(), 0);
        world.run_for(600);
        assert_eq!((world.updated(), world.uids()), (3, before));
        assert!(world.has_converged());
    }
}

#[test]
fn neither_a_rollout_without_a_spare_host_nor_a_member_that_is_down_holds_a_renewal_up() {
    let mut world = World::expiring(0);
    world.etcd.lock().hosts.truncate(3);
    world.use_template("b");
    world.run_for(60);
    let newcomer = world.machines().into_iter().find(|machine| machine.node_name().is_none()).unwrap();
    world.report(&newcomer, &[Condition::plain(CAPACITY_AVAILABLE, false)]);
    world.run_for(800);
    assert_eq!((world.updated(), world.blocker().as_deref()), (3, Some("NoSpareCapacity")));

    let mut world = World::expiring(0);
    world.set_health(0, Health::Down);
    world.run_for(800);
    assert_eq!(world.updated(), 2);
}

#[test]
fn a_renewal_that_fails_stops_the_others_costs_no_machine_and_goes_on_when_told_to() {
    let mut reasons = std::collections::BTreeSet::new();
    for mut world in (0..12).map(World::expiring) {
        let before = world.uids();
        world.mishaps = 0.6;
        world.run_for(800);
        let Some(reason) = world.blocker() else { continue };
        assert!(world.machines().iter().filter(|it| it.rollback().is_some()).count() <= 1);
        assert_eq!(world.uids(), before);
        reasons.insert(reason);

        world.mishaps = 0.0;
        world.retry_what_has_failed();
        world.run_for(600);
        assert_eq!((world.updated(), world.uids()), (3, before));
        assert!(world.machines().iter().all(|it| it.annotation(RETRY).or(it.annotation(ROLLED_BACK)).is_none()));
    }
    assert_eq!(Vec::from_iter(reasons), ["UpdateFailed", "UpdateRolledBack"]);
}

//! The provider is killed at every call, on the way up and on the way down.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rudderpost_tests::{PATIENCE, eventually};

use super::front::Fate;
use super::world::World;

/// Kills the provider at each call that it has not yet made since the last write. A write gets that twice: before the
/// cloud hears of it, and before its answer. Returns the number of crashes.
pub async fn at_every_call(world: &mut World, what: &str, is_done: impl AsyncFn(&World) -> bool) -> usize {
    let (is_due, mut reads, mut sent, mut landed) =
        (Arc::new(AtomicBool::new(false)), HashSet::new(), HashSet::new(), HashSet::new());
    let flag = is_due.clone();
    world.front.set_rule(move |call| {
        let fate = match call.is_write() {
            _ if flag.load(SeqCst) => Fate::Hang { delivered: false },
            false if reads.insert(call.key()) => Fate::Hang { delivered: true },
            true if sent.insert(call.key()) => Fate::Hang { delivered: false },
            true if landed.insert(call.key()) => {
                reads.clear();
                Fate::Hang { delivered: true }
            }
            _ => return Fate::Pass,
        };
        flag.store(true, SeqCst);
        fate
    });
    let (mut crashes, mut since) = (0, Instant::now());
    while !is_done(world).await {
        if is_due.load(SeqCst) {
            world.kill_provider();
            eventually("the cloud's last answer", async || world.front.is_idle().then_some(())).await;
            let state = world.state().await;
            assert!(state["vms"].as_array().unwrap().len() <= 1, "a second VM: {state}");
            is_due.store(false, SeqCst);
            world.restart_provider();
            (crashes, since) = (crashes + 1, Instant::now());
        }
        assert!(since.elapsed() < PATIENCE && crashes < 1000, "gave up after {crashes} crashes on: {what}");
        world.let_doubts_pass().await;
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    world.front.heal();
    if is_due.load(SeqCst) {
        world.kill_provider();
        world.restart_provider();
    }
    eprintln!("{what}: {crashes} crashes");
    crashes
}

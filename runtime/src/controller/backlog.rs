//! The objects of one kind whose pass is due or under way.

use std::collections::{HashMap, HashSet, VecDeque};

use tokio::time::Instant;

use crate::cache::Key;
use crate::{Gauge, Samples};

const DEPTH: Gauge = Gauge { name: "queue_depth", help: "Objects that are waiting for a worker to reconcile them." };
const OLDEST: Gauge = Gauge { name: "queue_longest_wait_seconds", help: "Longest wait of an object in the queue." };
const WORKERS: Gauge = Gauge { name: "workers", help: "Maximum number of concurrent reconciles." };
const BUSY: Gauge = Gauge { name: "workers_busy", help: "Reconciles in progress." };
const LONGEST: Gauge = Gauge { name: "workers_longest_busy_seconds", help: "Age of the oldest running reconcile." };

pub(super) struct Backlog {
    workers: usize,
    /// In the order in which they fell due.
    line: VecDeque<(Key, Instant)>,
    /// Those in the line, and those that join it when their running pass ends.
    due: HashSet<Key>,
    running: HashMap<Key, Instant>,
    /// Those of them that occupy no worker.
    free_worker_if_slow: HashSet<Key>,
}

impl Backlog {
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            line: VecDeque::new(),
            due: HashSet::new(),
            running: HashMap::new(),
            free_worker_if_slow: HashSet::new(),
        }
    }

    /// Whether a pass that has yet to start is due already.
    pub fn is_due(&self, key: &Key) -> bool {
        self.due.contains(key)
    }

    pub fn add(&mut self, key: Key, now: Instant) {
        if self.due.insert(key.clone()) && !self.running.contains_key(&key) {
            self.line.push_back((key, now));
        }
    }

    /// The next object, if a worker is free. It counts as running until [`Self::finish`].
    pub fn start(&mut self, now: Instant) -> Option<Key> {
        if self.busy() >= self.workers {
            return None;
        }
        let (key, _) = self.line.pop_front()?;
        self.due.remove(&key);
        self.running.insert(key.clone(), now);
        Some(key)
    }

    pub fn step_aside(&mut self, key: &Key) {
        self.free_worker_if_slow.extend(self.running.get_key_value(key).map(|(key, _)| key.clone()));
    }

    fn busy(&self) -> usize {
        self.running.len() - self.free_worker_if_slow.len()
    }

    pub fn finish(&mut self, key: &Key, now: Instant) {
        self.free_worker_if_slow.remove(key);
        self.running.remove(key);
        if self.due.contains(key) {
            self.line.push_back((key.clone(), now));
        }
    }

    pub fn measure(&self, kind: &str, now: Instant, samples: &mut Samples) {
        let age = |since: Option<&Instant>| since.map_or(0, |since| now.duration_since(*since).as_secs() as i64);
        for (gauge, value) in [
            (DEPTH, self.line.len() as i64),
            (OLDEST, age(self.line.front().map(|(_, since)| since))),
            (WORKERS, self.workers as i64),
            (BUSY, self.busy() as i64),
            (LONGEST, age(self.running.values().min())),
        ] {
            samples.add(gauge, &[("kind", kind)], value);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(name: &str) -> Key {
        Key::new("ns", name)
    }

    #[test]
    fn passes_over_one_object_never_overlap_and_none_is_lost() {
        let (mut backlog, now) = (Backlog::new(2), Instant::now());
        backlog.add(key("a"), now);
        assert_eq!(backlog.start(now), Some(key("a")));
        ["a", "a", "b", "b"].into_iter().for_each(|name| backlog.add(key(name), now));
        assert_eq!(backlog.start(now), Some(key("b")));
        backlog.finish(&key("b"), now);
        assert_eq!(backlog.start(now), None);
        backlog.finish(&key("a"), now);
        assert_eq!([backlog.start(now), backlog.start(now)], [Some(key("a")), None]);
        assert!(!backlog.is_due(&key("a")));
    }

    #[test]
    fn a_pass_that_steps_aside_frees_its_worker_but_not_its_object() {
        let (mut backlog, now) = (Backlog::new(1), Instant::now());
        backlog.add(key("a"), now);
        backlog.start(now);
        ["a", "b", "c"].into_iter().for_each(|name| backlog.add(key(name), now));
        backlog.step_aside(&key("a"));
        assert_eq!([backlog.start(now), backlog.start(now)], [Some(key("b")), None]);
        backlog.finish(&key("a"), now);
        assert_eq!(backlog.start(now), None);
    }

    #[test]
    fn only_objects_that_lack_a_worker_count_as_queued() {
        let (mut backlog, start) = (Backlog::new(1), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        backlog.add(key("a"), at(0));
        backlog.start(at(1));
        [("a", 2), ("b", 3), ("c", 4)].into_iter().for_each(|(name, time)| backlog.add(key(name), at(time)));
        assert_eq!(backlog.start(at(5)), None);
        let mut samples = Samples::default();
        backlog.measure("Machine", at(10), &mut samples);
        assert_eq!(
            samples.lines(),
            [
                "queue_depth kind=Machine 2",
                "queue_longest_wait_seconds kind=Machine 7",
                "workers kind=Machine 1",
                "workers_busy kind=Machine 1",
                "workers_longest_busy_seconds kind=Machine 9",
            ]
        );
    }
}

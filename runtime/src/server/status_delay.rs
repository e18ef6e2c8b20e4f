//! How long progress may go unreported. The slower the API server answers, the fewer writes it is given.

use std::time::Duration;

const LEAST: Duration = Duration::from_secs(1);
const MOST: Duration = Duration::from_secs(15);
/// A server that is not busy answers within 10 ms, which leaves the least.
const CALLS: u32 = 100;

/// A moving average of how long calls take, with their wait for a turn.
#[derive(Default)]
pub(super) struct StatusDelay(Duration);

impl StatusDelay {
    pub fn note(&mut self, took: Duration) {
        self.0 = (self.0 * 31 + took.min(MOST / 16)) / 32;
    }

    pub fn get(&self) -> Duration {
        (self.0 * CALLS).clamp(LEAST, MOST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grows_with_the_load_and_comes_back() {
        let mut status_delay = StatusDelay::default();
        let mut after = |calls, millis| {
            (0..calls).for_each(|_| status_delay.note(Duration::from_millis(millis)));
            status_delay.get()
        };
        assert_eq!([after(100, 5), after(100, 400), after(200, 5)], [LEAST, MOST, LEAST]);
        assert!(after(1, 35_000) < MOST / 3, "one timeout is no load");
    }
}

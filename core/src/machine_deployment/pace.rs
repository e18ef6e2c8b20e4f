//! A deployment's strategy as numbers.

use rudderpost_api::core::{MachineDeployment, RolloutStrategyType};

use crate::replicas::{Round, scaled};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    pub strategy: RolloutStrategyType,
    pub desired: usize,
    pub surge: usize,
    pub unavailable: usize,
}

impl Pace {
    pub fn of(deployment: &MachineDeployment, desired: i32) -> Self {
        let written = deployment.spec.rollout.as_ref().and_then(|rollout| rollout.strategy.as_ref());
        let (strategy, desired) =
            (written.and_then(|it| it.type_).unwrap_or_default(), desired.try_into().unwrap_or(0));
        let rolling = written.and_then(|it| it.rolling_update.clone()).unwrap_or_default();
        let surge = rolling.max_surge.map_or(1, |value| scaled(&value, desired, Round::Up));
        let unavailable = rolling.max_unavailable.map_or(0, |value| scaled(&value, desired, Round::Down));
        let (surge, unavailable) = match (strategy, surge, unavailable) {
            (RolloutStrategyType::OnDelete, ..) => (0, 0),
            // Nothing could be replaced.
            (_, 0, 0) => (0, 1),
            _ => (surge, unavailable),
        };
        Self { strategy, desired, surge, unavailable: unavailable.min(desired) }
    }

    /// How many Machines may be worked on at a time. No surge makes up for those, so only a written 0 means none.
    pub fn at_once(&self, deployment: &MachineDeployment) -> usize {
        let rolling = deployment.spec.rollout.as_ref().and_then(|it| it.strategy.as_ref()?.rolling_update.as_ref());
        let is_none =
            rolling.and_then(|it| it.max_unavailable.as_ref()).is_some_and(|it| scaled(it, 100, Round::Up) == 0);
        self.unavailable.max((!is_none).into())
    }

    pub fn most(&self) -> usize {
        self.desired.saturating_add(self.surge)
    }

    pub fn fewest_available(&self) -> usize {
        self.desired - self.unavailable
    }
}

//! The metrics that `/metrics` serves.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone)]
pub(crate) struct Metrics {
    passes: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    leading: Family<Labels<1>, Gauge>,
}

impl Metrics {
    pub fn new() -> (Self, Registry) {
        let metrics = Self {
            passes: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9))),
            leading: Family::default(),
        };
        let mut registry = Registry::with_prefix("rudderpost");
        registry.register("reconcile", "Passes over an object, by its kind and their result", metrics.passes.clone());
        registry.register_with_unit(
            "reconcile_duration",
            "How long a pass took",
            Unit::Seconds,
            metrics.durations.clone(),
        );
        registry.register(
            "leader",
            "Whether this process is the one that runs the controller",
            metrics.leading.clone(),
        );
        (metrics, registry)
    }

    pub fn record_pass(&self, kind: &str, result: &str, took: Duration) {
        self.passes.get_or_create(&[("kind", kind.into()), ("result", result.into())]).inc();
        self.durations.get_or_create(&[("kind", kind.into())]).observe(took.as_secs_f64());
    }

    pub fn leading(&self, group: &str) -> Gauge {
        self.leading.get_or_create_owned(&[("controller", group.into())])
    }
}

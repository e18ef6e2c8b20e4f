//! The metrics that `/metrics` serves.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use crate::cache::Key;

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone)]
pub(crate) struct Metrics {
    passes: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    leading: Family<Labels<1>, Gauge>,
    objects: Objects,
}

/// One object's gauges. They are served for as long as this is kept.
pub(crate) type Readings = Vec<(crate::Gauge, i64)>;
type Series = (Key, crate::Gauge);

#[derive(Clone, Debug, Default)]
struct Objects(Arc<Mutex<BTreeMap<Series, Weak<Readings>>>>);

impl Collector for Objects {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let mut by_gauge = BTreeMap::<crate::Gauge, Vec<(Key, i64)>>::new();
        self.0.lock().retain(|(key, _), readings| {
            let Some(readings) = readings.upgrade() else { return false };
            readings.iter().for_each(|(gauge, value)| by_gauge.entry(*gauge).or_default().push((key.clone(), *value)));
            true
        });
        for (gauge, values) in by_gauge {
            let mut metric = encoder.encode_descriptor(gauge.name, gauge.help, None, MetricType::Gauge)?;
            for (Key { namespace, name }, value) in values {
                metric.encode_family(&[("namespace", namespace), ("name", name)])?.encode_gauge(&value)?;
            }
        }
        Ok(())
    }
}

impl Metrics {
    pub fn new() -> (Self, Registry) {
        let metrics = Self {
            passes: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9))),
            leading: Family::default(),
            objects: Objects::default(),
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
        registry.register_collector(Box::new(metrics.objects.clone()));
        (metrics, registry)
    }

    pub fn publish(&self, object: Key, readings: Readings) -> Arc<Readings> {
        let readings = Arc::new(readings);
        // A gauge belongs to one kind, and so tells objects of the same name apart.
        self.objects.0.lock().extend(readings.first().map(|(gauge, _)| ((object, *gauge), Arc::downgrade(&readings))));
        readings
    }

    pub fn record_pass(&self, kind: &str, result: &str, took: Duration) {
        self.passes.get_or_create(&[("kind", kind.into()), ("result", result.into())]).inc();
        self.durations.get_or_create(&[("kind", kind.into())]).observe(took.as_secs_f64());
    }

    pub fn leading(&self, group: &str) -> Gauge {
        self.leading.get_or_create_owned(&[("controller", group.into())])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_objects_gauge_is_served_until_it_is_dropped() {
        let (metrics, registry) = Metrics::new();
        let is_served = || {
            let mut text = String::new();
            prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
            text.contains("\nrudderpost_spare{namespace=\"ns\",name=\"a\"} -1\n")
        };
        let kept = metrics.publish(Key::new("ns", "a"), vec![(crate::Gauge { name: "spare", help: "" }, -1)]);
        assert!(is_served());
        drop(kept);
        assert!(!is_served());
    }
}

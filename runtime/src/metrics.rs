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
use prometheus_client::metrics::gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use crate::cache::Key;

type Labels<const N: usize> = [(&'static str, String); N];
type LabelList = Vec<(&'static str, String)>;

#[derive(Clone)]
pub(crate) struct Metrics {
    passes: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    leading: Family<Labels<1>, gauge::Gauge>,
    gauges: Gauges,
}

/// A metric that can go up and down. Its name is served with the prefix `rudderpost_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gauge {
    pub name: &'static str,
    pub help: &'static str,
}

/// The series of one scrape.
#[derive(Debug, Default)]
pub struct Samples(BTreeMap<Gauge, BTreeMap<LabelList, i64>>);

impl Samples {
    /// Values with the same labels add up, so 1 for each object counts them.
    pub fn add(&mut self, gauge: Gauge, labels: &[(&'static str, &str)], value: i64) {
        let labels = labels.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        *self.0.entry(gauge).or_default().entry(labels).or_default() += value;
    }

    #[cfg(test)]
    pub(crate) fn lines(&self) -> Vec<String> {
        let line = |name: &str, labels: &[(&str, String)], value: i64| {
            let labels: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
            format!("{name} {} {value}", labels.join(","))
        };
        let series = self.0.iter().flat_map(|(gauge, series)| series.iter().map(move |one| (gauge.name, one)));
        series.map(|(name, (labels, value))| line(name, labels, *value)).collect()
    }
}

/// Asked at each scrape, for as long as it is kept.
pub(crate) type Source = dyn Fn(&mut Samples) + Send + Sync;
/// The gauges of one object's last plan. They are served for as long as this is kept.
pub(crate) type Readings = Vec<(Gauge, i64)>;
type Series = (Key, Gauge);

#[derive(Clone, Debug, Default)]
struct Gauges {
    sources: Arc<Mutex<Vec<Weak<Source>>>>,
    planned: Arc<Mutex<BTreeMap<Series, Weak<Readings>>>>,
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let mut samples = Samples::default();
        let sources: Vec<_> = self.sources.lock().iter().filter_map(Weak::upgrade).collect();
        sources.iter().for_each(|source| source(&mut samples));
        self.planned.lock().retain(|(key, _), readings| {
            let Some(readings) = readings.upgrade() else { return false };
            let labels = [("namespace", key.namespace.as_str()), ("name", &key.name)];
            readings.iter().for_each(|(gauge, value)| samples.add(*gauge, &labels, *value));
            true
        });
        for (gauge, series) in samples.0 {
            let mut metric = encoder.encode_descriptor(gauge.name, gauge.help, None, MetricType::Gauge)?;
            for (labels, value) in series {
                metric.encode_family(&labels)?.encode_gauge(&value)?;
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
            gauges: Gauges::default(),
        };
        let mut registry = Registry::with_prefix("rudderpost");
        registry.register("reconcile", "Number of reconciles, by kind and result", metrics.passes.clone());
        let Self { durations, leading, .. } = metrics.clone();
        registry.register_with_unit("reconcile_duration", "Duration of a reconcile", Unit::Seconds, durations);
        registry.register("leader", "1 if this process leads the controller, else 0", leading);
        registry.register_collector(Box::new(metrics.gauges.clone()));
        (metrics, registry)
    }

    pub fn serve(&self, source: impl Fn(&mut Samples) + Send + Sync + 'static) -> Arc<Source> {
        let source: Arc<Source> = Arc::new(source);
        let mut sources = self.gauges.sources.lock();
        sources.retain(|source| source.strong_count() > 0);
        sources.push(Arc::downgrade(&source));
        source
    }

    pub fn publish(&self, object: Key, readings: Readings) -> Arc<Readings> {
        let readings = Arc::new(readings);
        // A gauge belongs to one kind, and so tells objects of the same name apart.
        let series = readings.first().map(|(gauge, _)| ((object, *gauge), Arc::downgrade(&readings)));
        self.gauges.planned.lock().extend(series);
        readings
    }

    pub fn record_pass(&self, kind: &str, result: &str, took: Duration) {
        self.passes.get_or_create(&[("kind", kind.into()), ("result", result.into())]).inc();
        self.durations.get_or_create(&[("kind", kind.into())]).observe(took.as_secs_f64());
    }

    pub fn leading(&self, group: &str) -> gauge::Gauge {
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
        let kept = metrics.publish(Key::new("ns", "a"), vec![(Gauge { name: "spare", help: "" }, -1)]);
        assert!(is_served());
        drop(kept);
        assert!(!is_served());
    }

    #[test]
    fn sources_add_up_under_one_description_until_they_are_dropped() {
        let (metrics, registry) = Metrics::new();
        let text = || {
            let mut text = String::new();
            prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
            text
        };
        let count = |samples: &mut Samples| samples.add(Gauge { name: "things", help: "" }, &[("a", "b")], 1);
        let (first, second) = (metrics.serve(count), metrics.serve(count));
        assert!(text().contains("\nrudderpost_things{a=\"b\"} 2\n"), "{}", text());
        assert_eq!(text().matches("# TYPE rudderpost_things ").count(), 1);
        drop((first, second));
        assert!(!text().contains("things"));
    }
}

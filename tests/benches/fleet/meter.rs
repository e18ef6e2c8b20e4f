//! What a phase costs, by the kernel's and the API server's own counters.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::time::Duration;

use crate::rig::Rig;

pub const HEADER: &str = "\
| Workload | Phase | Seconds | Controllers' CPU, s | Peak memory, MiB | Heap at the end, MiB | Writes | per Machine | Reads | per Machine | API server's CPU, s |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|";
/// Linux reports CPU time in hundredths of a second.
const TICKS: f64 = 100.0;

pub struct Reading {
    manager: u32,
    cpu: f64,
    api_cpu: f64,
    writes: u64,
    reads: u64,
    /// Everyone's, by resource, verb and status code.
    requests: BTreeMap<String, u64>,
}

pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = read_to_string(format!("/proc/{pid}/stat")).expect("a living process");
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS
}

/// `field` is `VmRSS` for now, `VmHWM` for the peak, or `RssAnon` for now without the program's code.
pub fn mebibytes(pid: u32, field: &str) -> f64 {
    let status = read_to_string(format!("/proc/{pid}/status")).expect("a living process");
    let line = status.lines().find(|line| line.starts_with(field));
    line.and_then(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok()).expect("its memory") / 1024.0
}

fn label<'a>(line: &'a str, name: &str) -> &'a str {
    let mut pairs = line.split(['{', ',', '}']).filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| *key == name).map_or("", |(_, value)| value.trim_matches('"'))
}

impl Reading {
    pub async fn take(rig: &Rig) -> Self {
        let (manager, api_cpu) = (rig.manager.pid(), cpu_seconds(rig.api_server()));
        let mut reading =
            Self { manager, cpu: cpu_seconds(manager), api_cpu, writes: 0, reads: 0, requests: BTreeMap::new() };
        let request = http::Request::get("/metrics").body(Vec::new()).expect("a request");
        for line in rig.management.client().request_text(request).await.expect("the metrics").lines() {
            let count = || line.rsplit(' ').next().and_then(|count| count.parse::<f64>().ok()).unwrap_or(0.0) as u64;
            if line.starts_with("apiserver_flowcontrol_dispatched_requests_total{") {
                match label(line, "flow_schema") {
                    "bench-writes" => reading.writes += count(),
                    "bench-reads" => reading.reads += count(),
                    _ => {}
                }
            } else if line.starts_with("apiserver_request_total{") {
                let key = ["resource", "subresource", "verb", "code"].map(|name| label(line, name)).join(" ");
                *reading.requests.entry(key).or_default() += count();
            }
        }
        reading
    }

    /// Prints the row for what has happened since `start`, and returns the writes.
    pub fn report(&self, start: &Self, title: &str, took: Duration, machines: usize) -> u64 {
        let cpu = if self.manager == start.manager { self.cpu - start.cpu } else { self.cpu };
        let (writes, reads) = (self.writes - start.writes, self.reads - start.reads);
        let each =
            |count: u64| if machines == 0 { String::new() } else { format!("{:.1}", count as f64 / machines as f64) };
        println!(
            "| {title} | {:.1} | {cpu:.2} | {:.1} | {:.1} | {writes} | {} | {reads} | {} | {:.0} |",
            took.as_secs_f64(),
            mebibytes(self.manager, "VmHWM"),
            mebibytes(self.manager, "RssAnon"),
            each(writes),
            each(reads),
            self.api_cpu - start.api_cpu
        );
        for (key, count) in self.requests.iter().filter(|_| std::env::var_os("BENCH_DETAIL").is_some()) {
            let count = count - start.requests.get(key).unwrap_or(&0);
            if count > 0 {
                eprintln!("{count:>8} {key}");
            }
        }
        writes
    }
}

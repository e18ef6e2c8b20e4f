//! The program behind `hack/bench`. It prints a Markdown table, and panics if a fleet does not end as it should.

mod adopt;
mod audit;
mod fleet;
mod hosts;
mod meter;
mod phases;
mod rig;
mod soak;
mod stretch;
mod topology;

use std::process::ExitCode;

use self::fleet::Shape;
use self::phases::Phase;

const WORKLOADS: [&str; 5] = [
    "0x1+3 idle",
    "1x3+3 create upgrade delete",
    "1x1+100 create upgrade delete",
    "100x1+3 create idle restart outage delete",
    "100x1+3 burst",
];

fn parse(workload: &str) -> Option<(Shape, Vec<Phase>)> {
    let mut words = workload.split_whitespace();
    let (clusters, machines) = words.next()?.split_once('x')?;
    let (control_planes, workers) = machines.split_once('+')?;
    let shape = Shape {
        clusters: clusters.parse().ok()?,
        control_planes: control_planes.parse().ok()?,
        workers: workers.parse().ok()?,
    };
    let phases: Vec<Phase> = words.map(Phase::named).collect::<Option<_>>()?;
    (shape.clusters == 0 || matches!(phases.first(), Some(Phase::Create | Phase::Burst))).then_some((shape, phases))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // `cargo bench` adds that one.
    let given = std::env::args().skip(1).filter(|word| word != "--bench").collect::<Vec<_>>().join(" ");
    let number_after = |word: &str, default: u32| match given.strip_prefix(word)?.trim() {
        "" => Some(default),
        number => number.parse().ok(),
    };
    if let Some(minutes) = number_after("soak", 20) {
        soak::run(minutes).await;
    } else if let Some(count) = number_after("hosts", 100) {
        hosts::provision(count).await;
    } else if let Some(count) = number_after("adopt", 50) {
        adopt::run(count);
    } else if let Some(count) = number_after("topology", 100) {
        topology::run(count).await;
    } else if let Some(rest) = given.strip_prefix("stretch") {
        return stretch::run(rest).await;
    } else if given == "kubeadm" {
        hosts::against_kubeadm();
    } else {
        return fleets(&given).await;
    }
    ExitCode::SUCCESS
}

async fn fleets(given: &str) -> ExitCode {
    let workloads = if given.is_empty() { WORKLOADS.to_vec() } else { vec![given] };
    let Some(workloads) = workloads.into_iter().map(parse).collect::<Option<Vec<_>>>() else {
        eprintln!(
            "{given:?} is no workload. Give one such as \"20x1+3 create delete\", which starts with create or burst"
        );
        return ExitCode::FAILURE;
    };
    println!("{}", meter::HEADER);
    for (shape, phases) in workloads {
        phases::run(shape, &phases).await;
    }
    ExitCode::SUCCESS
}

//! Simulated clusters of one class: created, planned for, upgraded in three waves while managers die, and at rest.

use std::time::{Duration, Instant};

use kube::api::{Patch, PatchParams};
use rudderpost_api::MetaExt;
use rudderpost_api::core::{Cluster, ClusterClass, Machine};
use rudderpost_api::rollout::RolloutState;
use serde_json::json;
use tokio::time::sleep;

use crate::fleet::{VERSION, insist};
use crate::meter::{HEADER, Reading};
use crate::rig::Rig;

const NEXT: &str = "v1.34.3";
const WAVES: [&str; 3] = ["canary", "early", "rest"];
const MACHINES_EACH: usize = 4;
const POLL: Duration = Duration::from_secs(1);

/// A twentieth, a quarter, and the rest.
fn wave_of(index: u32, count: u32) -> usize {
    [count.div_ceil(20), count * 3 / 10].iter().filter(|end| index >= **end).count()
}

pub async fn run(count: u32) {
    let mut rig = Rig::start().await;
    let flags = format!(
        "generate cluster NAME -i inmemory --flavor topology --kubernetes-version {VERSION} --worker-machine-count 3"
    );
    let generated = rig.management.rudderpost(flags.replace("NAME", "placeholder").split(' ')).ok();
    let (cluster, class) = generated.split_at(generated.find("---\n").expect("a class"));
    let class =
        class.replacen("spec:\n", &format!("spec:\n  rollout: {}\n", json!({"waveLabel": "wave", "waves": WAVES})), 1);
    let one = |index| {
        let named = format!("c{index:04}\n  labels: {{wave: {}}}", WAVES[wave_of(index, count)]);
        format!("---\n{}", cluster.replace("placeholder", &named))
    };
    let (machines, title) =
        (count as usize * MACHINES_EACH, |phase| format!("{count} × (1 + 3) of one class | {phase}"));
    println!("{HEADER}");

    let (start, began) = (Reading::take(&rig).await, Instant::now());
    rig.management.apply(&[class.clone()].into_iter().chain((0..count).map(one)).collect::<String>());
    while progress(&rig, VERSION).await.iter().filter(|(_, _, is_done)| *is_done).count() < count as usize {
        sleep(POLL).await;
    }
    Reading::take(&rig).await.report(&start, &title("create"), began.elapsed(), machines);

    let edited =
        class.replace("name: '{{ local_hostname }}'", "name: '{{ local_hostname }}'\n      preKubeadmCommands: [date]");
    let began = Instant::now();
    let plan = rig.management.rudderpost(["plan", "-f", "-"]).stdin(edited).ok();
    let planned = began.elapsed();
    assert!(plan.contains(&format!(" {} to replace", count * 3)), "{plan}");
    let began = Instant::now();
    rig.management.rudderpost(["fleet", "upgrade", "--dry-run", "--to", NEXT]).ok();
    let checked = began.elapsed();

    let began = Instant::now();
    // Once with the version in each Cluster, as from Git: the last wave's arrive first.
    for index in (0..count).rev() {
        let (api, patch) =
            (rig.management.api::<Cluster>(), Patch::Merge(json!({"spec": {"topology": {"version": NEXT}}})));
        insist(async || api.patch(&format!("c{index:04}"), &PatchParams::default(), &patch).await).await;
    }
    let kills = upgrade_with_kills(&mut rig).await;
    let upgraded = began.elapsed();
    let all = insist(async || rig.management.api::<Machine>().list(&Default::default()).await).await.items;
    assert!(
        all.len() == machines && all.iter().all(|it| it.kubelet_version() == NEXT.parse().ok()),
        "Machines are left over"
    );
    let is_counted = |it: &ClusterClass| it.status.as_ref().is_some_and(|it| it.ready_clusters == Some(count as i32));
    rig.management.wait_for("inmemory", "its count", is_counted).await;

    sleep(Duration::from_secs(30)).await;
    let (start, began) = (Reading::take(&rig).await, Instant::now());
    sleep(Duration::from_secs(120)).await;
    let writes = Reading::take(&rig).await.report(&start, &title("idle"), began.elapsed(), machines);
    assert_eq!(writes, 0, "a settled fleet has caused writes");
    let [planned, checked, upgraded] = [planned, checked, upgraded].map(|it| it.as_secs_f64());
    println!("\n`plan` for an edit of the class: {planned:.1} s. `fleet upgrade --dry-run`: {checked:.1} s.");
    println!("The upgrade in three waves: {upgraded:.0} s, with {kills} manager kills.");
}

/// Of each Cluster: its wave, whether its control plane has begun with `version`, and whether all of it is there.
async fn progress(rig: &Rig, version: &str) -> Vec<(usize, bool, bool)> {
    let clusters = insist(async || rig.management.api::<Cluster>().list(&Default::default()).await).await;
    let one = |cluster: &Cluster| {
        let status = cluster.status.clone().unwrap_or_default();
        let versions: Vec<_> = status.control_plane.iter().chain(&status.workers).flat_map(|it| &it.versions).collect();
        let is_ready = status.topology.as_ref().is_some_and(|it| it.state == Some(RolloutState::Ready));
        let wave = WAVES.iter().position(|it| cluster.label("wave") == Some(it)).expect("a wave");
        (
            wave,
            versions.iter().any(|it| it.version == version),
            is_ready && versions.iter().all(|it| it.version == version),
        )
    };
    clusters.iter().map(one).collect()
}

/// The manager dies once in each wave. Returns how often that was.
async fn upgrade_with_kills(rig: &mut Rig) -> usize {
    let (mut kills, mut finished) = (0, 0);
    loop {
        let all = progress(rig, NEXT).await;
        let Some(open) = all.iter().filter(|(_, _, is_done)| !is_done).map(|(wave, ..)| *wave).min() else {
            return kills;
        };
        // A cluster that has finished may look unready for a moment after a kill.
        finished = open.max(finished);
        assert!(
            all.iter().all(|(wave, has_begun, _)| !has_begun || *wave <= finished),
            "a wave has begun before its turn"
        );
        if kills <= finished && all.iter().any(|(wave, has_begun, _)| *wave == finished && *has_begun) {
            let successor = rig.spawn_manager();
            std::mem::replace(&mut rig.manager, successor).kill();
            kills += 1;
        }
        sleep(POLL).await;
    }
}

//! A client that keeps writing to the workload cluster through its endpoint, and remembers what was acknowledged.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::config::Kubeconfig;
use kube::{Api, Client, Config};
use serde_json::json;

use crate::world::World;

const PACE: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Writer {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<Vec<(String, Instant)>>>,
}

impl Writer {
    pub fn start(world: &World) -> Self {
        let (kubeconfig, stop) =
            (Kubeconfig::read_from(world.workload_kubeconfig()).unwrap(), Arc::<AtomicBool>::default());
        let stopped = stop.clone();
        let write = async move {
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
            let mut config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
            (config.proxy_url, config.default_retry) = (None, false);
            let connect = || Api::<ConfigMap>::namespaced(Client::try_from(config.clone()).unwrap(), "default");
            let (mut api, mut acknowledged) = (connect(), Vec::new());
            for name in (0..).map(|number| format!("w{number}")).take_while(|_| !stopped.load(SeqCst)) {
                let map = serde_json::from_value(json!({"metadata": {"name": name}})).unwrap();
                match tokio::time::timeout(PATIENCE, api.create(&Default::default(), &map)).await {
                    Ok(Ok(_)) => acknowledged.push((name, Instant::now())),
                    _ => api = connect(),
                }
                tokio::time::sleep(PACE).await;
            }
            acknowledged
        };
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(write);
        Self { stop, thread: Some(thread::spawn(run)) }
    }

    /// Checks that every acknowledged write is there, and reports the longest time without one.
    pub fn finish(mut self, world: &World) {
        self.stop.store(true, SeqCst);
        let acknowledged = self.thread.take().unwrap().join().unwrap();
        let listed = world.workload("get configmaps -o jsonpath={.items[*].metadata.name}").ok();
        let present: BTreeSet<&str> = listed.split(' ').collect();
        let lost: Vec<_> = acknowledged.iter().filter(|(name, _)| !present.contains(name.as_str())).collect();
        assert!(
            acknowledged.len() > 100 && lost.is_empty(),
            "of {} writes, these are lost: {lost:?}",
            acknowledged.len()
        );
        let times: Vec<Instant> = acknowledged.iter().map(|(_, time)| *time).chain([Instant::now()]).collect();
        let mut gaps: Vec<Duration> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        gaps.sort_by(|a, b| b.cmp(a));
        world.step(&format!(
            "all {} acknowledged writes are there; the longest gaps were {:.1?}",
            acknowledged.len(),
            &gaps[..3]
        ));
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
    }
}

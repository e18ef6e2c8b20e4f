//! The logs of the manager's Pods, of one Deployment or of several.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::{AsyncBufReadExt, AsyncReadExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams, LogParams};
use rudderpost_api::MetaExt;
use rudderpost_ops_management::{Target, Ui, text};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::filter::Filter;

pub const NAMESPACE: &str = "rudderpost-system";
const SELECTOR: &str = "app.kubernetes.io/name=rudderpost";
const CONTAINER: &str = "manager";
/// For one request. A kubelet keeps 10 MiB of a container's log unless it is told otherwise.
const MAX_BYTES: u64 = 64 << 20;
/// How soon a new Pod is noticed, and a stream that has ended is opened again.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

fn api(target: &Target) -> Api<Pod> {
    Api::namespaced(target.client.clone(), NAMESPACE)
}

pub async fn list(target: &Target) -> kube::Result<Vec<Pod>> {
    Ok(api(target).list(&ListParams::default().labels(SELECTOR)).await?.items)
}

/// How far one Pod's log has been read.
struct Cursor {
    pod: String,
    /// Put before each line of text, if there are several Pods.
    prefix: String,
    filter: Filter,
    last: Option<Timestamp>,
    problem: Option<String>,
    ui: Ui,
}

impl Cursor {
    /// Hands on the lines after the last one, until the log ends.
    async fn read<F: Future>(
        &mut self,
        api: &Api<Pod>,
        follow: bool,
        mut each: impl FnMut(Timestamp, String) -> F,
    ) -> Result<()> {
        let since = self.last;
        let container = Some(CONTAINER.to_owned());
        // The server takes whole seconds, and the client would round up.
        let since_time = since.and_then(|last| Timestamp::from_second(last.as_second()).ok());
        let params = LogParams { container, follow, timestamps: true, since_time, ..Default::default() };
        let stream = api.log_stream(&self.pod, &params).await?;
        let (mut stream, mut bytes) = (std::pin::pin!(stream.take(MAX_BYTES)), Vec::new());
        loop {
            bytes.clear();
            match stream.read_until(b'\n', &mut bytes).await {
                Ok(_) if bytes.ends_with(b"\n") => {}
                Err(error) if !follow => return Err(error.into()),
                // The client's read timeout ends the stream of a quiet log.
                _ => return Ok(()),
            }
            let text = String::from_utf8_lossy(&bytes);
            let Some((time, line)) = stamped(&text).filter(|(time, _)| Some(*time) > since) else { continue };
            (self.last, self.problem) = (Some(time), None);
            if self.filter.keeps(line) {
                // A prefix would keep jq from reading a line of JSON.
                each(time, format!("{}{line}", if line.starts_with('{') { "" } else { &self.prefix })).await;
            }
        }
    }

    fn report(&mut self, outcome: Result<()>) {
        let problem =
            outcome.err().map(|it| format!("cannot read the log of Pod {}: {}", self.pod, text::explain(&it)));
        if let Some(problem) = problem.as_ref().filter(|_| problem != self.problem) {
            self.ui.note(problem);
        }
        self.problem = problem;
    }
}

fn stamped(line: &str) -> Option<(Timestamp, &str)> {
    let (time, rest) = line.split_once(' ')?;
    Some((time.parse().ok()?, rest))
}

pub struct PodLogs<'a> {
    target: &'a Target,
    filter: Filter,
    /// Of the Pods that are not being read.
    idle: BTreeMap<String, Cursor>,
}

impl<'a> PodLogs<'a> {
    pub fn new(target: &'a Target, filter: Filter) -> Self {
        Self { target, filter, idle: BTreeMap::new() }
    }

    fn cursor(&mut self, pod: &str, is_one_of_several: bool) -> Cursor {
        let prefix = if is_one_of_several { format!("[{pod}] ") } else { String::new() };
        let new = || Cursor {
            pod: pod.into(),
            prefix,
            filter: self.filter.clone(),
            last: None,
            problem: None,
            ui: self.target.ui.clone(),
        };
        self.idle.remove(pod).unwrap_or_else(new)
    }

    /// All that the Pods have logged so far, in order of time. Fails if none can be read, unless `keeps_waiting`.
    pub async fn history(&mut self, keeps_waiting: bool) -> Result<String> {
        let target = self.target;
        let pods = list(target).await.with_context(|| format!("cannot list the manager's Pods in {target}"))?;
        if pods.is_empty() {
            bail!(
                "{target} has no Pod with the label {SELECTOR} in namespace {NAMESPACE}. `rudderpost init` installs the \
                 manager; one that you run with `rudderpost manager` logs to its standard error"
            );
        }
        let mut lines = Vec::new();
        for pod in &pods {
            let mut cursor = self.cursor(pod.name(), pods.len() > 1);
            let keep = |time, line| {
                lines.push((time, line));
                std::future::ready(())
            };
            let outcome = cursor.read(&api(target), false, keep).await;
            cursor.report(outcome);
            self.idle.insert(cursor.pod.clone(), cursor);
        }
        if !keeps_waiting && self.idle.values().all(|cursor| cursor.problem.is_some()) {
            bail!("no Pod of the manager has a log that can be read; see `kubectl -n {NAMESPACE} describe pods`");
        }
        lines.sort_by_key(|(time, _)| *time);
        Ok(lines.into_iter().map(|(_, line)| line).collect())
    }

    /// Prints what comes after [`Self::history`], through restarts, rollouts and outages of the API.
    pub async fn follow(mut self, print: impl Fn(&str) -> Result<()>) -> Result<()> {
        let (sender, mut lines) = mpsc::channel::<String>(1024);
        let (mut streams, mut open) = (JoinSet::<Cursor>::new(), Vec::<String>::new());
        let mut tick = tokio::time::interval(POLL_INTERVAL);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut is_cut_off = false;
        loop {
            tokio::select! {
                Some(line) = lines.recv() => {
                    print(&line)?;
                    continue;
                }
                Some(cursor) = streams.join_next() => {
                    let cursor = cursor?;
                    open.retain(|pod| *pod != cursor.pod);
                    self.idle.insert(cursor.pod.clone(), cursor);
                    continue;
                }
                _ = tick.tick() => {}
            }
            let listed = list(self.target).await;
            let was_cut_off = std::mem::replace(&mut is_cut_off, listed.is_err());
            let pods = match listed {
                Ok(pods) => pods,
                Err(_) if was_cut_off => continue,
                Err(error) => {
                    self.target.ui.note(format_args!("Waiting for {}: {}", self.target, text::explain(&error.into())));
                    continue;
                }
            };
            self.idle.retain(|name, _| pods.iter().any(|pod| pod.name() == name));
            for name in pods.iter().map(|pod| pod.name().to_owned()) {
                if !open.contains(&name) {
                    streams.spawn(stream(self.cursor(&name, pods.len() > 1), api(self.target), sender.clone()));
                    open.push(name);
                }
            }
        }
    }
}

async fn stream(mut cursor: Cursor, api: Api<Pod>, sender: mpsc::Sender<String>) -> Cursor {
    let outcome = cursor.read(&api, true, |_, line| sender.send(line)).await;
    cursor.report(outcome);
    cursor
}

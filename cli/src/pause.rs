//! `rudderpost pause cluster` and `rudderpost resume cluster`.

use std::time::Duration;

use anyhow::{Result, bail};
use kube::api::{Api, Patch, PatchParams};
use rudderpost_api::annotations::{AWAITING_TAKEOVER, EPOCH, FENCED, PAUSE_REASON};
use rudderpost_api::condition::{NODE_READY, PAUSED};
use rudderpost_api::core::Cluster;
use rudderpost_api::{Conditioned, MetaExt};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::flags::{
    Namespace, {self},
};
use crate::output;
use crate::target::{Connection, Fallback, Flags, Target};
use crate::tree::{Branch, Reader, Role};

/// A manager that runs confirms within a second or two.
const CONFIRMATION: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Subcommand)]
pub enum Pause {
    /// Stop all remediation, updates, creation and deletion in a cluster; its workloads go on
    Cluster {
        /// Why, for `describe` to show
        #[arg(long, value_name = "TEXT", value_parser = flags::reason)]
        reason: Option<String>,
        #[command(flatten)]
        args: Args,
    },
}

#[derive(clap::Subcommand)]
pub enum Resume {
    /// Let the controllers act on a cluster again; each health check's timeout starts anew
    Cluster {
        /// Take a restored cluster over although its API server does not answer, or take back one that was taken over
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        args: Args,
    },
}

#[derive(clap::Args)]
pub struct Args {
    /// Name of the cluster
    #[arg(value_parser = flags::object_name)]
    name: String,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    connection: Connection,
}

pub async fn pause(Pause::Cluster { reason, args }: Pause) -> Result<()> {
    let (target, before) = args.open().await?;
    // Pausing again without a reason keeps the first one's. One that a resume with kubectl has left behind goes.
    let kept = before.annotation(PAUSE_REASON).filter(|_| before.is_paused());
    let reason = reason.as_deref().or(kept).filter(|reason| !reason.is_empty());
    let tree = args.set(&target, json!(true), json!({PAUSE_REASON: reason})).await?;
    for machine in tree.iter().flat_map(Branch::machines).filter(|machine| machine.is_deleting()) {
        output::note(format_args!(
            "warning: {} is being deleted already; that goes on when you resume",
            machine.reference
        ));
    }
    for step in crate::under_way::steps(&target, args.namespace.of(&target), &args.name).await? {
        output::note(format_args!("warning: {step}"));
    }
    let (name, namespace, Flags { rudderpost, .. }) =
        (&args.name, args.namespace.of(&target), args.connection.flags_for(&target));
    let already = if before.is_paused() { " already" } else { "" };
    output::print(format!(
        "Cluster {name} is paused{already}. Nothing is remediated, updated, created or deleted until you run \
         `rudderpost resume cluster {name} -n {namespace}{rudderpost}`.\n"
    ))
}

pub async fn resume(Resume::Cluster { force, args }: Resume) -> Result<()> {
    let (target, before) = args.open().await?;
    if let Some(why) = before.annotation(FENCED) {
        bail!(
            "Cluster {} is fenced ({why}), and another management cluster may have it. Run that `rudderpost move` or \
             `restore` again to finish it, or `rudderpost move --abort`",
            args.name
        );
    }
    let mut annotations = json!({PAUSE_REASON: null});
    if before.annotation(AWAITING_TAKEOVER).is_some() {
        let epoch = crate::moving::take_over(&target, &before, force).await?;
        annotations = json!({PAUSE_REASON: null, AWAITING_TAKEOVER: null, EPOCH: epoch.to_string()});
    }
    let paused = if before.is_paused() { Value::Null } else { json!(before.spec.paused) };
    let tree = args.set(&target, paused, annotations).await?;
    let flags = args.connection.flags_for(&target);
    for branch in tree.iter().flat_map(Branch::all) {
        if let Some(advice) = branch.pause(&flags) {
            output::note(format_args!("warning: {} {advice}", branch.reference));
        } else if branch.field::<String>("/status/nodeRef/name").is_some() && !branch.is_true(NODE_READY) {
            let note = "is not Ready. If a health check covers it, its timeout runs from now";
            output::note(format_args!("warning: the Node of {} {note}", branch.reference));
        }
    }
    output::print(format!(
        "Cluster {} {}.\n",
        args.name,
        if before.is_paused() { "is resumed" } else { "was not paused" }
    ))
}

impl Args {
    async fn open(&self) -> Result<(Target, Cluster)> {
        let target = self.connection.connect(Fallback::Home).await?;
        target.announce();
        let cluster = target.get(self.namespace.of(&target), &self.name).await?;
        Ok((target, cluster))
    }

    /// Returns the cluster's tree once the controllers have confirmed the change, or have had their time.
    async fn set(&self, target: &Target, paused: Value, annotations: Value) -> Result<Option<Branch>> {
        let (namespace, wanted) = (self.namespace.of(target), paused == true);
        let patch = json!({"metadata": {"annotations": annotations}, "spec": {"paused": paused}});
        let params = PatchParams { field_manager: Some("rudderpost-pause".into()), ..Default::default() };
        let clusters = Api::<Cluster>::namespaced(target.client.clone(), namespace);
        clusters.patch(&self.name, &params, &Patch::Merge(patch)).await.map_err(|error| target.explain(error))?;

        // Providers need not report a pause.
        let is_behind = |branch: &&Branch| {
            let is_core = matches!(
                branch.role,
                Role::Cluster | Role::MachineDeployment | Role::MachineSet | Role::Machine | Role::MachineHealthCheck
            );
            is_core && branch.is_true(PAUSED) != wanted && !branch.dynamic().is_some_and(MetaExt::has_paused_annotation)
        };
        let (mut reader, deadline) =
            (Reader::new(&target.client, namespace, &self.name), Instant::now() + CONFIRMATION);
        loop {
            let tree = reader.read().await.map_err(|error| target.explain(error))?;
            let Some(behind) = tree.iter().flat_map(Branch::all).find(is_behind) else { return Ok(tree) };
            if Instant::now() >= deadline {
                output::note(format_args!(
                    "warning: {} has not confirmed this, so the manager may not be running. The change is stored, and \
                     a manager that starts will keep to it",
                    behind.reference
                ));
                return Ok(tree);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

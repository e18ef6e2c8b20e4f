//! `rudderpost etcd restore`. The control plane's controller does the rebuilding; this gives the order, and sends the
//! snapshot to the host that it picks.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::api::{Api, Patch, PatchParams};
use rudderpost_api::condition::{READY, STALLED, WAITING};
use rudderpost_api::controlplane::{KubeadmControlPlane, RESTORE_ANNOTATION, Restore};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_etcd::snapshot::{Verified, verify};
use rudderpost_runtime::machines::random_suffix;
use rudderpost_ssh::api::{SSHHost, SSHMachine, SSHMachineTemplate, reasons};
use rudderpost_ssh::install;
use serde_json::json;

use super::{Etcd, control_plane_machines, snapshot};
use crate::flags::{self, Namespace};
use crate::host::stored;
use crate::target::{Connection, Target};
use crate::{local, output};

const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Name of the cluster
    #[arg(value_parser = flags::object_name)]
    name: String,
    /// The snapshot, from `rudderpost etcd snapshot` or `etcdctl snapshot save`
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for the first new Machine
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = flags::duration)]
    timeout: Duration,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    start: local::StartArgs,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let snapshot = verify(&args.from).with_context(|| format!("cannot use {}", args.from.display()))?;
    let target = args.connection.resume_and_connect(&args.start).await?;
    target.announce();
    let (namespace, name) = (args.namespace.of(&target), &args.name);
    let etcd = Etcd::find(&target, namespace, name).await?;
    let path = install::path_on_host(&snapshot.sha256);
    // An order for this very snapshot is taken up again, unless its Machine has failed.
    let has_failed =
        etcd.machines.iter().any(|it| Restore::of(it).is_some() && !it.is_deleting() && it.is_true(STALLED));
    let order = match Restore::of(&etcd.control_plane).filter(|order| order.path == path && !has_failed) {
        Some(order) => order,
        None => give_order(&args, &target, &etcd, path).await?,
    };
    let followed = follow(&args, &target, etcd.control_plane.name(), &order, &snapshot);
    let limit = if args.timeout.is_zero() { Duration::MAX } else { args.timeout };
    tokio::time::timeout(limit, followed)
        .await
        .context("the restore has not finished; run this command again to go on")??;
    output::print(format!(
        "Cluster {name} is restored, and its other control-plane Machines are joining. \
         `rudderpost describe cluster {name} -n {namespace}` shows them.\n"
    ))
}

async fn give_order(args: &Args, target: &Target, etcd: &Etcd, path: String) -> Result<Restore> {
    let (Etcd { cluster, control_plane, .. }, namespace) = (etcd, args.namespace.of(target));
    let name = cluster.name();
    // The manager may reach members that this machine does not.
    let reported = control_plane.status.as_ref().and_then(|status| status.etcd.as_ref()?.failures_tolerated);
    if (etcd.survey.has_quorum() || reported.is_some()) && Restore::of(control_plane).is_none() {
        bail!(
            "etcd of Cluster {name} has a quorum, and a restore would lose all that it holds. Delete a broken Machine instead"
        );
    }
    if cluster.is_paused() || control_plane.has_paused_annotation() {
        bail!("Cluster {name} or its control plane is paused; resume it first");
    }
    if !control_plane.is_initialized()
        || !control_plane.spec.machine_template.spec.infrastructure_ref.is::<SSHMachineTemplate>()
    {
        bail!(
            "only a control plane on SSH hosts that has been initialised can be restored, and that of Cluster {name} is none"
        );
    }
    let (wanted, running) =
        (&control_plane.spec.version, || etcd.machines.iter().filter_map(|it| it.spec.version.as_ref()));
    if let Some(version) = running().max().filter(|_| running().all(|own| own.minor() != wanted.minor())) {
        bail!(
            "KubeadmControlPlane {} asks for {wanted}, and its Machines have {version}. Set spec.version to that first",
            control_plane.name()
        );
    }
    output::note(format_args!(
        "This replaces all data of Cluster {name} with {}, and wipes the hosts of:",
        args.from.display()
    ));
    for machine in &etcd.machines {
        let state = match etcd.survey.answers.get(machine.name()) {
            Some(Ok(answer)) => {
                format!("its etcd answers, at revision {}; that is saved first", answer.revision)
            }
            _ => "it does not answer, and must stay off until the manager has cleaned it".to_owned(),
        };
        output::note(format_args!("  Machine {}: {state}", machine.name()));
    }
    if !args.yes && !output::confirm("Restore?")? {
        bail!("nothing was changed");
    }
    if etcd.survey.answers.values().flatten().any(|answer| etcd.survey.voters().any(|voter| voter.id == answer.id)) {
        let copy = args.from.with_file_name(format!("before-restore-{}", snapshot::file_name(name)));
        let advice =
            "nothing was changed, since a survivor's data cannot be saved. If it is worthless, switch its host off";
        snapshot::save(etcd, &copy).await.context(advice)?;
        output::note(format_args!("The survivor's data is in {}.", copy.display()));
    }
    let order = Restore { format: Restore::FORMAT, id: random_suffix(), path };
    let patch =
        json!({"metadata": {"uid": control_plane.metadata.uid, "annotations": {RESTORE_ANNOTATION: order.to_text()}}});
    let api = Api::<KubeadmControlPlane>::namespaced(target.client.clone(), namespace);
    api.patch(control_plane.name(), &PatchParams::default(), &Patch::Merge(patch))
        .await
        .map_err(|error| target.explain(error))?;
    Ok(order)
}

async fn follow(args: &Args, target: &Target, control_plane: &str, order: &Restore, snapshot: &Verified) -> Result<()> {
    let (namespace, mut said, mut served) = (args.namespace.of(target), String::new(), None);
    let servers = Api::<SSHMachine>::namespaced(target.client.clone(), namespace);
    loop {
        let control_plane: KubeadmControlPlane = target.get(namespace, control_plane).await?;
        let machines = control_plane_machines(target, namespace, &args.name).await?;
        let machine = machines.iter().find(|it| Restore::of(*it).as_ref() == Some(order) && !it.is_deleting());
        if Restore::of(&control_plane).as_ref() != Some(order) {
            return machine
                .map(drop)
                .context("the order was withdrawn: etcd has a quorum again, or another restore has begun");
        }
        if let Some(news) =
            [STALLED, WAITING].into_iter().find_map(|it| control_plane.condition(it)).filter(|it| it.message != said)
        {
            said.clone_from(&news.message);
            output::note(output::printable(&said));
        }
        if let Some(machine) = machine
            && let Some(server) = servers.get_opt(machine.name()).await?
            && let (Some(claim), Some(ready)) = (&server.spec.claim, server.condition(READY))
        {
            if reasons::is_failure(&ready.reason) {
                bail!("{}\nRun this command again to start over.", output::printable(&ready.message));
            }
            // The installation empties the folder that files are sent to, and the commands come after it.
            if ready.message.contains("step runcmd") && served.as_ref() != Some(&claim.id) {
                let host: SSHHost = target.get(namespace, &claim.host).await?;
                output::note(format_args!("Sending the snapshot to SSHHost {}.", claim.host));
                let mut connection = stored::connect(target, &host).await?;
                let sent =
                    install::send_file(&mut connection, &claim.id, &args.from, &snapshot.sha256, snapshot.bytes).await;
                sent.context("the snapshot has not arrived; run this command again to go on")?;
                served = Some(claim.id.clone());
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

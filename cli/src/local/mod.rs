//! The local management cluster: etcd, kube-apiserver, kube-controller-manager and the manager, on loopback.
//!
//! ```text
//! local start ── installs programs, spawns ──> supervisor (`local supervise`) ──> the four components
//!      └──────────── waits on ──> run.json <── writes ──┘
//! ```
//!
//! With a service installed, `start` has systemd spawn the supervisor, and systemd does the same at boot.
//!
//! Commands take turns through a lock on the state folder. Only the supervisor writes `run.json`.

mod certificates;
mod component;
mod database;
mod folder;
mod health;
mod lifecycle;
mod logs;
mod ports;
mod process;
mod programs;
mod record;
mod service;
mod source;
mod status;
mod supervisor;

use std::path::PathBuf;

use anyhow::{Context, Result};
use component::Component;
use folder::Folder;
pub use folder::{create_private, read as read_if_any, write as write_private};
pub use logs::rotated as rotated_log;
pub use programs::{ADDON_PROGRAMS, PROGRAMS};
use record::Settings;

use crate::output;
use crate::target::StateDir;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start the local management cluster and its manager, in the background
    Start {
        #[command(flatten)]
        start: StartArgs,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        state: StateDir,
    },
    /// Stop it. Its objects are kept; workload clusters keep running, but nothing heals them
    Stop {
        #[command(flatten)]
        state: StateDir,
    },
    /// Show its processes. Exits non-zero unless all are running
    Status {
        /// Output format
        #[arg(short, long)]
        output: Option<output::Format>,
        #[command(flatten)]
        state: StateDir,
    },
    /// Print its administrator's kubeconfig
    Kubeconfig {
        /// Print the file's path instead of its content
        #[arg(long)]
        path: bool,
        #[command(flatten)]
        state: StateDir,
    },
    /// Have systemd run it, so that it outlasts a logout and returns after a reboot
    InstallService {
        /// Print the unit, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        start: StartArgs,
        #[command(flatten)]
        state: StateDir,
    },
    /// Remove the systemd unit. If the cluster runs, it goes on as after `start`
    UninstallService {
        #[command(flatten)]
        state: StateDir,
    },
    /// The background process that `start` leaves behind
    #[command(hide = true)]
    Supervise {
        /// Take the settings and the environment that `start` has stored for systemd
        #[arg(long)]
        service: bool,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        state: StateDir,
    },
}

/// The flags of every command that may start the local management cluster.
pub type StartArgs = crate::source::SourceArgs;

/// Starts the local management cluster unless it runs. One that runs keeps the controllers it was started with.
pub async fn ensure_started(state: &StateDir, args: &StartArgs) -> Result<()> {
    lifecycle::start(&Folder::new(state)?, args, None).await
}

/// Like [`ensure_started`], with providers that do not run by default.
pub async fn ensure_providers(state: &StateDir, args: &StartArgs, providers: &[crate::install::Part]) -> Result<()> {
    lifecycle::start_with(&Folder::new(state)?, args, providers).await
}

/// Fails unless the local manager has git, helm and kustomize. It gets the last two if they are missing.
pub async fn prepare_for_addons(state: &StateDir, args: &StartArgs) -> Result<()> {
    let folder = Folder::new(state)?;
    let _lock = folder.lock().await?;
    let has_git = std::process::Command::new("git").arg("--version").output().is_ok_and(|run| run.status.success());
    anyhow::ensure!(has_git, "Addons need git, and there is none on PATH; install it, as with `apt-get install git`");
    programs::install(&folder, &source::choose(&folder, args)?.0.source()?, &ADDON_PROGRAMS).await
}

/// The kustomize on PATH or in the state folder. Without either, it is put into `scratch`: a state folder that was made
/// for it would count as a management cluster.
pub async fn kustomize(state: &StateDir, args: &StartArgs, scratch: &std::path::Path) -> Result<PathBuf> {
    let ([_, (name, version)], folder) = (ADDON_PROGRAMS, Folder::new(state)?);
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = std::env::split_paths(&on_path).map(|it| it.join(name)).chain([programs::path(&folder, name)]);
    if let Some(found) = { candidates }.find(|path| path.is_absolute() && path.is_file()) {
        return Ok(found);
    }
    let artifact = programs::find(&source::choose(&folder, args)?.0.source()?, name, version).await?;
    output::note(format_args!("Getting {name} v{} from {}", artifact.version, artifact.location()));
    artifact.install(&scratch.join(name)).await?;
    Ok(scratch.join(name))
}

/// The artifact source that the local manager has, or would be started with. Empty for the official downloads.
pub fn artifact_source(state: &StateDir, args: &StartArgs) -> Result<String> {
    Ok(source::choose(&Folder::new(state)?, args)?.0.artifacts.unwrap_or_default())
}

/// The local manager's log. It need not exist.
pub fn manager_log(state: &StateDir) -> Result<PathBuf> {
    Ok(logs::path(&Folder::new(state)?, Component::Manager.name()))
}

pub async fn run(args: Args) -> Result<()> {
    match args.command {
        Command::Start { start, settings, state } => {
            let folder = Folder::new(&state)?;
            lifecycle::start(&folder, &start, Some(settings.normalized())).await?;
            let path = folder.kubeconfig();
            let path = path.to_string_lossy();
            output::note(format_args!(
                "The local management cluster is running. To reach it with kubectl:\n  export KUBECONFIG={}",
                shlex::try_quote(&path)?
            ));
            Ok(())
        }
        Command::Stop { state } => lifecycle::stop(&Folder::new(&state)?).await,
        Command::Status { output, state } => status::show(&Folder::new(&state)?, output).await,
        Command::Kubeconfig { path, state } => {
            let folder = Folder::new(&state)?;
            let file = folder.kubeconfig();
            let content = folder::read(&file)?.with_context(|| {
                format!("{folder} holds no local management cluster. Start one with `rudderpost local start`")
            })?;
            output::print_file(if path { [file.as_os_str().as_encoded_bytes(), b"\n"].concat() } else { content })
        }
        Command::InstallService { dry_run, start, state } => {
            service::install(&Folder::new(&state)?, &start, dry_run).await
        }
        Command::UninstallService { state } => service::uninstall(&Folder::new(&state)?).await,
        Command::Supervise { service: false, settings, state } => {
            supervisor::run(Folder::new(&state)?, settings, None).await
        }
        Command::Supervise { service: true, state, .. } => {
            let folder = Folder::new(&state)?;
            let launch = service::Launch::load(&folder)?;
            supervisor::run(folder, launch.settings, Some(launch.environment)).await
        }
    }
}

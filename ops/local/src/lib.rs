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

pub mod at_boot;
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
mod settings;
mod source;
mod status;
mod supervisor;

use std::path::PathBuf;

use anyhow::{Context, Result};
pub use component::Component;

use folder::Folder;
pub use lifecycle::{Stopped, stop};
pub use logs::rotated as rotated_log;
pub use programs::{ADDON_PROGRAMS, PROGRAMS};
use rudderpost_ops_management::{Fallback, Invocation, KubeconfigSource, Target, files};
use rudderpost_ops_providers::Provider;
pub use settings::{DEFAULT_VERBOSITY, Settings};
pub use status::Status;

/// Starts the local management cluster, or restarts it if it has other settings. Returns the path of its kubeconfig.
pub async fn start(invocation: &Invocation, settings: Settings) -> Result<PathBuf> {
    let folder = Folder::new(invocation)?;
    lifecycle::start(&folder, &invocation.artifacts, Some(settings.normalized())).await?;
    Ok(folder.kubeconfig())
}

/// Connects to the chosen management cluster. If that is the local one, it is first created or started, with the
/// optional ones among `providers`. One that runs otherwise keeps the controllers that it was started with.
pub async fn start_and_connect(
    invocation: &Invocation,
    providers: impl IntoIterator<Item = Provider>,
) -> Result<Target> {
    if let KubeconfigSource::Local(_) = invocation.source(Fallback::Local)? {
        let (folder, optional) =
            (Folder::new(invocation)?, Vec::from_iter(providers.into_iter().filter(|it| !it.is_default)));
        match optional.is_empty() {
            true => lifecycle::start(&folder, &invocation.artifacts, None).await?,
            false => lifecycle::start_with(&folder, &invocation.artifacts, &optional).await?,
        }
    }
    invocation.connect(Fallback::Local).await.inspect(Target::announce)
}

/// Connects for a command that writes. It starts the local cluster if that is chosen and has stopped, but never creates it.
pub async fn resume_and_connect(invocation: &Invocation) -> Result<Target> {
    if matches!(invocation.source(Fallback::Home)?, KubeconfigSource::Local(_)) && !invocation.is_new_local()? {
        lifecycle::start(&Folder::new(invocation)?, &invocation.artifacts, None).await?;
    }
    invocation.connect_to_write().await
}

pub async fn status(invocation: &Invocation) -> Result<Status> {
    status::observe(&Folder::new(invocation)?).await
}

/// The path and the content of the administrator's kubeconfig.
pub fn kubeconfig(invocation: &Invocation) -> Result<(PathBuf, Vec<u8>)> {
    let folder = Folder::new(invocation)?;
    let content = files::read_if_any(&folder.kubeconfig())?.with_context(|| {
        format!("{folder} holds no local management cluster. Start one with `rudderpost local start`")
    })?;
    Ok((folder.kubeconfig(), content))
}

/// Runs the supervisor. Without `settings` it takes those that `start` has stored for systemd.
pub async fn supervise(invocation: &Invocation, settings: Option<Settings>) -> Result<()> {
    let folder = Folder::new(invocation)?;
    let Some(settings) = settings else {
        let launch = service::LaunchSettings::load(&folder)?;
        return supervisor::run(folder, launch.settings, Some(launch.environment)).await;
    };
    supervisor::run(folder, settings, None).await
}

/// Fails unless the local manager has git, helm and kustomize. It gets the last two if they are missing.
pub async fn prepare_for_addons(invocation: &Invocation) -> Result<()> {
    let folder = Folder::new(invocation)?;
    let _lock = folder.lock().await?;
    let has_git = std::process::Command::new("git").arg("--version").output().is_ok_and(|run| run.status.success());
    anyhow::ensure!(has_git, "Addons need git, and there is none on PATH; install it, as with `apt-get install git`");
    programs::install(&folder, &source::choose(&folder, &invocation.artifacts)?.source()?, &ADDON_PROGRAMS).await
}

/// The kustomize on PATH or in the state folder. Without either, it is put into `scratch`: a state folder that was made
/// for it would count as a management cluster.
pub async fn kustomize(invocation: &Invocation, scratch: &std::path::Path) -> Result<PathBuf> {
    let ([_, (name, version)], folder) = (ADDON_PROGRAMS, Folder::new(invocation)?);
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = std::env::split_paths(&on_path).map(|it| it.join(name)).chain([programs::path(&folder, name)]);
    if let Some(found) = { candidates }.find(|path| path.is_absolute() && path.is_file()) {
        return Ok(found);
    }
    let artifact = programs::find(&source::choose(&folder, &invocation.artifacts)?.source()?, name, version).await?;
    invocation.ui.note(format_args!("Getting {name} v{} from {}", artifact.version, artifact.location()));
    artifact.install(&scratch.join(name)).await?;
    Ok(scratch.join(name))
}

/// The artifact source that the local manager has, or would be started with. Empty for the official downloads.
pub fn artifact_source(invocation: &Invocation) -> Result<String> {
    Ok(source::choose(&Folder::new(invocation)?, &invocation.artifacts)?.0.unwrap_or_default())
}

/// The local manager's log. It need not exist.
pub fn manager_log(invocation: &Invocation) -> Result<PathBuf> {
    Ok(logs::path(&Folder::new(invocation)?, Component::Manager.name()))
}

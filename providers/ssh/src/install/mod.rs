//! Puts containerd, runc, the CNI plugins, kubelet and kubeadm on a host, with a cluster's settings for them.
//!
//! ```text
//! Order + survey (what the host has) -> supply (files from the artifact source) -> send -> steps in the host's run
//! ```
//!
//! Only checked files reach the steps, and the steps are part of the one journalled run, so nothing is installed twice
//! and a failure is reported as any other step's is.

mod preload;
mod script;
mod settings;
mod supply;
mod survey;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

pub use preload::{Preloaded, preload_images};
use rudderpost_api::KubernetesVersion;
use rudderpost_artifacts::ImageArchive;
pub use settings::{ClusterSettings, SETTINGS_FIELDS, SettingsContext, login_hosts, secret_names};
pub use supply::{ArtifactCache, ArtifactError, FileKind, HostFile};
pub use survey::Survey;

use crate::api::{Check, PodNetwork, SwapPolicy, VirtualRouter};
use crate::firewall::Rules;
use crate::host::Host;
use crate::transport::Error;

const PROBE: &str = include_str!("scripts/probe.sh");
const DETECT: &str = include_str!("../host/scripts/detect.sh");
const RECEIVE: &str = concat!(include_str!("scripts/probe.sh"), include_str!("scripts/receive.sh"));
const IDENTITY: &str = include_str!("scripts/identity.sh");

/// The first piece passes its deadline at 35 KB/s. Later ones grow to what the link carries in a few seconds.
const FIRST_PIECE: u64 = 2 << 20;
const LARGEST_PIECE: u64 = 128 << 20;
const PIECE_DEADLINE: Duration = Duration::from_secs(60);

/// What a host should have.
#[derive(Clone, Debug, Default)]
pub struct InstallRequest {
    /// Without one, no program or image is installed.
    pub version: Option<KubernetesVersion>,
    pub architecture: String,
    pub control_plane: bool,
    pub ipv6: bool,
    pub pod_network: Option<PodNetwork>,
    /// Where kubeadm takes its images from, unless that is its default.
    pub image_repository: Option<String>,
    pub changes: HostChanges,
    /// A containerd and runc that the host has stay, whatever their versions.
    pub keeps_runtime: bool,
    /// The run is an update, and nothing of it has been done, so it may report that it was undone.
    pub can_roll_back: bool,
    /// The cluster has no API server yet, so nothing may have its virtual IP.
    pub initializes_cluster: bool,
    pub settings: ClusterSettings,
    /// For a host that has been given other settings before.
    pub settings_to_remove: Option<SettingsToRemove>,
}

/// What makes a stock host fit to be a Node, besides programs. The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct HostChanges {
    /// Those of [`PACKAGE_CHECKS`] whose packages are installed.
    pub packages: Vec<Check>,
    pub swap: Option<SwapPolicy>,
    pub firewall: Option<Rules>,
    pub configures_network_manager: bool,
}

pub const PACKAGE_CHECKS: [Check; 3] = [Check::Programs, Check::KernelModules, Check::SELinux];

/// What to take out of containerd's configuration, besides the files that the earlier settings have put on the host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SettingsToRemove {
    /// The mirrors' hosts.
    pub logins: Vec<String>,
    pub sandbox_image: bool,
}

impl InstallRequest {
    /// For a host that serves already, whose virtual IP must not move for nothing.
    pub fn without_virtual_ip(mut self) -> Self {
        self.settings.virtual_router = None;
        self
    }

    fn image_repository(&self) -> &str {
        self.image_repository.as_deref().unwrap_or_default().trim_end_matches('/')
    }

    /// Workers never hold the virtual IP.
    fn virtual_router(&self) -> Option<VirtualRouter> {
        self.settings.virtual_router.filter(|_| self.control_plane)
    }
}

/// An order on its way to one host.
#[derive(Clone, Debug)]
pub struct FileTransfer {
    pub survey: Survey,
    pub files: Vec<HostFile>,
    /// The pause image that the artifact source has.
    sandbox_image: Option<String>,
    piece: u64,
}

/// Why a file has not arrived.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransferError {
    #[error(transparent)]
    Source(#[from] ArtifactError),
    #[error(transparent)]
    Host(#[from] Error),
}

impl FileTransfer {
    /// Looks at the host, and asks the source only for what it lacks.
    pub async fn prepare(
        host: &mut Host,
        order: &InstallRequest,
        supply: &ArtifactCache,
    ) -> Result<Self, TransferError> {
        let survey = if order.version.is_some() { Survey::take(host).await? } else { Survey::default() };
        Ok(Self::after(survey, order, supply).await?)
    }

    pub(crate) async fn after(
        survey: Survey,
        order: &InstallRequest,
        supply: &ArtifactCache,
    ) -> Result<Self, ArtifactError> {
        let (files, sandbox_image) = supply.find(order, &survey).await?;
        Ok(Self { survey, files, sandbox_image, piece: FIRST_PIECE })
    }

    /// The files that have yet to arrive.
    pub fn outstanding(&self) -> impl Iterator<Item = &HostFile> {
        self.files.iter().filter(|item| !self.survey.whole.contains(item.sha256()))
    }

    /// Whether the source has the images of a control plane.
    pub fn has_images(&self) -> bool {
        self.sandbox_image.is_some()
    }

    /// Sends files until all have arrived or `budget` is spent. It goes on from where the host says that it stands.
    pub async fn send(
        &mut self,
        host: &mut Host,
        claim_id: &str,
        supply: &ArtifactCache,
        budget: Duration,
    ) -> Result<(), TransferError> {
        let started = Instant::now();
        while let Some(left) = budget.checked_sub(started.elapsed()) {
            let Some(item) = self.outstanding().next().cloned() else { break };
            let Some(file) = supply.fetch(&item, left).await? else { break };
            let sum = item.sha256();
            // A file that is all there but unchecked gets an empty last piece.
            let offset = self.survey.partial.get(sum).copied().unwrap_or(0).min(file.size);
            let length = self.piece.min(file.size - offset);
            let arguments = [claim_id, sum, &offset.to_string(), &file.size.to_string()];
            let sending = Instant::now();
            let sent = async {
                let piece = file.piece(&item, offset, length)?;
                host.exchange(RECEIVE, &arguments, Some(piece), PIECE_DEADLINE).await.map_err(|error| match error {
                    Error::CommandFailed(cause) => Error::CommandFailed(format!("cannot send {item}: {cause}")).into(),
                    other => TransferError::Host(other),
                })
            };
            // The source's file may have changed since it was checked.
            sent.await.inspect_err(|_| supply.forget(&item))?;
            self.survey.record(sum, offset + length, file.size);
            self.piece = match sending.elapsed().as_secs() {
                0..2 => (self.piece * 4).min(LARGEST_PIECE),
                2..15 => self.piece,
                _ => (self.piece / 4).max(FIRST_PIECE),
            };
        }
        Ok(())
    }
}

/// Where [`send_file`] puts a file, once it is whole and has this sum. Cleaning removes it.
pub fn path_on_host(sha256: &str) -> String {
    format!("/var/lib/rudderpost/files/{sha256}")
}

/// Sends a file of the user's to a host that carries this claim's marker, and whose installation is over.
pub async fn send_file(host: &mut Host, claim_id: &str, path: &Path, sha256: &str, size: u64) -> Result<(), Error> {
    let unreadable = |error| Error::CommandFailed(format!("cannot read {}: {error}", path.display()));
    for offset in (0..size).step_by(4 * FIRST_PIECE as usize) {
        let mut file = File::open(path).map_err(unreadable)?;
        file.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
        let arguments = [claim_id, sha256, &offset.to_string(), &size.to_string()];
        host.exchange(RECEIVE, &arguments, Some(Box::new(file.take(4 * FIRST_PIECE))), 4 * PIECE_DEADLINE).await?;
    }
    Ok(())
}

/// Gives the containerd of such a host an image, with no registry.
pub async fn load_image(host: &mut Host, claim_id: &str, image: &ImageArchive) -> Result<(), Error> {
    send_file(host, claim_id, &image.path, &image.sha256, image.size).await?;
    import_image(host, claim_id, &image.reference.to_string(), &image.sha256).await
}

async fn import_image(host: &mut Host, claim_id: &str, reference: &str, sha256: &str) -> Result<(), Error> {
    let script = [PROBE, include_str!("scripts/image.sh")].concat();
    host.run(&script, &[claim_id, reference, sha256], 5 * PIECE_DEADLINE).await.map(drop)
}

/// Makes the host's disk fit to be copied: each copy gets its own machine ID, host keys and name when it first boots.
/// With `keep_cloud`, cloud-init sees to the last two.
pub async fn clear_identity(host: &mut Host, keep_cloud: bool) -> Result<(), Error> {
    let cloud = if keep_cloud { "keep-cloud" } else { "no-cloud" };
    let arguments = [cloud, include_str!("scripts/first-boot.sh"), include_str!("units/first-boot.service")];
    host.run(IDENTITY, &arguments, Duration::from_secs(120)).await.map(drop)
}

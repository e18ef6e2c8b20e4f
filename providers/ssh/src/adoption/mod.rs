//! The operations on a host that is a Node without Rudderpost: before `adopt`, and after `release`.

mod examination;

use std::time::Duration;

use jiff::Timestamp;

pub use self::examination::{Examination, FileCopy, FoundMarker, RunningKubelet};
use crate::api::HostClaim;
use crate::host::Host;
use crate::transport::Error;

/// Where the patches for kubeadm are that keep an adopted host's hand edits. Adoption writes in no other folder.
pub const PATCHES_FOLDER: &str = "/var/lib/rudderpost/patches";
/// Where the kubeadm of [`Host::generate_manifests`] finds its patches.
pub const TRIAL_PATCHES_FOLDER: &str = "/etc/kubernetes/manifests/.patches";

const EXAMINE: &str = concat!(
    include_str!("../host/scripts/detect.sh"),
    include_str!("../install/scripts/probe.sh"),
    include_str!("copy.sh"),
    include_str!("examine.sh")
);
const READ: &str = concat!(include_str!("copy.sh"), include_str!("read.sh"));
const GENERATE: &str = include_str!("generate.sh");
const ADOPT: &str = concat!(
    include_str!("../host/scripts/detect.sh"),
    include_str!("../host/scripts/network.sh"),
    include_str!("../host/scripts/baseline.sh"),
    include_str!("adopt.sh")
);
const DISOWN: &str = include_str!("disown.sh");
const DEADLINE: Duration = Duration::from_secs(60);

impl Host {
    pub async fn examine(&mut self) -> Result<Examination, Error> {
        Examination::read(&self.run(EXAMINE, &[], DEADLINE).await?)
    }

    /// The files at these paths and in these folders, and the paths of those that are too large to copy.
    pub async fn copy_files(&mut self, paths: &[&str]) -> Result<(Vec<FileCopy>, Vec<String>), Error> {
        let reply = self.run(READ, paths, DEADLINE).await?;
        Ok((FileCopy::all(&reply, "file")?, reply.all("too-large").map(str::to_owned).collect()))
    }

    /// The static Pod manifests that the host's kubeadm would write. `patches` are file names with their content.
    pub async fn generate_manifests(
        &mut self,
        kubeadm_config: &str,
        with_etcd: bool,
        patches: &[(String, String)],
    ) -> Result<Vec<FileCopy>, Error> {
        let phases = if with_etcd { "control-plane:all etcd:local" } else { "control-plane:all" };
        let patches = patches.iter().flat_map(|(name, content)| [name.as_str(), content]);
        let arguments: Vec<&str> = [kubeadm_config, phases].into_iter().chain(patches).collect();
        FileCopy::all(&self.run(GENERATE, &arguments, DEADLINE).await?, "file")
    }

    /// Marks the host, unless it has this claim's marker, and writes `patches` into [`PATCHES_FOLDER`]. Cleaning takes
    /// what has changed after `joined_at` for the cluster's.
    pub async fn adopt(
        &mut self,
        namespace: &str,
        claim: &HostClaim,
        joined_at: Timestamp,
        patches: &[(String, String)],
    ) -> Result<(), Error> {
        let (machine, cluster) = (format!("{namespace}/{}", claim.machine), format!("{namespace}/{}", claim.cluster));
        let mut arguments = vec![claim.id.clone(), machine, cluster, joined_at.as_second().to_string()];
        arguments.extend(patches.iter().flat_map(|(name, text)| [format!("{PATCHES_FOLDER}/{name}"), text.clone()]));
        self.run(ADOPT, &Vec::from_iter(arguments.iter().map(String::as_str)), DEADLINE).await.map(drop)
    }

    /// Removes Rudderpost's folder, and nothing that the Node needs. A host with another claim's marker is left as it is.
    pub async fn disown(&mut self, claim_id: &str) -> Result<(), Error> {
        self.run(DISOWN, &[claim_id], DEADLINE).await.map(drop)
    }
}

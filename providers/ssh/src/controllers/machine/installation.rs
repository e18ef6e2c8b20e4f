//! The step before the run: the host gets the files that its installation needs.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use rudderpost_api::core::Cluster;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_runtime::{Result, View};
use secrecy::SecretString;

use super::{Action, MachinePlan, Snapshot, observe};
use crate::api::{Check, Facts, SSHCluster, SSHClusterSpec, SSHHost, SwapPolicy, reasons};
use crate::controllers::endpoint;
use crate::controllers::polling::{HostAccess, HostPoller};
use crate::controllers::ready::{stall, wait};
use crate::firewall::Rules;
use crate::host::Host;
use crate::install::{
    self, ArtifactCache, ClusterSettings, FileTransfer, HostChanges, InstallRequest, PACKAGE_CHECKS, SettingsContext,
    TransferError,
};
use crate::transport;

/// How long one pass sends. A pause or a deletion is noticed between passes.
const SEND_TIME_PER_PASS: Duration = Duration::from_secs(5);
/// How long a survey stands while the machine waits for something else.
const SURVEY_LIFETIME: SignedDuration = SignedDuration::from_mins(2);
const SOONEST_RETRY: SignedDuration = SignedDuration::from_secs(3);
/// A retry may download a large file again.
const LATEST_RETRY: SignedDuration = SignedDuration::from_mins(2);

pub enum Installation {
    /// Why the SSHCluster's settings cannot be used.
    Invalid(String),
    Ordered(Box<InstallRequest>, Box<Transfer>),
}

#[derive(Clone)]
pub struct Transfer {
    version: Option<KubernetesVersion>,
    delivery: Result<FileTransfer, TransferError>,
    /// Unless something has been sent since.
    failing_since: Option<Timestamp>,
    due: Timestamp,
}

/// How far each claim's files have come. The host knows that too; this only spares asking it in every pass.
pub struct FileTransfers {
    pub supply: ArtifactCache,
    by_claim: Mutex<HashMap<String, Transfer>>,
}

impl FileTransfers {
    pub fn new(supply: ArtifactCache) -> Self {
        Self { supply, by_claim: Mutex::default() }
    }

    pub async fn observe(&self, snapshot: &Snapshot, runs: &HostPoller, view: &View) -> Result<Option<Installation>> {
        let inspection = snapshot.reading.as_ref().and_then(|reading| reading.result.as_ref().ok());
        let (Some(cluster), Some(host), Some(inspection), Some(claim), Some(access)) =
            (&snapshot.cluster, &snapshot.host, inspection, &snapshot.object.spec.claim, &snapshot.access)
        else {
            return Ok(None);
        };
        let settings = match settings(cluster, host, &inspection.facts, view).await? {
            Ok(settings) => settings,
            Err(cause) => return Ok(Some(Installation::Invalid(cause))),
        };
        let wanted = snapshot.installs() && snapshot.update().is_none_or(|update| update.upgrades);
        let pods = cluster.spec.cluster_network.as_ref().and_then(|network| network.pods.as_ref());
        let own = || snapshot.machine.as_ref()?.spec.version.clone();
        let control_plane = observe::control_plane(snapshot, view).await?;
        let order = InstallRequest {
            version: snapshot.update().map(|update| update.version).or_else(own).filter(|_| wanted),
            architecture: inspection.facts.architecture.clone(),
            control_plane: snapshot.is_control_plane(),
            // kubeadm join wants forwarding in the endpoint's family too.
            ipv6: pods
                .into_iter()
                .flat_map(|pods| &pods.cidr_blocks)
                .map(String::as_str)
                .chain(endpoint::of(cluster))
                .any(|it| it.contains(':')),
            pod_network: snapshot.demand().pod_network,
            image_repository: control_plane
                .and_then(|it| it.field("/spec/kubeadmConfigSpec/clusterConfiguration/imageRepository")),
            changes: if snapshot.update().is_none() {
                host_changes(snapshot, cluster, host)
            } else {
                HostChanges::default()
            },
            keeps_runtime: host.is_waived(Check::ContainerRuntime),
            can_roll_back: snapshot.update().is_some_and(|update| !update.resumes),
            initializes_cluster: !cluster.control_plane_initialized(),
            settings,
            settings_to_remove: super::settings::settings_to_remove(snapshot),
        };
        let order = if snapshot.update().is_some() { order.without_virtual_ip() } else { order };
        let progress = self.progress(&claim.id, &order, runs, access).await;
        Ok(Some(Installation::Ordered(Box::new(order), Box::new(progress))))
    }

    async fn progress(
        &self,
        claim_id: &str,
        order: &InstallRequest,
        runs: &HostPoller,
        access: &HostAccess,
    ) -> Transfer {
        let last = self.by_claim.lock().get(claim_id).filter(|last| last.version == order.version).cloned();
        if let Some(last) = last.as_ref().filter(|last| last.due > Timestamp::now()) {
            return last.clone();
        }
        let prepared = async {
            let mut host = runs.connect(access).await?;
            let delivery = FileTransfer::prepare(&mut host, order, &self.supply).await;
            if !matches!(delivery, Err(TransferError::Host(_))) {
                runs.record_change(access, Ok(host));
            }
            delivery
        };
        self.record(claim_id, order, prepared.await, last.and_then(|last| last.failing_since))
    }

    /// A run uses the files up.
    pub fn forget(&self, snapshot: &Snapshot) {
        snapshot.object.spec.claim.iter().for_each(|claim| drop(self.by_claim.lock().remove(&claim.id)));
    }

    /// Returns the connection, unless it has failed.
    pub async fn send(&self, snapshot: &Snapshot, host: Result<Host, transport::Error>) -> Option<Host> {
        let Some(Installation::Ordered(order, progress)) = &snapshot.installation else { return host.ok() };
        let claim_id = &snapshot.object.spec.claim.as_ref()?.id;
        let sent = async {
            let (mut host, mut delivery) = (host?, progress.delivery.clone()?);
            delivery.send(&mut host, claim_id, &self.supply, SEND_TIME_PER_PASS).await.map(|()| (host, delivery))
        };
        let (host, delivery, failing_since) = match sent.await {
            Ok((host, delivery)) => (Some(host), Ok(delivery), None),
            Err(setback) => (None, Err(setback), progress.failing_since),
        };
        self.record(claim_id, order, delivery, failing_since);
        host
    }

    fn record(
        &self,
        claim_id: &str,
        order: &InstallRequest,
        delivery: Result<FileTransfer, TransferError>,
        failing_since: Option<Timestamp>,
    ) -> Transfer {
        let now = Timestamp::now();
        let (failing_since, stands) = match (&delivery, failing_since.unwrap_or(now)) {
            (Ok(_), _) => (failing_since, SURVEY_LIFETIME),
            (Err(_), since) => (Some(since), (now.duration_since(since) / 4).clamp(SOONEST_RETRY, LATEST_RETRY)),
        };
        let progress = Transfer { version: order.version.clone(), delivery, failing_since, due: now + stands };
        let mut all = self.by_claim.lock();
        all.retain(|_, other| now.duration_since(other.due) < SURVEY_LIFETIME);
        all.insert(claim_id.to_owned(), progress.clone());
        progress
    }
}

/// A waived check is left to the host's owner.
fn host_changes(snapshot: &Snapshot, cluster: &Cluster, host: &SSHHost) -> HostChanges {
    let demand = snapshot.demand();
    let may_change = |check: &Check| !demand.takes_host_as_it_is && !host.is_waived(*check);
    let rules = || Rules::of(cluster, snapshot.ssh_cluster.as_deref(), host, demand.control_plane);
    let swap = snapshot.object.spec.swap.unwrap_or_default();
    HostChanges {
        packages: PACKAGE_CHECKS.into_iter().filter(may_change).collect(),
        swap: Some(swap).filter(|swap| *swap != SwapPolicy::TurnOff || may_change(&Check::Swap)),
        firewall: may_change(&Check::Firewall).then(rules),
        configures_network_manager: may_change(&Check::NetworkManager),
    }
}

async fn settings(
    cluster: &Cluster,
    host: &SSHHost,
    facts: &Facts,
    view: &View,
) -> Result<Result<ClusterSettings, String>> {
    // Hosts may serve a Cluster whose endpoint comes from another provider.
    let Some(reference) = cluster.spec.infrastructure_ref.as_ref().filter(|it| it.kind == "SSHCluster") else {
        return Ok(Ok(ClusterSettings::default()));
    };
    let Some(object) = view.get::<SSHCluster>(&reference.name).await? else {
        return Ok(Err(format!("{reference} does not exist. Create it")));
    };
    let spec: &SSHClusterSpec = &object.spec;
    let mut secrets = BTreeMap::new();
    for name in install::secret_names(spec) {
        secrets.extend(view.user_secret(name).await?.map(|secret| (name.to_owned(), secret)));
    }
    let own = [Some(&facts.hostname), host.spec.node_address.as_ref(), facts.address.as_ref()];
    let around =
        SettingsContext { cluster, own: own.into_iter().flatten().map(String::as_str).collect(), secrets: &secrets };
    Ok(ClusterSettings::of(spec, &around).map_err(|cause| format!("{reference}: {cause}")))
}

/// The installation's part of the run, once the host has all its files. Until then the plan says what it waits for.
pub fn plan(plan: &mut MachinePlan, snapshot: &Snapshot, host: &SSHHost, now: Timestamp) -> Option<SecretString> {
    let name = host.name();
    let (order, progress) = match &snapshot.installation {
        None => return Some(SecretString::default()),
        Some(Installation::Ordered(order, progress)) => (order, progress),
        Some(Installation::Invalid(cause)) => {
            stall(plan, reasons::INVALID_NODE_SETTINGS, format!("Nothing has run on SSHHost {name}. {cause}"));
            return None;
        }
    };
    match &progress.delivery {
        Ok(delivery) if delivery.outstanding().next().is_none() => return Some(delivery.script(order)),
        Ok(delivery) => {
            let (all, version) = (delivery.files.len(), order.version.clone().unwrap_or_default());
            let message = format!("SSHHost {name} is receiving {all} files for Kubernetes {version}");
            wait(plan, reasons::SENDING_FILES, message);
            plan.act(Action::Send);
            plan.wake(now);
            // Keeps the last failure in the status while the transfer is retried.
            plan.hold_status = progress.failing_since.is_some();
        }
        Err(TransferError::Host(error)) => wait(plan, error.reason(), format!("SSHHost {name}: {error}")),
        Err(TransferError::Source(error)) => {
            let advice = "The download is retried automatically. To use another artifact source, set the manager's \
                          --artifacts or RUDDERPOST_ARTIFACTS";
            stall(plan, reasons::ARTIFACT_UNAVAILABLE, format!("SSHHost {name}: {error}. {advice}"));
        }
    }
    plan.wake(progress.due);
    None
}

#[cfg(test)]
mod tests {
    use rudderpost_artifacts::Source;
    use rudderpost_runtime::{Outcome, Plan};

    use super::*;
    use crate::controllers::fixtures::{LATER, NOW, claimant, host};

    /// What an empty host needs from a source that has every program.
    async fn delivery(order: &InstallRequest) -> FileTransfer {
        let folder = tempfile::tempdir().unwrap();
        let entry = |name| {
            let sum = format!("{:064x}", rudderpost_api::labels::fnv1a(str::as_bytes(name)));
            serde_json::json!({"name": name, "version": "v1.33.4", "os": "linux", "arch": "amd64", "path": name, "sha256": sum})
        };
        let manifest =
            serde_json::json!({"formatVersion": 1, "artifacts": rudderpost_artifacts::HOST_PROGRAMS.map(entry)});
        std::fs::write(folder.path().join("manifest.json"), manifest.to_string()).unwrap();
        let supply = ArtifactCache::new(Source::mirror(folder.path().to_str().unwrap()).unwrap(), folder.path().into());
        FileTransfer::after(Default::default(), order, &supply).await.unwrap()
    }

    fn planned(
        order: &InstallRequest,
        delivery: Result<FileTransfer, TransferError>,
        failing: bool,
    ) -> (MachinePlan, bool) {
        let progress = Transfer { version: None, delivery, failing_since: failing.then_some(NOW), due: LATER };
        let installation = Some(Installation::Ordered(Box::new(order.clone()), Box::new(progress)));
        let mut planned = Plan::new(&*claimant(false));
        let starts = plan(&mut planned, &Snapshot { installation, ..Default::default() }, &host(1), NOW).is_some();
        (planned, starts)
    }

    #[tokio::test]
    async fn the_run_waits_for_its_files_and_a_retry_keeps_the_failure_on_show() {
        let order =
            InstallRequest { version: "v1.33.4".parse().ok(), architecture: "amd64".into(), ..Default::default() };
        for failing in [false, true] {
            let (plan, starts) = planned(&order, Ok(delivery(&order).await), failing);
            assert!(!starts && matches!(plan.actions[..], [Action::Send]));
            assert_eq!((plan.outcome.reason(), plan.hold_status), (Some(reasons::SENDING_FILES), failing));
        }
        let full = TransferError::Host(transport::Error::CommandFailed("no space".into()));
        let (plan, starts) = planned(&order, Err(full), true);
        assert!(!starts && plan.actions.is_empty() && matches!(plan.outcome, Outcome::Waiting(_)));
        assert_eq!(plan.wake_at, Some(LATER));

        let nothing = InstallRequest::default();
        assert!(planned(&nothing, Ok(delivery(&nothing).await), false).1);
    }
}

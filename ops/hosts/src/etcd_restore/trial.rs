//! Has a host restore the snapshot into a scratch folder, with the script and the image that will do it for real.

use anyhow::{Context, Result, bail};
use rudderpost_api::bootstrap::ClusterConfiguration;
use rudderpost_api::controlplane::Restore;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_controlplane::RESTORE_SCRIPT;
use rudderpost_kubeadm::cluster_configuration;
use rudderpost_ssh::etcd::EtcdHost;
use rudderpost_ssh::install;
use serde_json::json;

use super::Recovery;
use super::hosts::OldMachine;

impl Recovery<'_> {
    /// Its run has installed everything and pulled the image, and waits.
    pub(super) async fn try_on_new_machine(&self, order: &Restore) -> Result<()> {
        let (name, mut host) = self.await_new_host(order).await?;
        self.try_on(&name, &mut host, &[]).await
    }

    /// On each, since the new Machine takes whichever is clean first.
    pub(super) async fn try_on_survivors(&self, survivors: &[&OldMachine<'_>]) -> Result<()> {
        let (version, configuration) = (&self.etcd.control_plane.spec.version, self.etcd.cluster_configuration());
        let arguments = configuration.etcd.iter().flat_map(|etcd| &etcd.local).flat_map(|local| &local.extra_args);
        let quota = arguments.filter(|it| it.name == "quota-backend-bytes").map(|it| it.value.as_str()).next_back();
        for (claimed, data_state) in survivors.iter().filter_map(|it| it.host.as_ref().zip(it.data_state())) {
            let name = claimed.host.name();
            let installed = data_state.kubeadm_version.as_deref();
            if installed.and_then(|it| it.parse::<KubernetesVersion>().ok()).is_none_or(|it| !is_release(&it, version))
            {
                bail!(
                    "the snapshot cannot be tried on SSHHost {name}, which has kubeadm {} where the control plane asks \
                     for {version}. Set spec.version to what the host has, or add a free host",
                    installed.unwrap_or("of no known version")
                );
            }
            let config = etcd_image_config(&configuration, version, claimed.host.node_address());
            let mut host = self.connect(claimed).await?;
            let tried = self.try_on(name, &mut host, &[&config, quota.unwrap_or_default()]).await;
            tried.and(host.discard(&self.snapshot.sha256).await.map_err(Into::into))?;
        }
        Ok(())
    }

    async fn try_on(&self, name: &str, host: &mut EtcdHost, arguments: &[&str]) -> Result<()> {
        self.send(name, host).await?;
        self.target.ui.note(format_args!("Trying the snapshot on SSHHost {name}."));
        let tried = host.test_snapshot(&self.snapshot.sha256, RESTORE_SCRIPT, arguments).await;
        match tried.with_context(|| format!("the snapshot cannot be tried on SSHHost {name}"))? {
            Some(log) => bail!("the trial has failed on SSHHost {name}:\n{log}"),
            None => Ok(()),
        }
    }

    pub(super) async fn send(&self, name: &str, host: &mut EtcdHost) -> Result<()> {
        let (sha256, bytes) = (&self.snapshot.sha256, self.snapshot.bytes);
        if host.has_received(sha256).await? {
            return Ok(());
        }
        self.target.ui.note(format_args!("Sending the snapshot to SSHHost {name}."));
        let sent = install::send_file(&mut host.host, &host.claim_id, &self.args.from, sha256, bytes).await;
        sent.with_context(|| format!("the snapshot has not arrived on SSHHost {name}; run this command again to go on"))
    }
}

/// A vendor's build suffix does not change which etcd kubeadm chooses.
fn is_release(installed: &KubernetesVersion, wanted: &KubernetesVersion) -> bool {
    installed.semver().cmp_precedence(wanted.semver()).is_eq()
}

/// The part of kubeadm's configuration that decides etcd's image. The rest may hold Jinja, which only a run expands.
fn etcd_image_config(own: &ClusterConfiguration, version: &KubernetesVersion, address: Option<&str>) -> String {
    let (api_version, local) =
        (cluster_configuration::api_version(version), own.etcd.as_ref().and_then(|etcd| etcd.local.as_ref()));
    let cluster = json!({
        "apiVersion": api_version,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": version.to_string(),
        "imageRepository": own.image_repository,
        "etcd": {"local": {
            "imageRepository": local.and_then(|it| it.image_repository.as_ref()),
            "imageTag": local.and_then(|it| it.image_tag.as_ref()),
        }},
    });
    // Without an address kubeadm looks for a default route, which a host need not have.
    let init = json!({"apiVersion": api_version, "kind": "InitConfiguration", "localAPIEndpoint": {"advertiseAddress": address}});
    format!("---\n{cluster}\n---\n{init}")
}

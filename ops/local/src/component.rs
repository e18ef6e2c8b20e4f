//! The command line of each component.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use rudderpost_ops_management::{ARTIFACTS_VARIABLE, files};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::ports::Ports;
use super::settings::Settings;
use super::{certificates, database, programs, source};

/// Ordered as they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    Manager,
}

impl Component {
    /// The time from SIGTERM to SIGKILL.
    pub const GRACE: Duration = Duration::from_secs(15);

    /// In the order in which they start.
    pub fn enabled(settings: &Settings) -> Vec<Self> {
        let api = [Self::Etcd, Self::KubeApiserver, Self::KubeControllerManager];
        api.into_iter().chain((!settings.no_manager).then_some(Self::Manager)).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::Manager => "manager",
        }
    }

    pub fn command(self, folder: &Folder, ports: &Ports, settings: &Settings) -> Result<Command> {
        let pki = |name: &str, file: &str| flag(name, certificates::path(folder, file));
        let etcd = format!("https://127.0.0.1:{}", ports.etcd);
        let peer = format!("https://127.0.0.1:{}", ports.etcd_peer);
        let arguments = match self {
            Self::Etcd => vec![
                flag("name", "local"),
                flag("data-dir", folder.join("etcd")),
                flag("listen-client-urls", &etcd),
                flag("advertise-client-urls", &etcd),
                flag("listen-peer-urls", &peer),
                flag("initial-advertise-peer-urls", &peer),
                flag("initial-cluster", format!("local={peer}")),
                flag("client-cert-auth", "true"),
                pki("trusted-ca-file", "etcd-ca.crt"),
                pki("cert-file", "etcd.crt"),
                pki("key-file", "etcd.key"),
                flag("peer-client-cert-auth", "true"),
                pki("peer-trusted-ca-file", "etcd-ca.crt"),
                pki("peer-cert-file", "etcd.crt"),
                pki("peer-key-file", "etcd.key"),
                flag("quota-backend-bytes", database::quota_bytes(folder).to_string()),
                // As kubeadm does; the default of 100,000 keeps that many entries in memory.
                flag("snapshot-count", "10000"),
            ],
            Self::KubeApiserver => vec![
                flag("bind-address", "127.0.0.1"),
                flag("advertise-address", "127.0.0.1"),
                flag("secure-port", ports.api_server.to_string()),
                // A loopback address is not a valid endpoint for the `kubernetes` Service.
                flag("endpoint-reconciler-type", "none"),
                flag("service-cluster-ip-range", "10.96.0.0/16"),
                pki("tls-cert-file", "kube-apiserver.crt"),
                pki("tls-private-key-file", "kube-apiserver.key"),
                pki("client-ca-file", "ca.crt"),
                flag("anonymous-auth", "false"),
                flag("authorization-mode", "RBAC"),
                flag("etcd-servers", &etcd),
                pki("etcd-cafile", "etcd-ca.crt"),
                pki("etcd-certfile", "etcd-client.crt"),
                pki("etcd-keyfile", "etcd-client.key"),
                flag("service-account-issuer", "https://kubernetes.default.svc"),
                pki("service-account-key-file", "service-accounts.pub"),
                pki("service-account-signing-key-file", "service-accounts.key"),
                // It waits for each namespace's default service account, which no controller here creates.
                flag("disable-admission-plugins", "ServiceAccount"),
                flag("profiling", "false"),
                // Otherwise an open watch delays the stop by a minute.
                flag("shutdown-watch-termination-grace-period", "1s"),
            ],
            Self::KubeControllerManager => vec![
                pki("kubeconfig", "kube-controller-manager.kubeconfig"),
                flag("controllers", "garbage-collector-controller,namespace-controller"),
                flag("leader-elect", "false"),
                flag("secure-port", "0"),
            ],
            Self::Manager => return manager(folder, ports, settings),
        };
        let mut command = Command::new(programs::path(folder, self.name()));
        // The user's ETCD_* and proxy variables must not reach these.
        command.args(arguments).env_clear();
        Ok(command)
    }
}

fn manager(folder: &Folder, ports: &Ports, settings: &Settings) -> Result<Command> {
    let mut command = Command::new(this_program()?);
    command.arg("manager").args(settings.manager_flags()).args([
        flag("kubeconfig", folder.kubeconfig()),
        flag("state-dir", folder.path()),
        flag("artifact-cache", folder.join("cache")),
        // The user may start a second manager against this cluster.
        "--leader-elect".into(),
        flag("health-addr", format!("127.0.0.1:{}", ports.manager_health)),
        flag("diagnostics-address", format!("127.0.0.1:{}", ports.manager_diagnostics)),
        flag("diagnostics-token-file", metrics_token(folder)?),
    ]);
    // Not an argument, because a mirror's URL may hold a password.
    command.env(ARTIFACTS_VARIABLE, source::remembered(folder)?);
    // For helm and kustomize.
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([folder.join("bin")].into_iter().chain(std::env::split_paths(&inherited)));
    command.env("PATH", path.unwrap_or(inherited));
    Ok(command)
}

/// Its path. It is created on first use, and stays so that a Prometheus with a copy keeps working.
fn metrics_token(folder: &Folder) -> Result<PathBuf> {
    let path = folder.join("metrics-token");
    if files::read_if_any(&path)?.is_none() {
        files::write_private(&path, hex::encode(rand::random::<[u8; 32]>()))?;
    }
    Ok(path)
}

/// The running binary, even after another has been installed over it: a newer manager may need newer CRDs.
pub fn this_program() -> Result<PathBuf> {
    let path = std::env::current_exe().context("cannot find the path of rudderpost")?;
    Ok(if path.exists() { path } else { "/proc/self/exe".into() })
}

pub fn flag(name: &str, value: impl Into<OsString>) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value.into());
    flag
}

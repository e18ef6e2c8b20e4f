//! What a host has, and so what it lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rudderpost_api::KubernetesVersion;

use super::PROBE;
use crate::host::{Host, Reply, redact};
use crate::transport::Error;

const SURVEY: &str = include_str!("scripts/survey.sh");
const DEADLINE: Duration = Duration::from_secs(60);

/// The first containerd to speak CRI v1, the only one that kubelets know.
const OLDEST_CONTAINERD: (u64, u64) = (1, 6);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// By program, as it prints it. A program that does not run has none.
    versions: BTreeMap<String, String>,
    cni_plugins: bool,
    pub(super) keepalived: bool,
    pub(super) images: BTreeSet<String>,
    /// The sums of the files that have arrived, and how many bytes of those that are on their way.
    pub(super) whole: BTreeSet<String>,
    pub(super) partial: BTreeMap<String, u64>,
}

impl Survey {
    pub(super) async fn take(host: &mut Host) -> Result<Self, Error> {
        Self::read(&host.run(&[PROBE, SURVEY].concat(), &[], DEADLINE).await?)
    }

    fn read(reply: &Reply) -> Result<Self, Error> {
        if let Some(socket) = reply.get("other-runtime") {
            return Err(Error::CommandFailed(format!(
                "the host runs another container runtime ({}), and kubeadm would not know which to use. Remove that \
                 runtime, or install Kubernetes yourself and set the SSHMachineTemplate's installPolicy to Never",
                redact::line(socket)
            )));
        }
        let pairs = |key| reply.all(key).filter_map(|line| line.trim().split_once(' '));
        let mut survey = Self {
            versions: pairs("program").map(|(name, version)| (name.into(), version.into())).collect(),
            cni_plugins: reply.get("cni-plugins").is_some(),
            keepalived: reply.get("keepalived").is_some(),
            images: reply.all("image").map(str::to_owned).collect(),
            ..Default::default()
        };
        for (name, size) in pairs("file") {
            match name.strip_suffix(".part") {
                Some(sum) => survey.partial.extend(size.parse().ok().map(|size| (sum.to_owned(), size))),
                None => survey.whole.extend([name.to_owned()]),
            }
        }
        Ok(survey)
    }

    pub(super) fn record(&mut self, sum: &str, arrived: u64, size: u64) {
        self.partial.insert(sum.to_owned(), arrived);
        self.whole.extend((arrived == size).then(|| sum.to_owned()));
    }

    /// The programs to install, by their names in the artifact source. kubectl only comes along with kubeadm, so that
    /// a host that is ready needs no source at all.
    pub(super) fn lacks(&self, version: &KubernetesVersion, control_plane: bool) -> Vec<&'static str> {
        let number = |name: &str| self.versions.get(name).map(|text| text.split('+').next().unwrap_or_default());
        let wanted = version.semver().to_string();
        let is_exact = |name| number(name) == wanted.split('+').next();
        let containerd = number("containerd").and_then(|text| {
            let mut parts = text.split('.').map(str::parse::<u64>);
            parts.next()?.ok().zip(parts.next()?.ok())
        });
        let present = [
            ("containerd", containerd.is_some_and(|found| found >= OLDEST_CONTAINERD)),
            ("runc", number("runc").is_some()),
            ("cni-plugins", self.cni_plugins),
            ("kubelet", is_exact("kubelet")),
            ("kubeadm", is_exact("kubeadm")),
            ("kubectl", is_exact("kubeadm") || !control_plane),
        ];
        present.into_iter().filter(|(_, is_there)| !is_there).map(|(name, _)| name).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(lines: &str) -> Result<Survey, Error> {
        Survey::read(&Reply::parse(format!("{lines}\n@finished \n").as_bytes())?)
    }

    fn lacks(containerd: &str, kubelet: &str, control_plane: bool) -> Vec<&'static str> {
        let lines = format!(
            "@program containerd {containerd}\n@program runc 1.1.5+ds1\n@cni-plugins \n@program kubelet {kubelet}\n\
             @program kubeadm {kubelet}"
        );
        survey(&lines).unwrap().lacks(&"v1.33.4".parse().unwrap(), control_plane)
    }

    #[test]
    fn only_what_is_missing_or_of_the_wrong_version_is_installed() {
        assert_eq!(lacks("1.6.20~ds1", "1.33.4+vendor.1", true), [""; 0]);
        assert_eq!(lacks("1.5.13", "1.33.4", true), ["containerd"]);
        assert_eq!(lacks("", "1.33.4", true), ["containerd"]);
        assert_eq!(lacks("2.1.4", "1.33.40", false), ["kubelet", "kubeadm"]);
        assert_eq!(lacks("2.1.4", "1.33.4-rc.0", true), ["kubelet", "kubeadm", "kubectl"]);
        assert_eq!(Survey::default().lacks(&"1.33.4".parse().unwrap(), true).len(), 6);
    }

    #[test]
    fn a_host_with_another_runtime_gets_no_second_one() {
        let error = survey("@other-runtime /run/crio/crio.sock").unwrap_err().to_string();
        assert!(error.contains("crio.sock") && error.contains("installPolicy"), "{error}");
    }
}

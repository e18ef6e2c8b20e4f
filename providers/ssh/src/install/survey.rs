//! What a host has, and so what it lacks.

use rudderpost_releases::Release;
use semver::Version;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rudderpost_api::KubernetesVersion;

use super::{DETECT, FileKind, HostFile, PROBE};
use crate::host::{Host, Reply, redact, release_in};
use crate::transport::Error;

const SURVEY: &str = include_str!("scripts/survey.sh");
pub(super) const RUNTIME: [&str; 2] = ["containerd", "runc"];
const DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// By program, as it prints it. A program that does not run has none.
    versions: BTreeMap<String, String>,
    /// Those of containerd and runc that Rudderpost has installed, and so keeps up to date.
    ours: BTreeSet<String>,
    /// containerd serves Kubernetes, or did before an interrupted replacement, so there is something to go back to.
    pub(super) has_runtime_to_replace: bool,
    is_runtime_half_replaced: bool,
    /// Programs that come in packages, and `system` for a kernel module or a policy.
    missing: BTreeSet<String>,
    cni_plugins: bool,
    pub(super) keepalived: bool,
    images: BTreeSet<String>,
    /// The sums of the files that have arrived, and how many bytes of those that are on their way.
    pub(super) whole: BTreeSet<String>,
    pub(super) partial: BTreeMap<String, u64>,
}

impl Survey {
    pub(super) async fn take(host: &mut Host) -> Result<Self, Error> {
        Self::read(&host.run(&[DETECT, PROBE, SURVEY].concat(), &[], DEADLINE).await?)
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
            ours: reply.all("ours").map(str::to_owned).collect(),
            has_runtime_to_replace: reply.get("runtime-active").or(reply.get("runtime-interrupted")).is_some(),
            is_runtime_half_replaced: reply.get("runtime-interrupted").is_some(),
            missing: reply.all("missing").map(str::to_owned).collect(),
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

    fn release_of(&self, name: &str) -> Option<Version> {
        release_in(self.versions.get(name)?)
    }

    pub(super) fn our_runtime(&self) -> Vec<(&'static str, Version)> {
        let ours = RUNTIME.into_iter().filter(|name| self.ours.contains(*name));
        ours.filter_map(|name| Some((name, self.release_of(name)?))).collect()
    }

    pub(super) fn has_whole_runtime(&self) -> bool {
        RUNTIME.iter().all(|name| self.release_of(name).is_some()) && !self.is_runtime_half_replaced
    }

    pub(super) fn lacks_image(&self, file: &HostFile) -> bool {
        matches!(&file.content, FileKind::Image(reference) if !self.images.contains(reference))
    }

    pub(super) fn lacks_packages(&self, version: &KubernetesVersion) -> bool {
        let mut wanted = Release::nearest(version.semver()).programs.iter().chain(&["iptables", "system"]);
        wanted.any(|name| self.missing.contains(*name))
    }

    /// The programs to install, by their names in the artifact source. kubectl only comes along with kubeadm, so that
    /// a host that is ready needs no source at all. `outdated` are those of ours that the source has newer.
    pub(super) fn lacks(
        &self,
        version: &KubernetesVersion,
        control_plane: bool,
        outdated: &[&str],
    ) -> Vec<&'static str> {
        let number = |name: &str| self.versions.get(name).map(|text| text.split('+').next().unwrap_or_default());
        let wanted = version.semver().to_string();
        let is_exact = |name| number(name) == wanted.split('+').next();
        let oldest = &Release::nearest(version.semver()).oldest_containerd;
        let present = [
            (
                "containerd",
                self.release_of("containerd").is_some_and(|found| found >= *oldest) && !self.is_runtime_half_replaced,
            ),
            ("runc", number("runc").is_some()),
            ("cni-plugins", self.cni_plugins),
            ("kubelet", is_exact("kubelet")),
            ("kubeadm", is_exact("kubeadm")),
            ("kubectl", is_exact("kubeadm") || !control_plane),
        ];
        present
            .into_iter()
            .filter(|(name, is_there)| !is_there || outdated.contains(name))
            .map(|(name, _)| name)
            .collect()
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
        survey(&lines).unwrap().lacks(&"v1.33.4".parse().unwrap(), control_plane, &[])
    }

    #[test]
    fn only_what_is_missing_or_of_the_wrong_version_is_installed() {
        assert_eq!(lacks("1.6.20~ds1", "1.33.4+vendor.1", true), [""; 0]);
        assert_eq!(lacks("1.5.13", "1.33.4", true), ["containerd"]);
        assert_eq!(lacks("", "1.33.4", true), ["containerd"]);
        assert_eq!(lacks("2.1.4", "1.33.40", false), ["kubelet", "kubeadm"]);
        assert_eq!(lacks("2.1.4", "1.33.4-rc.0", true), ["kubelet", "kubeadm", "kubectl"]);
        assert_eq!(Survey::default().lacks(&"1.33.4".parse().unwrap(), true, &[]).len(), 6);
    }

    #[test]
    fn the_runtime_is_replaced_if_it_is_ours_and_outdated_or_too_old_for_the_version() {
        let replaced = |more: &str, version: &str, outdated: &[&str]| {
            let lines = format!("@program containerd 1.7.24~ds1\n@program runc 1.1.5\n{more}");
            survey(&lines).unwrap().lacks(&version.parse().unwrap(), false, outdated).contains(&"containerd")
        };
        assert_eq!([replaced("", "1.35.0", &[]), replaced("", "1.36.0", &[])], [false, true]);
        assert!(replaced("", "1.35.0", &["containerd"]) && replaced("@runtime-interrupted ", "1.35.0", &[]));
        let ours = survey("@program containerd 1.7.36\n@program runc 1.1.5\n@ours containerd").unwrap().our_runtime();
        assert_eq!(ours, [("containerd", Version::new(1, 7, 36))]);
    }

    #[test]
    fn a_host_with_another_runtime_gets_no_second_one() {
        let error = survey("@other-runtime /run/crio/crio.sock").unwrap_err().to_string();
        assert!(error.contains("crio.sock") && error.contains("installPolicy"), "{error}");
    }
}

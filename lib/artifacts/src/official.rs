//! The projects' own release sites, which publish a sum beside each file.

use crate::artifact::parse_sum;
use crate::location::Location;
use crate::{Artifact, Error, MAX_FILE_BYTES, Version, WantedProgram};

const KUBERNETES_PROGRAMS: [&str; 7] =
    ["kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "kubeadm", "kubectl", "kubelet"];

/// The version to download, of a program for hosts that has version numbers of its own.
pub(crate) fn runtime_version(name: &str) -> Option<Version> {
    match name {
        "containerd" => Some(rudderpost_releases::CONTAINERD),
        "runc" => Some(rudderpost_releases::RUNC),
        "cni-plugins" => Some(rudderpost_releases::CNI_PLUGINS),
        _ => None,
    }
}

/// Base URLs of the release sites.
#[derive(Clone, Debug)]
pub struct OfficialSites {
    pub kubernetes: String,
    pub github: String,
    pub helm: String,
}

impl Default for OfficialSites {
    fn default() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            github: "https://github.com".into(),
            helm: "https://get.helm.sh".into(),
        }
    }
}

impl OfficialSites {
    pub(crate) async fn find(&self, wanted: &WantedProgram) -> Result<Artifact, Error> {
        let WantedProgram { name, version, arch, .. } = wanted;
        let release = |project: &str| {
            Location::parse(&self.github).map(|site| site.join(&format!("{project}/releases/download/v{version}")))
        };
        let (folder, file, sums, member) = match name.as_str() {
            "etcd" => {
                let stem = format!("etcd-v{version}-linux-{arch}");
                (release("etcd-io/etcd")?, format!("{stem}.tar.gz"), "SHA256SUMS".into(), Some(format!("{stem}/etcd")))
            }
            "containerd" => {
                // The other build needs a newer glibc than enterprise distributions have.
                let file = format!("containerd-static-{version}-linux-{arch}.tar.gz");
                (release("containerd/containerd")?, file.clone(), format!("{file}.sha256sum"), None)
            }
            "runc" => (release("opencontainers/runc")?, format!("runc.{arch}"), "runc.sha256sum".into(), None),
            "cni-plugins" => {
                let file = format!("cni-plugins-linux-{arch}-v{version}.tgz");
                (release("containernetworking/plugins")?, file.clone(), format!("{file}.sha256"), None)
            }
            "helm" => {
                let file = format!("helm-v{version}-linux-{arch}.tar.gz");
                (
                    Location::parse(&self.helm)?,
                    file.clone(),
                    format!("{file}.sha256sum"),
                    Some(format!("linux-{arch}/helm")),
                )
            }
            "kustomize" => {
                let tag = format!("kubernetes-sigs/kustomize/releases/download/kustomize/v{version}");
                let file = format!("kustomize_v{version}_linux_{arch}.tar.gz");
                (Location::parse(&self.github)?.join(&tag), file, "checksums.txt".into(), Some("kustomize".into()))
            }
            _ if KUBERNETES_PROGRAMS.contains(&name.as_str()) => {
                let folder = Location::parse(&self.kubernetes)?.join(&format!("v{version}/bin/linux/{arch}"));
                (folder, name.clone(), format!("{name}.sha256"), None)
            }
            _ => return Err(Error::NoOfficialDownload(name.clone())),
        };
        let sums = folder.join(&sums);
        let sha256 = sum_for(&file, &String::from_utf8_lossy(&sums.read_index().await?))
            .ok_or_else(|| Error::NoSum { location: sums.to_string(), file: file.clone() })?;
        Ok(Artifact { version: version.clone(), location: folder.join(&file), sha256, member, limit: MAX_FILE_BYTES })
    }
}

/// Reads one bare sum, or the lines that `sha256sum` prints, which runc wraps in a PGP signature.
fn sum_for(file: &str, sums: &str) -> Option<String> {
    parse_sum(sums.trim()).or_else(|| {
        sums.lines()
            .filter_map(|line| line.split_once(' '))
            .find_map(|(sum, name)| (name.trim().trim_start_matches('*') == file).then(|| parse_sum(sum)).flatten())
    })
}

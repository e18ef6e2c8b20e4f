//! The projects' own release sites, which publish a sum beside each file.

use crate::artifact::parse_sum;
use crate::location::Location;
use crate::{Artifact, Error, Wanted};

const KUBERNETES_PROGRAMS: [&str; 7] =
    ["kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "kubeadm", "kubectl", "kubelet"];

/// Base URLs of the release sites.
#[derive(Clone, Debug)]
pub struct Official {
    pub kubernetes: String,
    pub etcd: String,
}

impl Default for Official {
    fn default() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
        }
    }
}

impl Official {
    pub(crate) async fn find(&self, wanted: &Wanted) -> Result<Artifact, Error> {
        let Wanted { name, version, arch, .. } = wanted;
        let (folder, file, sums, member) = if name == "etcd" {
            let folder = Location::parse(&self.etcd)?.join(&format!("v{version}"));
            let stem = format!("etcd-v{version}-linux-{arch}");
            (folder, format!("{stem}.tar.gz"), "SHA256SUMS".to_owned(), Some(format!("{stem}/etcd")))
        } else if KUBERNETES_PROGRAMS.contains(&name.as_str()) {
            let folder = Location::parse(&self.kubernetes)?.join(&format!("v{version}/bin/linux/{arch}"));
            (folder, name.clone(), format!("{name}.sha256"), None)
        } else {
            return Err(Error::NoOfficialDownload(name.clone()));
        };
        let sums = folder.join(&sums);
        let sha256 = sum_for(&file, &String::from_utf8_lossy(&sums.read_index().await?))
            .ok_or_else(|| Error::NoSum { location: sums.to_string(), file: file.clone() })?;
        Ok(Artifact { version: version.clone(), location: folder.join(&file), sha256, member })
    }
}

/// Reads one bare sum, or the lines that `sha256sum` prints.
fn sum_for(file: &str, sums: &str) -> Option<String> {
    parse_sum(sums.trim()).or_else(|| {
        sums.lines()
            .filter_map(|line| line.split_once(' '))
            .find_map(|(sum, name)| (name.trim().trim_start_matches('*') == file).then(|| parse_sum(sum)).flatten())
    })
}

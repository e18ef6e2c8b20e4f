//! Puts workers that are alike into one pool, which becomes a MachineDeployment.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kube::ResourceExt;
use rudderpost_api::{MetaExt, annotations};
use rudderpost_ops_hosts::add::{Logins, concurrently};
use rudderpost_ssh::adoption::FileCopy;
use serde_json::json;

use crate::carried_files::{CarriedFiles, configuration_paths, is_kubeadms};
use crate::host::NodeHost;
use crate::kubelet::{self, KubeletSettings};
use crate::patches::{PatchFile, with_own_address};
use crate::running::{RunningCluster, is_loopback, server_address};

pub struct Pool<'a> {
    pub name: String,
    pub hosts: Vec<&'a NodeHost>,
    pub version: String,
    pub kubelet: Vec<KubeletSettings>,
    pub patches: Vec<PatchFile>,
    pub files: CarriedFiles,
    /// The manifests of the hosts' static Pods, and those Pods' configuration.
    pub copies: BTreeSet<FileCopy>,
    pub roles: BTreeMap<String, String>,
    /// The URL of a proxy on the host itself, if the kubelet reaches the API server through one.
    pub local_proxy: Option<String>,
}

/// `taken` are the names that MachineDeployments have already.
pub async fn pools<'a>(
    logins: &Logins,
    running: &RunningCluster,
    workers: &[&'a NodeHost],
    taken: &BTreeSet<String>,
) -> Result<Vec<Pool<'a>>> {
    let copies = concurrently(workers, async |host| static_pod_files(logins, running, host).await).await;
    let mut groups: Vec<(String, Pool)> = Vec::new();
    for (host, copies) in workers.iter().zip(copies) {
        let (copies, settings) = (copies?, KubeletSettings::of(host, &running.kubelet_config));
        let mut roles = host.node.labels().clone();
        roles.retain(|key, _| key.starts_with("node-role.kubernetes.io/"));
        let local_proxy =
            host.host.found.server.clone().filter(|url| server_address(url).is_some_and(|it| is_loopback(&it)));
        let (version, name) = (host.info().kubelet_version, former_deployment(host).unwrap_or_default());
        let KubeletSettings { arguments, patch, ca_path, taints, .. } = &settings;
        let likeness =
            json!([version, name, arguments, patch, ca_path, taints, roles, local_proxy, host.runs_containerd()]);
        let likeness = with_own_address(&likeness.to_string(), host);
        match groups.iter_mut().find(|(own, pool)| *own == likeness && pool.copies == copies) {
            Some((_, pool)) => {
                pool.hosts.push(host);
                pool.kubelet.push(settings);
            }
            None => {
                let (hosts, kubelet, patches, files) = (vec![*host], vec![settings], Vec::new(), Default::default());
                groups.push((
                    likeness,
                    Pool { name, hosts, version, kubelet, patches, files, copies, roles, local_proxy },
                ));
            }
        }
    }
    let mut pools: Vec<Pool> = groups.into_iter().map(|(_, pool)| pool).collect();
    pools.sort_by_key(|pool| (pool.name.is_empty(), std::cmp::Reverse(pool.hosts.len())));
    let mut taken = taken.clone();
    for pool in &mut pools {
        let numbered = (0..).map(|number| format!("{}-md-{number}", running.cluster.name_any()));
        let mut names = [pool.name.clone()].into_iter().chain(numbered);
        pool.name = names.find(|name| !name.is_empty() && taken.insert(name.clone())).unwrap_or_default();
        let patches: Vec<_> = pool.kubelet.iter().map(|it| it.patch.clone()).collect();
        pool.patches.extend(PatchFile::new(kubelet::PATCH_NAME.into(), &pool.hosts, &patches));
        pool.files = CarriedFiles::new(format!("{}-files", pool.name));
        pool.copies.iter().for_each(|file| pool.files.add(file));
        pool.patches.iter().for_each(|patch| pool.files.add_patch(patch));
    }
    Ok(pools)
}

/// A MachineSet is named after its MachineDeployment.
fn former_deployment(host: &NodeHost) -> Option<String> {
    let set = host.node.annotation(annotations::node::OWNER_NAME).filter(|_| host.host.found.marker.is_some())?;
    rudderpost_ops_management::names::dns_label(set.rsplit_once('-')?.0).ok()
}

async fn static_pod_files(logins: &Logins, running: &RunningCluster, host: &NodeHost) -> Result<BTreeSet<FileCopy>> {
    let paths: Vec<String> = host.host.other_static_pods().flat_map(|(_, pod)| configuration_paths(&pod)).collect();
    let mut copies: BTreeSet<_> = host.host.other_static_pods().map(|(file, _)| file.clone()).collect();
    if !paths.is_empty() {
        let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
        let (files, _) = logins.connect(host.name()).await?.copy_files(&paths).await?;
        copies.extend(files.into_iter().filter(|file| !is_kubeadms(&file.path, running.certificates_folder())));
    }
    Ok(copies)
}

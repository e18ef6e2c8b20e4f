//! Refuses a kubeadm configuration that would keep keys or etcd's data where cleaning never looks.

use std::path::{Component, Path};

use serde_json::Value;

use super::document::Document;
use super::field::is_plain;
use super::{Invalid, escape_for_display};

/// `KUBERNETES_DIRS` in the hosts' common.sh.
const CLEANED: [&str; 3] = ["/etc/kubernetes", "/var/lib/kubelet", "/var/lib/etcd"];
/// Where Cluster API's bootstrap providers put the configuration for `kubeadm init`.
const INIT_CONFIG: &str = "/run/kubeadm/kubeadm.yaml";
/// How far below a mount point mounts.sh looks for etcd data that is older than the claim.
const MAX_DEPTH: usize = 3;

pub fn check(document: &Document) -> Result<(), Invalid> {
    let files = document.write_files.iter().filter(|file| file.path == INIT_CONFIG);
    // What is not YAML is for kubeadm to complain about.
    let configs =
        files.filter_map(|file| serde_saphyr::from_bytes_multiple::<Value, Vec<_>>(&file.content).ok()).flatten();
    for config in configs {
        let stray = |folder: &Value| {
            folder.as_str().filter(|folder| !folder.is_empty() && !is_cleaned(Path::new(folder))).map(str::to_owned)
        };
        let refuse = |field: &str, folder: &str, fix: &str| {
            Err(Invalid(format!(
                "kubeadm's {field} is {}, which cleaning would leave on the host with the cluster's secrets in it. {fix}",
                escape_for_display(folder)
            )))
        };
        if let Some(folder) = stray(&config["certificatesDir"]) {
            return refuse("certificatesDir", &folder, "Leave the field out, or choose a folder in /etc/kubernetes");
        }
        if let Some(folder) = stray(&config["etcd"]["local"]["dataDir"]).filter(|folder| !is_on_disk(document, folder))
        {
            let fix = format!(
                "Leave the field out, or give a plain path at most {MAX_DEPTH} folders below a mount point of \
                 `mounts` that has neither nofail nor noauto among its options"
            );
            return refuse("etcd.local.dataDir", &folder, &fix);
        }
    }
    Ok(())
}

/// undo.sh reads the path from etcd's manifest, where only a plain one stands without quotes. It knows only the disks
/// that the run has mounted, so none on the way may be optional.
fn is_on_disk(document: &Document, folder: &str) -> bool {
    let path = Path::new(folder);
    let above = || document.mounts.iter().filter(|mount| !mount.is_swap() && path.starts_with(&mount.target));
    let depth = |path: &Path| path.components().count();
    is_plain(folder, "/._-")
        && !folder.contains("..")
        && above().all(|mount| mount.is_required())
        && above().any(|mount| depth(path) <= depth(Path::new(&mount.target)) + MAX_DEPTH)
}

fn is_cleaned(folder: &Path) -> bool {
    !folder.components().any(|part| part == Component::ParentDir) && CLEANED.iter().any(|root| folder.starts_with(root))
}

/// Whether cleaning removes a file that a cloud-config has written there.
pub fn is_removed_by_cleaning(file: &Path) -> bool {
    is_cleaned(file) || ["/run/kubeadm", "/run/cluster-api", "/etc/cni/net.d"].iter().any(|root| file.starts_with(root))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::document::parse;
    use super::*;

    fn verdict(config: &str) -> Result<(), Invalid> {
        let files = json!([{"path": INIT_CONFIG, "content": format!("kind: InitConfiguration\n---\n{config}")}]);
        let mounts = "[[sdb, /mnt/disk], [sdc, /mnt/disk/later, auto, noauto], [sdd, /mnt/maybe, auto, nofail]]";
        check(&parse(&format!("#cloud-config\nwrite_files: {files}\nmounts: {mounts}")).unwrap())
    }

    #[test]
    fn secrets_may_live_only_where_cleaning_reaches() {
        assert_eq!(
            verdict("{certificatesDir: /etc/kubernetes/ssl, etcd: {local: {dataDir: /var/lib/etcd/data}}}"),
            Ok(())
        );
        assert_eq!(verdict("etcd: {local: {dataDir: /mnt/disk/etcd}}"), Ok(()));
        for config in [
            "etcd: {local: {dataDir: /var/lib/etcddisk}}",
            "etcd: {local: {dataDir: /mnt/disk2}}",
            "etcd: {local: {dataDir: /mnt/disk/../etcd}}",
            "etcd: {local: {dataDir: /mnt/disk/a/b/c/d}}",
            "etcd: {local: {dataDir: /mnt/disk/later/etcd}}",
            "etcd: {local: {dataDir: /mnt/maybe/etcd}}",
            "certificatesDir: /etc/kubernetes/../pki",
            "certificatesDir: /mnt/disk/pki",
        ] {
            assert!(verdict(config).unwrap_err().0.contains("cleaning would leave"), "{config}");
        }
        let listed = format!("KUBERNETES_DIRS=\"{}\"", CLEANED.join(" "));
        assert!(include_str!("../host/scripts/common.sh").contains(&listed));
    }
}

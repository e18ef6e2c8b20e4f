//! Refuses a kubeadm configuration that would keep keys or etcd's data where cleaning never looks.

use std::path::{Component, Path};

use serde_json::Value;

use super::document::Document;
use super::{Invalid, shown};

/// `KUBERNETES_DIRS` in the hosts' common.sh.
const CLEANED: [&str; 3] = ["/etc/kubernetes", "/var/lib/kubelet", "/var/lib/etcd"];
/// Where Cluster API's bootstrap providers put the configuration for `kubeadm init`.
const INIT_CONFIG: &str = "/run/kubeadm/kubeadm.yaml";

pub fn check(document: &Document) -> Result<(), Invalid> {
    let files = document.write_files.iter().filter(|file| file.path == INIT_CONFIG);
    // What is not YAML is for kubeadm to complain about.
    let configs =
        files.filter_map(|file| serde_saphyr::from_bytes_multiple::<Value, Vec<_>>(&file.content).ok()).flatten();
    for config in configs {
        for (field, folder, usual) in [
            ("certificatesDir", &config["certificatesDir"], "/etc/kubernetes/pki"),
            ("etcd.local.dataDir", &config["etcd"]["local"]["dataDir"], "/var/lib/etcd"),
        ] {
            if let Some(folder) = folder.as_str().filter(|folder| !folder.is_empty() && !is_cleaned(Path::new(folder)))
            {
                return Err(Invalid(format!(
                    "kubeadm's {field} is {}, which cleaning would leave on the host with the cluster's secrets in \
                     it. Leave the field out; for a disk of its own, mount that on {usual}",
                    shown(folder)
                )));
            }
        }
    }
    Ok(())
}

fn is_cleaned(folder: &Path) -> bool {
    !folder.components().any(|part| part == Component::ParentDir) && CLEANED.iter().any(|root| folder.starts_with(root))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::document::parse;
    use super::*;

    fn verdict(config: &str) -> Result<(), Invalid> {
        let files = json!([{"path": INIT_CONFIG, "content": format!("kind: InitConfiguration\n---\n{config}")}]);
        check(&parse(&format!("#cloud-config\nwrite_files: {files}")).unwrap())
    }

    #[test]
    fn secrets_may_live_only_where_cleaning_reaches() {
        assert_eq!(
            verdict("{certificatesDir: /etc/kubernetes/ssl, etcd: {local: {dataDir: /var/lib/etcd/data}}}"),
            Ok(())
        );
        for config in ["etcd: {local: {dataDir: /var/lib/etcddisk}}", "certificatesDir: /etc/kubernetes/../pki"] {
            assert!(verdict(config).unwrap_err().0.contains("cleaning would leave"), "{config}");
        }
        let listed = format!("KUBERNETES_DIRS=\"{}\"", CLEANED.join(" "));
        assert!(include_str!("../host/scripts/common.sh").contains(&listed));
    }
}

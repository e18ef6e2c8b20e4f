//! Keeps Pods from a metadata service. It hands a VM's bootstrap data, with the CA keys or a join token, to whatever
//! asks from that VM, for as long as the VM lives.
//!
//! The guard travels beside the bootstrap data, as a part of its own, so it depends on no template and no bootstrap
//! provider. Its script becomes a precondition of the kubelet: no Pod starts without it, after a reboot either.

use std::borrow::Cow;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Cloud, DesiredVm, Fault, Result};

/// On a machine whose VM was created with the guard: the guard's version.
pub const GUARDED: &str = "rudderpost.cluster.x-k8s.io/metadata-guard";
pub const GUARD_VERSION: &str = "1";
/// cloud-init takes a document for MIME if this is in its first 4 KiB.
const MIME_MARK: (&str, usize) = ("mime-version:", 4096);

pub fn needs_guard<C: Cloud>(desired: &DesiredVm<C>) -> bool {
    !C::METADATA_ADDRESSES.is_empty() && !C::pods_may_read_metadata(&desired.settings)
}

/// What the cloud gets as the VM's user data.
pub fn user_data<'a, C: Cloud>(desired: &DesiredVm<C>, bootstrap_data: &'a str) -> Result<Cow<'a, str>> {
    if needs_guard(desired) {
        return Ok(with_guard(bootstrap_data, C::METADATA_ADDRESSES).into());
    }
    if desired.is_control_plane && C::pods_may_read_metadata(&desired.settings) {
        return Err(Fault::settings(
            "podMetadataAccess would let Pods read the cluster's CA keys. Use a machine template without \
             podMetadataAccess for the control plane",
        ));
    }
    Ok(bootstrap_data.into())
}

fn with_guard(bootstrap_data: &str, addresses: &[&str]) -> String {
    let hook = include_str!("metadata/install.sh")
        .replace("@ADDRESSES@", &addresses.join(" "))
        .replace("@GUARD@\n", include_str!("metadata/guard.sh"));
    // No text holds its own hash. A repeated request gets the same boundary.
    let boundary = hex::encode(&digest(&SHA256, bootstrap_data.as_bytes()).as_ref()[..16]);
    format!(
        "Content-Type: multipart/mixed; boundary=\"{boundary}\"\nMIME-Version: 1.0\n\n\
         --{boundary}\nContent-Type: text/cloud-boothook\n\n{hook}\n\
         --{boundary}\n{}\n--{boundary}--\n",
        as_part(bootstrap_data)
    )
}

/// With `text/plain`, cloud-init goes by the first line, as it would for the data alone.
fn as_part(data: &str) -> String {
    let (mark, reach) = MIME_MARK;
    let has_mark = data[..data.floor_char_boundary(reach)].to_ascii_lowercase().contains(mark);
    if has_mark && !data.trim_start().starts_with('#') {
        data.to_owned()
    } else if data.is_ascii() {
        format!("Content-Type: text/plain\n\n{data}")
    } else {
        // Python's MIME parser garbles other characters. Base64 compresses badly, so it is kept for this case.
        let headers = "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: base64";
        format!("{headers}\n\n{}", BASE64_STANDARD.encode(data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guard_comes_first_and_the_bootstrap_data_follows_unchanged() {
        let data = "## template: jinja\n#cloud-config\nruncmd: ['echo @ADDRESSES@ --']\n";
        let whole = with_guard(data, &["192.0.2.1", "2001:db8::1"]);
        let boundary = format!("\n--{}", whole.split('"').nth(1).unwrap());
        let [_, hook, part, "--\n"] = whole.split(&boundary).collect::<Vec<_>>()[..] else { panic!("{whole}") };
        assert!(hook.contains("ExecStartPre=/usr/local/sbin/guard-metadata 192.0.2.1 2001:db8::1\n"), "{hook}");
        assert!(hook.contains(include_str!("metadata/guard.sh")) && hook.is_ascii());
        assert_eq!(part.split_once("\n\n").unwrap().1, data);
    }

    #[test]
    fn other_characters_are_encoded_and_a_mime_document_is_nested() {
        assert!(as_part("#cloud-config\n# é").ends_with("base64\n\nI2Nsb3VkLWNvbmZpZwojIMOp"));
        let mime = "Content-Type: multipart/mixed; boundary=a\nMIME-Version: 1.0\n\n--a--\n";
        assert_eq!(as_part(mime), mime);
        assert!(as_part("#cloud-config\n# MIME-Version: 1.0").starts_with("Content-Type: text/plain\n\n#cloud-config"));
    }
}

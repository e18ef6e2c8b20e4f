//! The commands, through the real binary.

mod consent;
mod files;
mod hosts;
mod kubeconfigs;
mod kubectl;
mod lifecycle;
mod manifests;
mod target;

use rudderpost_tests::rudderpost;

pub use self::consent::simulated;

/// What `generate cluster` prints for one control plane at `endpoint`, and `workers` workers.
fn generated(name: &str, endpoint: &str, workers: u32) -> String {
    rudderpost(["generate", "cluster", name, "--kubernetes-version", "v1.33.4", "--control-plane-endpoint", endpoint])
        .args(["--worker-machine-count", &workers.to_string(), "--flavor", "no-cni"])
        .ok()
}

/// Like `str::replacen` once, but a test cannot pass because there was nothing to replace.
#[track_caller]
fn edited(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "no {from:?} in:\n{text}");
    text.replacen(from, to, 1)
}

#[track_caller]
pub fn assert_says(text: &str, expected: &[&str]) {
    for part in expected {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

//! Where the programs under test are.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::Run;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate lies in the workspace")
}

/// The folder that `hack/tools` fills, or `RUDDERPOST_TEST_TOOLS`.
pub fn artifacts() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| match std::env::var_os("RUDDERPOST_TEST_TOOLS") {
        Some(folder) => folder.into(),
        None => last_line(&mut Command::new(repository().join("hack/tools"))).into(),
    });
    &FOLDER
}

/// The newest version of a program from `hack/tools`.
pub fn tool(name: &str) -> PathBuf {
    let path = artifacts().join("bin").join(name);
    assert!(path.exists(), "this test needs {}; run hack/tools", path.display());
    path
}

/// `RUDDERPOST_TEST_BINARY`, or else a fresh build: Cargo builds no other package's binary for a test.
pub fn rudderpost_path() -> &'static Path {
    static BINARY: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os("RUDDERPOST_TEST_BINARY").map_or_else(build, PathBuf::from));
    &BINARY
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--package", "rudderpost"]).current_dir(repository());
    // Build scripts watch some of the variables that Cargo sets for a test, and would run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    last_line(&mut cargo);
    let test = std::env::current_exe().expect("the test's own path");
    test.ancestors().nth(2).expect("tests lie in target/debug/deps").join("rudderpost")
}

/// Has no deadline, because these commands may have much to build or fetch.
pub(crate) fn last_line(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().to_owned()
}

/// The real binary, with a home folder of its own and its programs from `hack/tools`.
pub fn rudderpost(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    Run::new(rudderpost_path(), args).env("RUDDERPOST_ARTIFACTS", artifacts())
}

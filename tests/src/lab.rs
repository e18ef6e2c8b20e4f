//! Lab hosts, through `hack/lab`.

use std::fs::File;
use std::marker::PhantomData;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::programs::last_line;
use crate::{Output, Run, artifacts, repository, rudderpost_path};

/// A lab of one test's own.
///
/// While it exists, the test's thread is in the lab's network, and so is every thread, process and connection that
/// the test starts. Start it first, and keep to the single-threaded `#[tokio::test]`.
pub struct Lab {
    name: String,
    outside: File,
    /// The network namespace belongs to the thread.
    not_send: PhantomData<*const ()>,
}

impl Lab {
    /// Boots hosts 1 to `hosts`.
    pub fn start(hosts: u32) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        assert!(rustix::process::geteuid().is_root(), "tests with lab hosts need root; hack/test runs them with sudo");
        // Nothing can be fetched from inside the lab.
        rudderpost_path();
        last_line(Command::new(repository().join("hack/lab")).arg("build").env("LAB_TOOLS", artifacts()));

        // hack/test removes the labs of an interrupted run by this prefix.
        let prefix = std::env::var("RUDDERPOST_TEST_RUN").unwrap_or_else(|_| "test".into());
        let lab = Self {
            name: format!("{prefix}-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)),
            outside: File::open("/proc/thread-self/ns/net").expect("this thread's network namespace"),
            not_send: PhantomData,
        };
        lab.command(["up", &hosts.to_string()]).ok();
        let inside = File::open(format!("/run/netns/rudderpost-{}", lab.name)).expect("the lab's network namespace");
        move_into_link_name_space(inside.as_fd(), Some(LinkNameSpaceType::Network)).expect("entering the lab");
        lab
    }

    /// Any `hack/lab` command, for this lab.
    pub fn command<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Run {
        Run::new(repository().join("hack/lab"), ["--name", &self.name]).args(args)
    }

    pub fn address(&self, host: u32) -> String {
        format!("10.77.0.{}", 10 + host)
    }

    /// As in `SSHHost.spec.hostKeys`.
    pub fn host_key(&self, host: u32) -> String {
        self.for_host("host-key", host).ok().trim().to_owned()
    }

    /// The private key that logs in as root on every host.
    pub fn key_path(&self) -> PathBuf {
        self.command(["key"]).ok().trim().into()
    }

    pub fn private_key(&self) -> String {
        std::fs::read_to_string(self.key_path()).expect("the lab's key")
    }

    pub fn known_hosts(&self) -> PathBuf {
        self.command(["known-hosts"]).ok().trim().into()
    }

    /// The manifest of the lab's pod network.
    pub fn cni(&self) -> String {
        self.command(["cni"]).ok()
    }

    /// The standard output of a shell command, run as root on a host; it must succeed.
    #[track_caller]
    pub fn ssh(&self, host: u32, script: &str) -> String {
        self.try_ssh(host, script).ok()
    }

    pub fn try_ssh(&self, host: u32, script: &str) -> Output {
        self.for_host("ssh", host).arg(script).run()
    }

    /// Writes a file on a host.
    #[track_caller]
    pub fn put(&self, host: u32, path: &str, content: impl AsRef<[u8]>) {
        let path = shlex::try_quote(path).expect("a path without NUL");
        let script = format!("mkdir -p \"$(dirname {path})\" && cat >{path}");
        self.for_host("ssh", host).arg(script).stdin(content).ok();
    }

    pub fn power_off(&self, host: u32) {
        self.for_host("poweroff", host).ok();
    }

    /// Returns once the host has booted.
    pub fn power_on(&self, host: u32) {
        self.for_host("poweron", host).ok();
    }

    /// The host's packets vanish until [`Lab::plug`].
    pub fn unplug(&self, host: u32) {
        self.for_host("unplug", host).ok();
    }

    pub fn plug(&self, host: u32) {
        self.for_host("plug", host).ok();
    }

    fn for_host(&self, command: &str, host: u32) -> Run {
        self.command([command, &host.to_string()])
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = move_into_link_name_space(self.outside.as_fd(), Some(LinkNameSpaceType::Network));
        eprint!("{}", self.command(["down"]).best_effort());
    }
}

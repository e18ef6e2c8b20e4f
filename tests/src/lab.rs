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
    pub(crate) name: String,
    outside: File,
    /// The network namespace belongs to the thread.
    not_send: PhantomData<*const ()>,
}

/// Prints firewalld's settings. Our zone stays in its memory until a reload, and is left out once it is not active.
pub const FIREWALLD_STATE: &str = "firewall-cmd --list-all-zones | awk -v RS= '!/^rudderpost\\n/'; \
    firewall-cmd --permanent --get-policies; find /etc/firewalld -type f";

/// What a host boots.
#[derive(Clone, Copy, Debug)]
pub enum System {
    /// Debian 13 with containerd, kubelet, kubeadm and their images.
    Kubernetes,
    /// These two have little more than systemd, sshd and sudo.
    Debian12,
    Debian13,
    /// Debian 12 with OpenStack's packages, none of them configured.
    OpenStack,
    /// A virtual machine with Debian 13, swap, firewalld and SELinux. It is slow, and its console is SSH.
    Stock,
}

impl System {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Lab {
    /// Boots hosts 1 to `hosts`, with Kubernetes installed.
    pub fn start(hosts: u32) -> Self {
        Self::start_with(hosts, System::Kubernetes)
    }

    pub fn start_with(hosts: u32, system: System) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        assert!(rustix::process::geteuid().is_root(), "tests with lab hosts need root; hack/test runs them with sudo");
        // Nothing can be fetched from inside the lab.
        rudderpost_path();
        let build = ["build", &system.name()];
        last_line(Command::new(repository().join("hack/lab")).args(build).env("LAB_TOOLS", artifacts()));

        // hack/test removes the labs of an interrupted run by this prefix.
        let prefix = std::env::var("RUDDERPOST_TEST_RUN").unwrap_or_else(|_| "test".into());
        let lab = Self {
            name: format!("{prefix}-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)),
            outside: File::open("/proc/thread-self/ns/net").expect("this thread's network namespace"),
            not_send: PhantomData,
        };
        lab.command(["up", &hosts.to_string(), &system.name()]).ok();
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

    pub fn ipv6_address(&self, host: u32) -> String {
        format!("fd77::{}", 10 + host)
    }

    /// On the second NIC, which only other hosts reach.
    pub fn private_address(&self, host: u32) -> String {
        format!("10.78.0.{}", 10 + host)
    }

    /// The OCI layout of the images that [`System::Kubernetes`] has.
    pub fn images(&self) -> PathBuf {
        self.command(["images"]).ok().trim().into()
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

    /// The same as an Addon for every Cluster.
    pub fn cni_addon(&self) -> String {
        self.command(["cni-addon"]).ok()
    }

    /// The standard output of a shell command, run as root on a host; it must succeed.
    #[track_caller]
    pub fn ssh(&self, host: u32, script: &str) -> String {
        self.try_ssh(host, script).ok()
    }

    pub fn try_ssh(&self, host: u32, script: &str) -> Output {
        self.for_host("ssh", host).arg(script).run()
    }

    /// As [`Lab::ssh`], without the host's network or sshd.
    #[track_caller]
    pub fn console(&self, host: u32, script: &str) -> String {
        self.try_console(host, script).ok()
    }

    pub fn try_console(&self, host: u32, script: &str) -> Output {
        self.for_host("console", host).arg(script).run()
    }

    /// Writes a file on a host.
    #[track_caller]
    pub fn put(&self, host: u32, path: &str, content: impl AsRef<[u8]>) {
        let path = shlex::try_quote(path).expect("a path without NUL");
        let script = format!("mkdir -p \"$(dirname {path})\" && cat >{path}");
        self.for_host("console", host).arg(script).stdin(content).ok();
    }

    /// Gives a bare host the settings that containerd and kubelet need in the lab. An installation keeps them.
    pub fn adapt_bare_host(&self, host: u32) {
        let containerd = "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\n\
                          restrict_oom_score_adj = true\ndisable_apparmor = true\n";
        let kubelet = include_str!("../../hack/lab.d/image/kubernetes/etc/kubelet.conf.d/10-lab.conf");
        self.put(host, "/etc/containerd/config.toml", containerd);
        self.put(host, "/etc/kubelet.conf.d/10-lab.conf", kubelet);
        self.put(host, "/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--config-dir=/etc/kubelet.conf.d\n");
    }

    /// Copies the binary under test to a host's `/usr/local/bin`.
    pub fn put_rudderpost(&self, host: u32) {
        self.put(host, "/usr/local/bin/rudderpost", std::fs::read(rudderpost_path()).expect("the binary"));
        self.console(host, "chmod 755 /usr/local/bin/rudderpost");
    }

    /// Boots a host from a new disk, with a new key and machine ID. It need not have existed.
    pub fn install(&self, host: u32, system: System) {
        // An emulated machine takes minutes to boot.
        self.for_host("install", host).arg(system.name()).patience(3 * crate::PATIENCE).ok();
    }

    /// Cuts the power of `original`, and boots `copy` from a copy of its disk.
    pub fn clone_host(&self, original: u32, copy: u32) {
        self.for_host("clone", original).arg(copy.to_string()).ok();
    }

    /// Power-cycles a host with one more empty disk of 1 GiB, and returns its path there.
    pub fn add_disk(&self, host: u32) -> String {
        self.for_host("add-disk", host).ok().trim().to_owned()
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

    /// These hosts reach only each other, until [`Lab::plug`].
    pub fn isolate(&self, hosts: &[u32]) {
        hosts.iter().for_each(|host| drop(self.for_host("isolate", *host).ok()));
    }

    /// Delays each direction of a host's first link.
    pub fn delay(&self, host: u32, milliseconds: f64) {
        self.for_host("delay", host).arg(milliseconds.to_string()).ok();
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

//! Turns a delivery into calls of the functions in `scripts/`.

use rudderpost_api::KubernetesVersion;
use rudderpost_api::operation::EXIT_ROLLED_BACK;
use rudderpost_artifacts::{HOST_PACKAGES, KEEPALIVED_PACKAGES};
use rudderpost_releases::Release;
use secrecy::{ExposeSecret, SecretString};

use super::{DETECT, FileKind, FileTransfer, InstallRequest, PROBE};
use crate::api::SwapPolicy;
use crate::{firewall, shell};

const FUNCTIONS: [&str; 13] = [
    DETECT,
    PROBE,
    include_str!("../host/scripts/units.sh"),
    include_str!("scripts/steps.sh"),
    include_str!("scripts/packages.sh"),
    include_str!("scripts/kernel.sh"),
    include_str!("scripts/swap.sh"),
    firewall::FUNCTIONS,
    include_str!("scripts/containerd.sh"),
    include_str!("scripts/runtime.sh"),
    include_str!("scripts/cluster.sh"),
    include_str!("scripts/keepalived.sh"),
    // For update_trust and restore_lent_file.
    include_str!("scripts/undo.sh"),
];
/// `scripts/survey.sh` knows this unit by one of its comments.
const CONTAINERD_UNIT: &str = include_str!("units/containerd.service");
const KUBELET_UNIT: &str = include_str!("units/kubelet.service");

#[derive(Default)]
struct Steps(String);

impl Steps {
    fn add<'a>(&mut self, name: &'a str, call: impl IntoIterator<Item = &'a str>) {
        self.0 += &shell::line(["step", name].into_iter().chain(call));
    }
}

impl FileTransfer {
    /// For [`Options::installation`](crate::cloud_config::Options), once every file has arrived.
    pub fn script(&self, order: &InstallRequest) -> SecretString {
        let mut steps = Steps::default();
        let version = order.version.as_ref().map(|version| version.semver().to_string());
        if let Some(version) = &order.version {
            self.install_packages(&mut steps, order, version);
            self.install_programs(&mut steps, order, &version.semver().to_string());
        }
        match order.changes.swap {
            Some(SwapPolicy::TurnOff) => steps.add("swap", ["turn_swap_off"]),
            Some(behavior) => steps.add("swap", ["allow_swap", &behavior.to_string()]),
            None => {}
        }
        if let Some(rules) = &order.changes.firewall {
            steps.add("the firewall", ["open_ports", &rules.to_string()]);
        }
        if order.changes.configures_network_manager {
            steps.add("NetworkManager", ["spare_cni_interfaces"]);
        }
        lend_settings(&mut steps, order);
        if let Some(router) = order.virtual_router() {
            if version.is_some() {
                steps.add("keepalived", ["install_keepalived", self.sum_of(KEEPALIVED_PACKAGES).unwrap_or_default()]);
            }
            let (address, port, id) = (router.address.to_string(), router.port.to_string(), router.id.to_string());
            if order.initializes_cluster {
                steps.add("checking whether the virtual IP answers already", ["require_unused", &address, &port]);
            }
            steps
                .add("the virtual IP", ["hold_virtual_ip", &address, &port, &id, include_str!("scripts/api-ready.sh")]);
        }
        if steps.0.is_empty() {
            return SecretString::default();
        }
        for item in &self.files {
            if let FileKind::Image(reference) = &item.content {
                steps.add(reference, ["import_image", reference, item.sha256()]);
            }
        }
        if let Some(version) = &version {
            steps.add("checking versions", ["check_versions", version]);
        }
        let proxy = order.settings.proxy.as_ref().map(|it| format!("PROXY={}", shell::line([it.expose_secret()])));
        (FUNCTIONS.concat() + &proxy.unwrap_or_default() + &steps.0).into()
    }

    fn sum_of(&self, name: &'static str) -> Option<&str> {
        self.files.iter().find(|item| item.content == FileKind::Program(name)).map(|item| item.sha256())
    }

    fn install_packages(&self, steps: &mut Steps, order: &InstallRequest, version: &KubernetesVersion) {
        if !order.changes.packages.is_empty() {
            let (archive, checks) =
                (self.sum_of(HOST_PACKAGES).unwrap_or_default(), format!("{:?}", order.changes.packages));
            let required = Release::nearest(version.semver()).programs.iter().copied();
            steps.add("packages", ["install_packages", archive, &checks].into_iter().chain(required));
        }
    }

    fn install_programs(&self, steps: &mut Steps, order: &InstallRequest, version: &str) {
        // First, so that its failure leaves nothing else to undo.
        let runtime = ["containerd", "runc"].map(|name| self.sum_of(name).unwrap_or_default());
        let is_replaced = self.survey.has_runtime_to_replace && runtime != ["", ""];
        if is_replaced {
            let undone = if order.can_roll_back { EXIT_ROLLED_BACK } else { 1 }.to_string();
            steps.add("the container runtime", ["replace_runtime", runtime[0], runtime[1], CONTAINERD_UNIT, &undone]);
        }
        let sum = |name| self.sum_of(name).filter(|sum| !(is_replaced && runtime.contains(sum)));
        let network = order.pod_network.map(|network| network.to_string()).unwrap_or_default();
        steps.add("kernel settings", ["set_up_kernel", if order.ipv6 { "ipv6" } else { "ipv4" }, &network]);
        if let Some(sum) = sum("containerd") {
            steps.add("containerd", ["install_containerd", sum]);
        }
        let programs: [(_, &[_]); 4] = [
            ("runc", &["--version"]),
            ("kubelet", &["--version"]),
            ("kubeadm", &["version", "--output=short"]),
            ("kubectl", &["version", "--client"]),
        ];
        for (name, arguments) in programs {
            if let Some(sum) = sum(name) {
                steps.add(name, ["install_program", name, sum].into_iter().chain(arguments.iter().copied()));
            }
        }
        for (name, unit) in [("containerd", CONTAINERD_UNIT), ("kubelet", KUBELET_UNIT)] {
            let origin = if sum(name).is_some() { "new" } else { "kept" };
            steps.add(&format!("{name}.service"), ["set_up_unit", name, unit, origin]);
        }
        let sandbox_image = self.sandbox_image.as_deref().unwrap_or_default();
        steps.add("containerd's settings", ["configure_containerd", version, sandbox_image, order.image_repository()]);
        if let Some(sum) = sum("cni-plugins") {
            steps.add("cni-plugins", ["install_cni_plugins", sum]);
        }
        steps.add("starting containerd", ["start_containerd"]);
    }
}

fn lend_settings(steps: &mut Steps, order: &InstallRequest) {
    let settings = &order.settings;
    if settings.is_empty() && order.settings_to_remove.is_none() {
        return;
    }
    steps.add("the SSHCluster's settings", ["need_containerd"]);
    if let Some(settings_to_remove) = &order.settings_to_remove {
        steps.add("earlier settings", ["withdraw_files"]);
        settings_to_remove.logins.iter().for_each(|host| steps.add("earlier registryMirrors", ["log_out", host]));
        if settings_to_remove.sandbox_image {
            steps.add("earlier sandboxImage", ["withdraw_sandbox_image", order.image_repository()]);
        }
    }
    if let Some(environment) = &settings.proxy {
        steps.add("proxy", ["use_proxy", environment.expose_secret()]);
    }
    if !settings.authorities.is_empty() {
        steps.add("extraCAs", ["trust"].into_iter().chain(settings.authorities.iter().map(String::as_str)));
    }
    if let Some(image) = &settings.sandbox_image {
        steps.add("sandboxImage", ["use_sandbox_image", image]);
    }
    for (registry, hosts) in &settings.mirrors {
        steps.add("registryMirrors", ["use_mirrors", registry, hosts]);
    }
    for (host, login) in &settings.logins {
        steps.add("registryMirrors", ["log_in", host, login.expose_secret()]);
    }
    steps.add("restarting containerd", ["start_containerd"]);
}

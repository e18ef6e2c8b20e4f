//! What an inventory's groups and variables mean for enrolment.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rudderpost_ops_management::names;

use super::{ALL, Content, Host, Inventory, Location, UNGROUPED};
use crate::destination::{Destination, Jump};
use crate::enrolment::{GROUP_LABEL, Request, default_name};
use crate::known_hosts::glob;
use crate::{CONTROL_PLANE, ROLE, WORKER, destination, ssh_args};

// Each setting's names, the strongest first, as in Ansible.
const ADDRESS: &[&str] = &["ansible_ssh_host", "ansible_host"];
const PORT: &[&str] = &["ansible_ssh_port", "ansible_port"];
const USER: &[&str] = &["ansible_ssh_user", "ansible_user"];
const KEY_FILE: &[&str] = &["ansible_ssh_private_key_file", "ansible_private_key_file"];
const PASSWORD: &[&str] = &["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"];
const SUDO_PASSWORD: &[&str] = &["ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"];
const CONNECTION: &[&str] = &["ansible_connection"];
/// All three apply, in this order.
const SSH_ARGUMENTS: &[&str] = &["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"];
const ROLE_NAME: &[&str] = &["rudderpost_role"];
const LABELS: &[&str] = &["rudderpost_labels"];
const FAILURE_DOMAIN: &[&str] = &["rudderpost_failure_domain"];
const NODE_ADDRESS: &[&str] = &["rudderpost_node_address", "ip"];

// With dashes read as underscores: the names of Kubespray, of the RKE2 and k3s roles, and plain ones.
const CONTROL_PLANE_GROUPS: &[&str] = &[
    "kube_control_plane",
    "kube_master",
    "rke2_server",
    "rke2_servers",
    "k3s_server",
    "k3s_servers",
    "k3s_master",
    "k3s_masters",
    "k8s_master",
    "k8s_masters",
    "k8s_control_plane",
    "control_plane",
    "control_planes",
    "controlplane",
    "master",
    "masters",
];
const WORKER_GROUPS: &[&str] = &[
    "kube_node",
    "rke2_agent",
    "rke2_agents",
    "k3s_agent",
    "k3s_agents",
    "k3s_node",
    "k3s_nodes",
    "k3s_worker",
    "k3s_workers",
    "k8s_worker",
    "k8s_workers",
    "worker",
    "workers",
];
/// Alone, each of these may just as well mean every host.
const WORKER_GROUPS_BESIDE_CONTROL_PLANES: &[&str] = &["node", "nodes", "k8s_node", "k8s_nodes", "agent", "agents"];
/// k3s-ansible's `server`, beside its `agent` or within its `k3s_cluster`.
const K3S_SERVERS: [(&str, &[&str]); 2] =
    [("server", &["agent", "k3s_cluster"]), ("servers", &["agents", "k3s_cluster"])];
const BASTION: &str = "bastion";

pub(super) fn is_known(name: &str) -> Result<bool, String> {
    let ours = [ROLE_NAME, LABELS, FAILURE_DOMAIN, NODE_ADDRESS];
    let ansibles = [ADDRESS, PORT, USER, KEY_FILE, PASSWORD, SUDO_PASSWORD, CONNECTION, SSH_ARGUMENTS];
    let known = ours.iter().chain(&ansibles).any(|names| names.contains(&name));
    // Ansible would pass it over, and the host would get a default that nobody meant.
    let lower = name.to_lowercase();
    if lower != name && lower.contains('_') && is_known(&lower)? {
        return Err(format!("write {name} in lower case"));
    }
    if !known && name.starts_with("rudderpost_") {
        return Err(format!(
            "{name} is not a known variable; the known ones are {}",
            ours.map(|names| names[0]).join(", ")
        ));
    }
    Ok(known)
}

/// Patterns for the names of groups and hosts, with `*` and `?`.
#[derive(Default)]
pub struct Selection {
    pub limit: Vec<String>,
    pub failure_domain_groups: Vec<String>,
    pub control_plane_groups: Vec<String>,
    pub worker_groups: Vec<String>,
}

/// The role that each host's groups give it. A host in groups of both kinds is a control plane.
fn roles_by_group(hosts: &[Host], selection: &Selection) -> Vec<Option<&'static str>> {
    let exists = |groups: &[&str]| hosts.iter().any(|host| host.is_in(groups));
    let is_control_plane = |host: &Host| match &selection.control_plane_groups[..] {
        [] => {
            host.is_in(CONTROL_PLANE_GROUPS)
                || K3S_SERVERS.iter().any(|(name, neighbours)| host.is_in(&[name]) && exists(neighbours))
        }
        patterns => patterns.iter().any(|pattern| host.matches(pattern)),
    };
    let control_planes: Vec<_> = hosts.iter().map(is_control_plane).collect();
    let has_control_plane = control_planes.contains(&true);
    let is_worker = |host: &Host| match &selection.worker_groups[..] {
        [] => host.is_in(WORKER_GROUPS) || (has_control_plane && host.is_in(WORKER_GROUPS_BESIDE_CONTROL_PLANES)),
        patterns => patterns.iter().any(|pattern| host.matches(pattern)),
    };
    let role = |(host, is_control_plane): (&Host, &bool)| {
        is_control_plane.then_some(CONTROL_PLANE).or_else(|| is_worker(host).then_some(WORKER))
    };
    hosts.iter().zip(&control_planes).map(role).collect()
}

/// The hosts to add, and a line about each that is left out. What `flags` sets is not read from the inventory.
pub fn requests(inventory: &Inventory, selection: &Selection, flags: &Request) -> Result<(Vec<Request>, Vec<String>)> {
    let hosts = inventory.members()?;
    let Selection { limit, failure_domain_groups, control_plane_groups, worker_groups } = selection;
    for pattern in [limit, failure_domain_groups, control_plane_groups, worker_groups].into_iter().flatten() {
        if !hosts.iter().any(|host| host.matches(pattern)) {
            bail!("{pattern} matches no host of the inventory, and no group that has one");
        }
    }
    let roles = roles_by_group(&hosts, selection);
    let has_roles = roles.iter().any(Option::is_some);
    let is_kubespray = hosts.iter().any(|host| host.is_in(&["kube_control_plane", "kube_master", "kube_node"]));
    let bastion = hosts.iter().find(|host| is_kubespray && host.name == BASTION);

    let (mut requests, mut left_out) = (Vec::new(), Vec::new());
    for (host, role) in hosts.iter().zip(roles) {
        let named = selection.limit.iter().any(|pattern| host.matches(pattern));
        if !named && !selection.limit.is_empty() {
            continue;
        }
        let is_spare = !named && role.is_none() && host.find(ROLE_NAME).is_none();
        let connection = host.get(CONNECTION, |name| Ok(name.rsplit('.').next().unwrap_or(name).to_owned()))?;
        let why = match connection {
            Some(name) if !["ssh", "smart", "paramiko", "paramiko_ssh"].contains(&&*name) => "is not reached over SSH",
            _ if is_spare && (host.name == BASTION || host.is_in(&[BASTION])) => "is a bastion",
            _ if is_spare && has_roles => {
                "is in no control-plane or worker group; --control-plane-groups and --worker-groups name others"
            }
            _ => {
                let bastion = bastion.filter(|bastion| bastion.name != host.name);
                requests.push(host.request(selection, flags, role, bastion)?);
                continue;
            }
        };
        left_out.push(format!("Leaving out {}, which {why}", host.name));
    }
    Ok((requests, left_out))
}

/// The flag's value, or else the inventory's.
fn or<T: Clone>(flag: &Option<T>, read: impl FnOnce() -> Result<Option<T>>) -> Result<Option<T>> {
    if flag.is_some() { Ok(flag.clone()) } else { read() }
}

impl Host {
    fn request(
        &self,
        selection: &Selection,
        flags: &Request,
        by_group: Option<&str>,
        bastion: Option<&Host>,
    ) -> Result<Request> {
        let mut destination = self.destination(flags)?;
        if destination.jump.is_none() {
            let bastion = bastion.map(|bastion| bastion.destination(&Request::default())).transpose()?;
            let direct = |bastion| Destination { jump: None, ..bastion };
            destination.jump = bastion.map(|bastion| Jump::Via(direct(bastion).into()));
        }
        let mut labels = self.labels()?;
        if !flags.labels.contains_key(ROLE) {
            let role = self.get(ROLE_NAME, role)?.or_else(|| labels.get(ROLE).cloned()).or(by_group.map(str::to_owned));
            labels.extend(role.map(|role| (ROLE.to_owned(), role)));
        }
        labels.extend(flags.labels.clone());
        let name = names::object_name(&default_name(&self.name, None));
        let address = |text: &str| text.parse().map_err(|_| "it must be an IP address".to_owned());
        Ok(Request {
            destination,
            name: flags.name.clone(),
            inventory_name: Some(name.map_err(|cause| self.place.error(format!("rename this host: {cause}")))?),
            password: or(&flags.password, || self.get(PASSWORD, password))?,
            sudo_password: or(&flags.sudo_password, || self.get(SUDO_PASSWORD, password))?,
            labels,
            failure_domain: or(&flags.failure_domain, || self.failure_domain(selection))?,
            node_address: or(&flags.node_address, || self.get(NODE_ADDRESS, address))?,
        })
    }

    fn destination(&self, flags: &Request) -> Result<Destination> {
        let given = &flags.destination;
        let host = match self.get(ADDRESS, destination::host)? {
            Some(host) => host,
            None => destination::host(&self.name).map_err(|cause| self.place.error(cause))?,
        };
        let mut destination = Destination {
            host,
            user: or(&given.user, || self.get(USER, destination::user))?,
            port: self.get(PORT, destination::port)?,
            identity_file: or(&given.identity_file, || self.get(KEY_FILE, |path| Ok(path.into())))?,
            ..given.clone()
        };
        for name in SSH_ARGUMENTS {
            match self.get(&[name], |text| ssh_args::apply(text, &mut destination)) {
                // --bastion replaces what these are read for above all.
                Err(_) if given.jump.is_some() => {}
                applied => drop(applied?),
            }
        }
        Ok(destination)
    }

    fn labels(&self) -> Result<BTreeMap<String, String>> {
        let groups = self.groups.iter().filter(|group| ![ALL, UNGROUPED].contains(&group.as_str()));
        let mut labels: BTreeMap<_, _> =
            groups.filter_map(|group| names::label(&format!("{GROUP_LABEL}{group}=true")).ok()).collect();
        if let Some((name, (Content::Map(entries), place))) = self.find(LABELS) {
            for (key, content) in entries {
                let value = text(&format!("{key} in {name}"), content, place)?.unwrap_or_default();
                let label = names::label(&format!("{key}={value}"));
                labels.extend([label.map_err(|cause| place.error(format!("{name}: {cause}")))?]);
            }
        } else {
            let list = |text: &str| text.split(',').map(str::trim).map(names::label).collect::<Result<Vec<_>, _>>();
            labels.extend(self.get(LABELS, list)?.into_iter().flatten());
        }
        Ok(labels)
    }

    fn failure_domain(&self, selection: &Selection) -> Result<Option<String>> {
        if let Some(domain) = self.get(FAILURE_DOMAIN, names::label_value)? {
            return Ok(Some(domain));
        }
        let is_domain = |group: &&String| selection.failure_domain_groups.iter().any(|pattern| glob(pattern, group));
        let domain = match self.groups.iter().filter(is_domain).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [group] => names::label_value(group).map(Some),
            [one, other, ..] => Err(format!("{} is in two failure domains, {one} and {other}", self.name)),
        };
        domain.map_err(|cause| self.place.error(cause))
    }

    fn matches(&self, pattern: &str) -> bool {
        self.groups.iter().chain([&self.name]).any(|name| glob(pattern, name))
    }

    fn is_in(&self, groups: &[&str]) -> bool {
        self.groups.iter().any(|group| groups.contains(&&*group.to_lowercase().replace('-', "_")))
    }

    fn find<'a>(&'a self, names: &[&'a str]) -> Option<(&'a str, &'a (Content, Location))> {
        let mut defined = names.iter().filter_map(|name| Some((*name, &**self.variables.get(*name)?)));
        defined.find(|(_, (content, _))| !matches!(content, Content::Null))
    }

    fn get<T>(&self, names: &[&str], read: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        let Some((name, (content, place))) = self.find(names) else { return Ok(None) };
        let value = text(name, content, place)?.map(read).transpose();
        value.map_err(|cause| place.error(format!("{name} of {}: {cause}", self.name)))
    }
}

fn text<'a>(name: &str, content: &'a Content, place: &Location) -> Result<Option<&'a str>> {
    let what = match content {
        Content::Null => return Ok(None),
        Content::Text(text) => return Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        Content::Map(_) => "is a mapping",
        Content::Opaque(what) => what,
    };
    let flags = [
        (USER, "--user"),
        (KEY_FILE, "--identity-file"),
        (PASSWORD, "--password-file"),
        (SUDO_PASSWORD, "--sudo-password-file"),
        (SSH_ARGUMENTS, "--bastion"),
    ];
    let instead = flags.iter().find(|(names, _)| names.contains(&name)).map(|(_, flag)| format!(", or pass {flag}"));
    Err(place.error(format!("{name} {what}. Write it as plain text{}", instead.unwrap_or_default())))
}

fn role(text: &str) -> Result<String, String> {
    match [CONTROL_PLANE, WORKER].contains(&text) {
        true => Ok(text.to_owned()),
        false => Err(format!("it must be {CONTROL_PLANE} or {WORKER}")),
    }
}

fn password(text: &str) -> Result<secrecy::SecretString, String> {
    crate::keyring::one_line(text).ok_or_else(|| "it must be one line".to_owned())
}

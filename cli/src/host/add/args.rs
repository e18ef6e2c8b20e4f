//! The flags of `host add`, and the hosts that they ask for.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::host::destination::{
    Destination, Jump, {self},
};
use crate::host::enrolment::Request;
use crate::host::inventory::{
    Inventory, {self},
};
use crate::host::keyring::read_password;
use crate::host::{CONTROL_PLANE, ROLE, WORKER, trust};
use crate::output::{
    Format, {self},
};
use crate::target::Connection;
use crate::{flags, local};

const LOGIN: &str = "Logging in (a FILE of - is standard input; a terminal is asked for what is missing)";
const KEYS: &str = "Host keys";

#[derive(clap::Args)]
pub struct Args {
    /// Hosts to add, by address or by their alias in ~/.ssh/config. The user is root unless given; any other needs sudo
    #[arg(value_name = "[USER@]HOST[:PORT]", required_unless_present = "filename")]
    destinations: Vec<Destination>,
    /// Ansible inventory in INI or YAML, or - for standard input; may be repeated
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    selection: inventory::Selection,
    /// What the hosts are for; sets the label `role` [default for a new host that no inventory lists: worker]
    #[arg(long, value_parser = [CONTROL_PLANE, WORKER])]
    role: Option<String>,
    /// Further labels; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = flags::label)]
    label: Vec<(String, String)>,
    /// Rack or zone of the hosts
    #[arg(long, value_name = "NAME", value_parser = flags::label_value)]
    failure_domain: Option<String>,
    /// Name of the SSHHost, for a single host [default: what it is called here, with dashes]
    #[arg(long, value_parser = flags::object_name)]
    name: Option<String>,
    /// Address for cluster traffic, for a single host whose SSH address is on another network
    #[arg(long, value_name = "IP")]
    node_address: Option<IpAddr>,
    /// Check the hosts, but start, store and install nothing
    #[arg(long)]
    pub dry_run: bool,
    /// With --dry-run, print the objects, keys and passwords included
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    pub output: Option<Format>,
    #[command(flatten)]
    pub namespace: flags::Namespace,
    #[command(flatten)]
    pub start: local::StartArgs,
    #[command(flatten)]
    pub connection: Connection,

    /// User to log in as, where no USER@ is given
    #[arg(short, long, value_parser = destination::user, help_heading = LOGIN)]
    user: Option<String>,
    /// Private key; it is stored in a Secret in the management cluster. Without it, a key that ssh would try logs in once, to authorise a dedicated key
    #[arg(short, long, value_name = "FILE", help_heading = LOGIN)]
    identity_file: Option<PathBuf>,
    /// File with the key's passphrase
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    pub passphrase_file: Option<PathBuf>,
    /// File with the login password
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    password_file: Option<PathBuf>,
    /// File with the password that sudo asks for
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    sudo_password_file: Option<PathBuf>,
    /// Authorise a dedicated key on the hosts, and store that in place of your own login
    #[arg(long, conflicts_with_all = ["output", "secret"], help_heading = LOGIN)]
    pub install_key: bool,
    /// Name of the Secret; without a key or password, one that exists
    #[arg(long, value_name = "NAME", value_parser = flags::object_name, help_heading = LOGIN)]
    pub secret: Option<String>,
    /// Configuration file of ssh, or none [default: ~/.ssh/config, /etc/ssh/ssh_config]
    #[arg(short = 'F', long, value_name = "FILE", help_heading = LOGIN)]
    pub ssh_config: Option<PathBuf>,
    /// Reach the hosts through this SSH server, through a chain of them with commas between, or with none, directly
    #[arg(short = 'J', long, value_name = "[USER@]HOST[:PORT]", help_heading = LOGIN)]
    pub bastion: Option<Jump>,
    /// Private key for the bastion [default: the hosts' key, then those that ssh would try]
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    pub bastion_identity_file: Option<PathBuf>,
    /// File with that key's passphrase [default: as for the hosts' key]
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    pub bastion_passphrase_file: Option<PathBuf>,
    /// File with the bastion's password; in a chain, the last one's
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    pub bastion_password_file: Option<PathBuf>,

    /// Take host keys from this file; may be repeated [default: the files that ssh reads]
    #[arg(long, value_name = "FILE", help_heading = KEYS)]
    pub known_hosts: Vec<PathBuf>,
    /// Accept only keys with these fingerprints, from hosts and bastions; may be repeated
    #[arg(long, value_name = "SHA256:...", value_parser = trust::fingerprint, help_heading = KEYS)]
    pub fingerprint: Vec<String>,
    /// Trust unknown host keys without asking. A key that differs from a known one is still refused
    #[arg(short, long, help_heading = KEYS)]
    pub yes: bool,
}

impl Args {
    pub fn requests(&self) -> Result<Vec<Request>> {
        let mut files = self.filename.iter().chain(&self.known_hosts).collect::<Vec<_>>();
        let host = [&self.identity_file, &self.passphrase_file, &self.password_file, &self.sudo_password_file];
        let bastion = [&self.bastion_identity_file, &self.bastion_passphrase_file, &self.bastion_password_file];
        files.extend(host.into_iter().chain(bastion).chain([&self.ssh_config]).flatten());
        if files.iter().filter(|file| **file == "-").count() > 1 {
            bail!("only one flag can read standard input; give the others a file, or a pipe such as <(COMMAND)");
        }

        let flags = self.as_request()?;
        let named = self.destinations.iter().cloned().map(|Destination { host, user, port, .. }| {
            let user = user.or(self.user.clone());
            Request { destination: Destination { host, user, port, ..flags.destination.clone() }, ..flags.clone() }
        });
        let mut requests: Vec<_> = named.collect();
        if !self.filename.is_empty() {
            let (listed, left_out) = inventory::requests(&Inventory::read(&self.filename)?, &self.selection, &flags)?;
            left_out.iter().for_each(output::note);
            if listed.is_empty() {
                bail!("the inventory has no host to add");
            }
            requests.extend(listed);
        }
        if requests.len() > 1 && (self.name.is_some() || self.node_address.is_some()) {
            bail!("--name and --node-address are for a single host; add these one at a time, or from an inventory");
        }
        Ok(requests)
    }

    /// What the flags say about every host.
    fn as_request(&self) -> Result<Request> {
        let mut labels: BTreeMap<_, _> = self.label.iter().cloned().collect();
        if let Some(role) = &self.role
            && labels.insert(ROLE.to_owned(), role.clone()).is_some_and(|other| other != *role)
        {
            bail!("--role and --label {ROLE}= disagree; give one of them");
        }
        let (user, identity_file, jump) = (self.user.clone(), self.identity_file.clone(), self.bastion.clone());
        Ok(Request {
            destination: Destination { user, identity_file, jump, ..Default::default() },
            name: self.name.clone(),
            inventory_name: None,
            password: read_password(self.password_file.as_ref())?,
            sudo_password: read_password(self.sudo_password_file.as_ref())?,
            labels,
            failure_domain: self.failure_domain.clone(),
            node_address: self.node_address,
        })
    }
}

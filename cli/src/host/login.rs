//! The flags that name hosts and log in to them, for `host add` and `adopt`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use rudderpost_ops_hosts::destination::{Destination, Jump};
use rudderpost_ops_hosts::enrolment::Request;
use rudderpost_ops_hosts::inventory::Inventory;
use rudderpost_ops_hosts::keyring::read_password;
use rudderpost_ops_hosts::{ROLE, add, destination, inventory, trust};
use rudderpost_ops_management::{Invocation, Ui, names};

use crate::output;

const LOGIN: &str = "Logging in (a FILE of - is standard input; on a terminal, missing passwords are prompted for)";
const KEYS: &str = "Host keys";

#[derive(clap::Args)]
pub struct Hosts {
    /// The hosts, by address or by their alias in ~/.ssh/config. The user is root unless given; any other needs sudo
    #[arg(value_name = "[USER@]HOST[:PORT]", required_unless_present = "filename")]
    destinations: Vec<Destination>,
    /// Ansible inventory in INI or YAML, or - for standard input; may be repeated
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Further labels; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = names::label)]
    label: Vec<(String, String)>,
    /// Rack or zone of the hosts
    #[arg(long, value_name = "NAME", value_parser = names::label_value)]
    failure_domain: Option<String>,

    /// User to log in as, where no USER@ is given
    #[arg(short, long, value_parser = destination::user, help_heading = LOGIN)]
    user: Option<String>,
    /// Private key; it is stored in a Secret in the management cluster. Without this flag, your usual SSH key is used once, to authorise a dedicated key
    #[arg(short, long, value_name = "FILE", help_heading = LOGIN)]
    identity_file: Option<PathBuf>,
    /// File with the key's passphrase
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    passphrase_file: Option<PathBuf>,
    /// File with the login password
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    password_file: Option<PathBuf>,
    /// File with the password that sudo asks for
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    sudo_password_file: Option<PathBuf>,
    /// Authorise a dedicated key on the hosts, and store that in place of your own login
    #[arg(long, conflicts_with = "secret", help_heading = LOGIN)]
    install_key: bool,
    /// Name of the Secret for the credentials. If no key or password is given, the Secret must exist
    #[arg(long, value_name = "NAME", value_parser = names::object_name, help_heading = LOGIN)]
    secret: Option<String>,
    /// Configuration file of ssh, or `none` to read no file [default: ~/.ssh/config, /etc/ssh/ssh_config]
    #[arg(short = 'F', long, value_name = "FILE", help_heading = LOGIN)]
    ssh_config: Option<PathBuf>,
    /// SSH server to reach the hosts through. Separate a chain of bastions with commas; `none` connects directly
    #[arg(short = 'J', long, value_name = "[USER@]HOST[:PORT]", help_heading = LOGIN)]
    bastion: Option<Jump>,
    /// Private key for the bastion [default: the hosts' key, then those that ssh would try]
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    bastion_identity_file: Option<PathBuf>,
    /// File with the passphrase of the bastion's key [default: as for the hosts' key]
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    bastion_passphrase_file: Option<PathBuf>,
    /// File with the bastion's password; in a chain, the last bastion's password
    #[arg(long, value_name = "FILE", help_heading = LOGIN)]
    bastion_password_file: Option<PathBuf>,

    /// Take host keys from this file; may be repeated [default: the files that ssh reads]
    #[arg(long, value_name = "FILE", help_heading = KEYS)]
    known_hosts: Vec<PathBuf>,
    /// Accept only keys with these fingerprints, from hosts and bastions; may be repeated
    #[arg(long, value_name = "SHA256:...", value_parser = trust::fingerprint, help_heading = KEYS)]
    fingerprint: Vec<String>,
    /// Do not ask for confirmation, and trust unknown host keys. A key that differs from a known one is still refused
    #[arg(short, long, help_heading = KEYS)]
    pub yes: bool,
}

#[derive(clap::Args, Clone)]
struct Selection {
    /// Take only these groups or hosts from the inventory; * and ? are wildcards
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "filename")]
    limit: Vec<String>,
    /// Inventory groups that are failure domains, such as 'rack*'
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "filename", conflicts_with = "failure_domain")]
    failure_domain_groups: Vec<String>,
    /// Inventory groups of control-plane hosts, in place of the usual group names
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "filename")]
    control_plane_groups: Vec<String>,
    /// Inventory groups of worker hosts, in place of the usual group names
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "filename")]
    worker_groups: Vec<String>,
}

impl Hosts {
    pub fn options(self, invocation: Invocation, dry_run: bool) -> add::Options {
        add::Options {
            dry_run,
            returns_objects: false,
            passphrase_file: self.passphrase_file,
            install_key: self.install_key,
            secret: self.secret,
            ssh_config: self.ssh_config,
            names_bastion: self.bastion.is_some(),
            bastion_identity_file: self.bastion_identity_file,
            bastion_passphrase_file: self.bastion_passphrase_file,
            bastion_password_file: self.bastion_password_file,
            known_hosts: self.known_hosts,
            fingerprint: self.fingerprint,
            trusts_unknown_keys: self.yes,
            invocation,
        }
    }

    /// `single` has the name and the address of a host that is the only one.
    pub fn requests(&self, single: Request, role: Option<&str>, ui: &Ui) -> Result<Vec<Request>> {
        let mut files = self.filename.iter().chain(&self.known_hosts).collect::<Vec<_>>();
        let host = [&self.identity_file, &self.passphrase_file, &self.password_file, &self.sudo_password_file];
        let bastion = [&self.bastion_identity_file, &self.bastion_passphrase_file, &self.bastion_password_file];
        files.extend(host.into_iter().chain(bastion).chain([&self.ssh_config]).flatten());
        if files.iter().filter(|file| **file == "-").count() > 1 {
            bail!("only one flag can read standard input; give the others a file, or a pipe such as <(COMMAND)");
        }

        let flags = self.as_request(single, role)?;
        let named = self.destinations.iter().cloned().map(|Destination { host, user, port, .. }| {
            let user = user.or(self.user.clone());
            Request { destination: Destination { host, user, port, ..flags.destination.clone() }, ..flags.clone() }
        });
        let mut requests: Vec<_> = named.collect();
        if !self.filename.is_empty() {
            let Selection { limit, failure_domain_groups, control_plane_groups, worker_groups } =
                self.selection.clone();
            let selection = inventory::Selection { limit, failure_domain_groups, control_plane_groups, worker_groups };
            let (listed, left_out) = inventory::requests(&Inventory::read(&self.filename, ui)?, &selection, &flags)?;
            left_out.iter().for_each(output::note);
            if listed.is_empty() {
                bail!("the inventory has no host to add");
            }
            requests.extend(listed);
        }
        if requests.len() > 1 && (flags.name.is_some() || flags.node_address.is_some()) {
            bail!("--name and --node-address are for a single host; add these one at a time, or from an inventory");
        }
        Ok(requests)
    }

    /// What the flags say about every host.
    fn as_request(&self, single: Request, role: Option<&str>) -> Result<Request> {
        let mut labels: BTreeMap<_, _> = self.label.iter().cloned().collect();
        if let Some(role) = role
            && labels.insert(ROLE.to_owned(), role.to_owned()).is_some_and(|other| other != role)
        {
            bail!("--role and --label {ROLE}= disagree; give one of them");
        }
        let (user, identity_file, jump) = (self.user.clone(), self.identity_file.clone(), self.bastion.clone());
        Ok(Request {
            destination: Destination { user, identity_file, jump, ..Default::default() },
            password: read_password(self.password_file.as_ref())?,
            sudo_password: read_password(self.sudo_password_file.as_ref())?,
            labels,
            failure_domain: self.failure_domain.clone(),
            ..single
        })
    }
}

//! `rudderpost host add`.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::ResourceExt;
use kube::api::{Api, ListParams, Patch, PatchParams, PostParams};
use rudderpost_api::MetaExt;
use rudderpost_ssh::api::SSHHost;
use rudderpost_ssh::transport::{self, Credentials, HostKey, fetch_host_key};
use serde_json::json;

use super::check::{self, Survey};
use super::enrolment::{Destination, Enrolment, Settings, port_of};
use super::known_hosts::KnownHosts;
use super::trust::{self, Trust};
use super::{ROLE, login};
use crate::output::{self, Format};
use crate::target::{Connection, Target};
use crate::{flags, local};

const HOSTS_AT_ONCE: usize = 32;
const FIELD_MANAGER: &str = "rudderpost-host-add";

#[derive(clap::Args)]
pub struct Args {
    /// Hosts to add. The user is root unless given; any other must have sudo
    #[arg(value_name = "[USER@]HOST[:PORT]", required = true)]
    destinations: Vec<Destination>,
    /// Private key to log in with; it is stored in a Secret in the management cluster
    #[arg(short, long, value_name = "FILE", required_unless_present = "secret")]
    identity_file: Option<PathBuf>,
    /// Reach the hosts through this SSH server
    #[arg(long, value_name = "[USER@]HOST[:PORT]")]
    bastion: Option<Destination>,
    /// Name of the Secret; without --identity-file, one that exists [default: ssh-key-<hash of the key>]
    #[arg(long, value_name = "NAME", value_parser = flags::object_name)]
    secret: Option<String>,
    /// What the hosts are for; sets the label `role` [default for a new host: worker]
    #[arg(long, value_parser = ["control-plane", "worker"])]
    role: Option<String>,
    /// Further labels; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
    /// Rack or zone of the hosts
    #[arg(long, value_name = "NAME", value_parser = label_value)]
    failure_domain: Option<String>,
    /// Name of the SSHHost, for a single host [default: its address, with dashes]
    #[arg(long, value_parser = flags::object_name)]
    name: Option<String>,
    /// Address for cluster traffic, for a single host whose SSH address is on another network
    #[arg(long, value_name = "IP")]
    node_address: Option<IpAddr>,
    /// Take host keys from this file; may be repeated [default: ~/.ssh/known_hosts, /etc/ssh/ssh_known_hosts]
    #[arg(long, value_name = "FILE")]
    known_hosts: Vec<PathBuf>,
    /// Accept only host keys with these fingerprints; may be repeated
    #[arg(long, value_name = "SHA256:...", value_parser = fingerprint)]
    fingerprint: Vec<String>,
    /// Trust unknown host keys without asking. A key that differs from a known one is still refused
    #[arg(short, long)]
    yes: bool,
    /// Check the hosts, but start and store nothing
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the objects, private key included
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
    #[command(flatten)]
    namespace: flags::Namespace,
    #[command(flatten)]
    start: local::StartArgs,
    #[command(flatten)]
    connection: Connection,
}

fn label_value(text: &str) -> Result<String, String> {
    let edge = |c: char| c.is_ascii_alphanumeric();
    match text.len() <= 63
        && text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || "-_.".contains(c))
    {
        true => Ok(text.to_owned()),
        false => Err(format!("{text:?} must be 1 to 63 letters, digits, and inner -, _ or .")),
    }
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    match key.split_once('/') {
        Some((prefix, name)) => flags::object_name(prefix).and_then(|_| label_value(name))?,
        None => label_value(key)?,
    };
    Ok((key.to_owned(), if value.is_empty() { String::new() } else { label_value(value)? }))
}

fn fingerprint(text: &str) -> Result<String, String> {
    let text = text.trim_end_matches('=');
    match text.strip_prefix("SHA256:").is_some_and(|hash| hash.len() == 43) {
        true => Ok(text.to_owned()),
        false => Err("give it as `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` prints it: SHA256:...".to_owned()),
    }
}

impl Args {
    fn settings(&self, secret: &Secret) -> Result<Settings> {
        if self.destinations.len() > 1 && (self.name.is_some() || self.node_address.is_some()) {
            bail!("--name and --node-address are for a single host; add these one at a time");
        }
        let mut labels: std::collections::BTreeMap<_, _> = self.label.iter().cloned().collect();
        if let Some(role) = &self.role
            && labels.insert(ROLE.to_owned(), role.clone()).is_some_and(|other| other != *role)
        {
            bail!("--role and --label {ROLE}= disagree; give one of them");
        }
        Ok(Settings {
            name: self.name.clone(),
            secret: secret.name_any(),
            labels,
            failure_domain: self.failure_domain.clone(),
            node_address: self.node_address.map(|address| address.to_string()),
        })
    }
}

pub async fn run(args: Args) -> Result<()> {
    let given =
        args.identity_file.as_deref().map(|file| login::secret_from(file, args.secret.as_deref())).transpose()?;
    let known_hosts = KnownHosts::read(&args.known_hosts)?;
    // A new local cluster is created only once there are hosts to put in it.
    let target = match args.connection.is_new_local()? || (args.output.is_some() && given.is_some()) {
        true => None,
        false => Some(args.connection.start_and_connect((!args.dry_run).then_some(&args.start)).await?),
    };
    target.iter().for_each(Target::announce);
    let (existing, stored) = match &target {
        Some(target) => read_existing(target, &args, given.as_ref()).await?,
        None => (Vec::new(), None),
    };
    let secret = stored.as_ref().or(given.as_ref()).with_context(|| {
        format!("there is no Secret {}; give the key with --identity-file", args.secret.as_deref().unwrap_or_default())
    })?;
    let settings = args.settings(secret)?;

    let credentials = Credentials::from_secret(secret)?;
    let mut bastion = None;
    if let Some(destination) = &args.bastion {
        let mut server = Enrolment::plan(destination, &Settings::default(), &[]).map_err(anyhow::Error::msg)?.after;
        let unconfirmed = pin(&mut server, &credentials, &args.fingerprint, &known_hosts).await?;
        confirm(unconfirmed.map(|key| (destination, key)).into_iter(), args.yes)?;
        let rudderpost_ssh::api::SSHHostSpec { address, port, user, host_keys, .. } = server.spec;
        bastion = Some(rudderpost_ssh::api::Bastion { address, port, user, host_keys });
    }
    let mut hosts = each(args.destinations.iter().map(|it| (it, ())).collect(), async |destination, ()| {
        let mut enrolment = Enrolment::plan(destination, &settings, &existing).map_err(anyhow::Error::msg)?;
        enrolment.after.spec.bastion = bastion.clone().or(enrolment.after.spec.bastion);
        let unconfirmed = pin(&mut enrolment.after, &credentials, &args.fingerprint, &known_hosts).await?;
        Ok((enrolment, unconfirmed))
    })
    .await?;
    confirm(hosts.iter_mut().filter_map(|(destination, (_, key))| Some((*destination, key.take()?))), args.yes)?;
    let checked =
        each(hosts, async |_, (enrolment, _)| Ok((login::check(&enrolment.after, &credentials).await?, enrolment)))
            .await?;
    let mut boots = HashMap::new();
    for (destination, (Survey { facts, .. }, _)) in &checked {
        if let Some(first) = boots.insert((&facts.machine_id, &facts.boot_id, &facts.hostname), destination) {
            bail!("{first} and {destination} are the same host; nothing was added");
        }
    }
    let surveys: Vec<_> = checked.iter().map(|(_, (survey, enrolment))| (&enrolment.after, survey)).collect();
    check::report_enrolled(&surveys, &existing);
    let enrolments: Vec<_> = checked.into_iter().map(|(_, (_, enrolment))| enrolment).collect();

    let new_secret = given.as_ref().filter(|_| stored.is_none());
    if args.dry_run {
        return print_objects(&args, new_secret, enrolments);
    }
    let target = match target {
        Some(target) => target,
        None => args.connection.start_and_connect(Some(&args.start)).await.inspect(Target::announce)?,
    };
    store(&target, args.namespace.of(&target), new_secret, &enrolments).await
}

async fn read_existing(target: &Target, args: &Args, given: Option<&Secret>) -> Result<(Vec<SSHHost>, Option<Secret>)> {
    let namespace = args.namespace.of(target);
    let hosts = Api::<SSHHost>::namespaced(target.client.clone(), namespace).list(&ListParams::default()).await;
    let hosts = hosts.map_err(|error| target.explain(error))?.items;
    let name = given.map(ResourceExt::name_any).or_else(|| args.secret.clone()).unwrap_or_default();
    let stored = Api::<Secret>::namespaced(target.client.clone(), namespace).get_opt(&name).await?;
    if let Some((stored, given)) = stored.as_ref().zip(given)
        && !login::holds_same_key(stored, given)?
    {
        bail!("Secret {name} holds another key, which hosts may rely on; choose another name with --secret");
    }
    if stored.as_ref().is_some_and(MetaExt::is_deleting) {
        bail!("Secret {name} is being deleted; wait until it is gone, or choose another name with --secret");
    }
    Ok((hosts, stored))
}

/// Does `step` for all hosts at once, and fails with every host's problem.
async fn each<'a, T, U>(
    hosts: Vec<(&'a Destination, T)>,
    step: impl AsyncFn(&Destination, T) -> Result<U>,
) -> Result<Vec<(&'a Destination, U)>> {
    let step = &step;
    let steps =
        hosts.into_iter().map(|(destination, input)| async move { (destination, step(destination, input).await) });
    let (mut done, mut problems) = (Vec::new(), String::new());
    for (destination, result) in stream::iter(steps).buffered(HOSTS_AT_ONCE).collect::<Vec<_>>().await {
        match result {
            Ok(output) => done.push((destination, output)),
            Err(error) => problems += &format!("\n  {destination}: {}", output::printable(&output::explain(&error))),
        }
    }
    if problems.is_empty() { Ok(done) } else { bail!("no host was added or changed{problems}") }
}

/// Gives `host` its keys, unless it has some. Returns the key if the user has yet to vouch for it.
async fn pin(
    host: &mut SSHHost,
    credentials: &Credentials,
    fingerprints: &[String],
    known_hosts: &KnownHosts,
) -> Result<Option<HostKey>> {
    let (address, port) = (&host.spec.address, port_of(host));
    let pinned = host.spec.host_keys.iter().map(|key| key.parse()).collect::<Result<_, _>>()?;
    let presented = fetch_host_key(&transport::Target::of(host)?, credentials).await?;
    let (keys, unconfirmed) = match trust::decide(presented, pinned, fingerprints, known_hosts.lookup(address, port)) {
        Ok(Trust::Keys(keys)) => (keys, None),
        Ok(Trust::Unconfirmed(key)) => (vec![key.clone()], Some(key)),
        Err(problem) => bail!(problem),
    };
    if host.spec.host_keys.is_empty() {
        host.spec.host_keys = keys.iter().map(ToString::to_string).collect();
    }
    Ok(unconfirmed)
}

fn confirm<'a>(keys: impl Iterator<Item = (&'a Destination, HostKey)>, yes: bool) -> Result<()> {
    let lines: String =
        keys.map(|(host, key)| format!("\n  {host}  {} {}", trust::kind(&key), key.fingerprint())).collect();
    if lines.is_empty() {
        return Ok(());
    }
    if yes {
        output::note(format_args!("Trusting these host keys unchecked, because of --yes:{lines}"));
        return Ok(());
    }
    output::note(format_args!(
        "These host keys are not in known_hosts. On each host, `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` \
         prints its own; --fingerprint takes them.{lines}"
    ));
    if output::confirm("Trust them?")? { Ok(()) } else { bail!("no host was added or changed") }
}

fn print_objects(args: &Args, secret: Option<&Secret>, enrolments: Vec<Enrolment>) -> Result<()> {
    let Some(format) = args.output else {
        return output::print(
            enrolments
                .iter()
                .map(|it| format!("SSHHost {} {} (dry run)\n", it.after.name(), outcome(it)))
                .collect::<String>(),
        );
    };
    let mut objects: Vec<_> = secret.iter().map(|secret| json!(secret)).collect();
    for Enrolment { after, .. } in enrolments {
        let mut host = SSHHost::new(after.name(), after.spec.clone());
        (host.metadata.labels, host.spec.claim) = (after.metadata.labels, None);
        objects.push(json!(host));
    }
    if let Some(namespace) = &args.namespace.namespace {
        objects.iter_mut().for_each(|object| object["metadata"]["namespace"] = json!(namespace));
    }
    output::print(match format {
        Format::Json => format.render(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?,
        // Each document ends with a separator, so that a cluster's manifest can follow.
        Format::Yaml => {
            objects.iter().map(|object| Ok(format.render(object)? + "---\n")).collect::<Result<String>>()?
        }
    })
}

fn outcome(enrolment: &Enrolment) -> &'static str {
    match &enrolment.before {
        None => "created",
        Some(before) if *before == enrolment.after => "unchanged",
        Some(_) => "configured",
    }
}

async fn store(target: &Target, namespace: &str, secret: Option<&Secret>, enrolments: &[Enrolment]) -> Result<()> {
    let create = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    if let Some(secret) = secret {
        let namespaces = Api::<Namespace>::all(target.client.clone());
        // A user who is confined to one namespace may not read it, and need not create it.
        if let Ok(None) = namespaces.get_metadata_opt(namespace).await {
            let mut new = Namespace::default();
            new.metadata.name = Some(namespace.to_owned());
            namespaces.create(&create, &new).await.with_context(|| format!("cannot create Namespace {namespace}"))?;
            output::print(format!("Namespace {namespace} created\n"))?;
        }
        let created = Api::namespaced(target.client.clone(), namespace).create(&create, secret).await;
        created.with_context(|| format!("cannot create Secret {}", secret.name()))?;
        output::print(format!("Secret {} created\n", secret.name()))?;
    }
    let hosts = Api::<SSHHost>::namespaced(target.client.clone(), namespace);
    let update = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    for enrolment in enrolments {
        let name = enrolment.after.name();
        let written = match &enrolment.before {
            None => hosts.create(&create, &enrolment.after).await.map(drop),
            Some(before) if *before == enrolment.after => Ok(()),
            Some(before) => hosts.patch(name, &update, &Patch::Merge(enrolment.patch(before))).await.map(drop),
        };
        written.with_context(|| format!("cannot store SSHHost {name}; this command is safe to repeat"))?;
        output::print(format!("SSHHost {name} {}\n", outcome(enrolment)))?;
    }
    Ok(())
}

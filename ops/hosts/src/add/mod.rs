//! Adds hosts to the pool. Nothing is stored or installed until every host has passed every step.

mod access;
mod host_keys;
mod store;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream};
use rudderpost_api::MetaExt;
use rudderpost_ops_management::{Fallback, Invocation, Target, Ui, text};
use rudderpost_ops_transfer::refuse_if_moved;
use rudderpost_ssh::api::SSHHost;
use rudderpost_ssh::host::{Host, Inspection};
use rudderpost_ssh::transport;
use rudderpost_ssh::transport::{Credentials, Error};

use self::access::Access;
use super::check::Survey;
use super::enrolment::{Enrolment, Request};
use super::secrets::Secrets;
use super::ssh_config::{Route, SshConfig};
use super::{HOSTS_AT_ONCE, check, keyring};

const NOTHING_DONE: &str = "no host was added or changed";

pub struct Options {
    pub invocation: Invocation,
    pub dry_run: bool,
    /// A dry run is to return the objects, keys and passwords included.
    pub returns_objects: bool,
    pub passphrase_file: Option<PathBuf>,
    /// Authorise a dedicated key on the hosts, and store that in place of the user's own login.
    pub install_key: bool,
    /// The name of the Secret.
    pub secret: Option<String>,
    pub ssh_config: Option<PathBuf>,
    /// The user has named a bastion, or none, for all hosts.
    pub names_bastion: bool,
    pub bastion_identity_file: Option<PathBuf>,
    pub bastion_passphrase_file: Option<PathBuf>,
    pub bastion_password_file: Option<PathBuf>,
    pub known_hosts: Vec<PathBuf>,
    /// If there are any, only keys with these fingerprints are accepted.
    pub fingerprint: Vec<String>,
    pub trusts_unknown_keys: bool,
}

/// A host on its way through the steps.
#[derive(Default)]
struct Candidate {
    request: Request,
    route: Route,
    enrolment: Enrolment,
    /// What logs in to the host and its bastion, as far as it is known.
    credentials: Credentials,
    /// Whether a dedicated key is to take the place of the host's login, and of the bastion's.
    gets_key: bool,
    bastion_gets_key: bool,
    survey: Option<Survey>,
}

impl Candidate {
    fn target(&self) -> Result<transport::Target, Error> {
        transport::Target::of(&self.enrolment.after)
    }

    /// Logs in as the controller will, and becomes root. It changes nothing on the host.
    async fn check(&mut self) -> Result<()> {
        let mut connection = Host::connect(&self.target()?, &self.credentials).await?;
        let inspection = connection.survey(None).await.context("cannot inspect the host")?;
        self.survey = Some(Survey { inspection, virtual_ip: None });
        Ok(())
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.request.inventory_name {
            Some(name) => f.write_str(name),
            None => self.request.destination.fmt(f),
        }
    }
}

/// Each host or bastion at which a step has failed, with the cause.
#[derive(Debug)]
pub struct HostProblems(pub Vec<(String, String)>);

impl fmt::Display for HostProblems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NOTHING_DONE)?;
        self.0.iter().try_for_each(|(name, cause)| write!(f, "\n  {name}: {cause}"))
    }
}

impl std::error::Error for HostProblems {}

/// Hosts that have let this machine in. Nothing has been stored or installed.
pub struct Logins {
    hosts: Vec<Candidate>,
    secrets: Secrets,
    /// The namespace's SSHHosts.
    pub existing: Vec<SSHHost>,
    /// `None` if the management cluster is a local one that has yet to be created.
    pub target: Option<Target>,
}

/// Tells `report` of each object, as `KIND NAME`, and what has become of it. See [`Options::returns_objects`] for the result.
pub async fn add(
    requests: Vec<Request>,
    args: &Options,
    report: impl Fn(&str, &str) -> Result<()>,
) -> Result<Vec<serde_json::Value>> {
    let (invocation, ui) = (&args.invocation, &args.invocation.ui);
    let guard = async |target: &Target, hosts| refuse_if_moved(target, &target.namespace, hosts).await;
    let Logins { mut hosts, mut secrets, existing, target } = log_in(requests, args, guard).await?;
    let surveys: Vec<_> =
        hosts.iter().filter_map(|host| Some((&host.enrolment.after, host.survey.as_ref()?))).collect();
    check::report_enrolled(&surveys, &existing, ui);

    let dedicated = store::choose_secrets(&mut hosts, &mut secrets, args).await?;
    if args.returns_objects {
        return Ok(store::objects(&hosts, &secrets, invocation.namespace.as_deref()));
    }
    if args.dry_run {
        for enrolment in hosts.iter().map(|host| &host.enrolment) {
            report(&format!("SSHHost {}", enrolment.after.name()), enrolment.outcome())?;
        }
        return Ok(Vec::new());
    }
    let target = match target {
        Some(target) => target,
        None => rudderpost_ops_local::start_and_connect(invocation, []).await?,
    };
    store::write_logins(&mut hosts, &secrets, &dedicated, &target, &report).await?;
    store::write_hosts(&hosts, &target, &report).await.map(|()| Vec::new())
}

/// `guard` gets the hosts as `SSHHost NAME` before the first login, and may refuse them.
pub async fn log_in(
    requests: Vec<Request>,
    args: &Options,
    guard: impl AsyncFn(&Target, Vec<String>) -> Result<()>,
) -> Result<Logins> {
    let (invocation, ui) = (&args.invocation, &args.invocation.ui);
    let mut hosts: Vec<_> = requests.into_iter().map(|request| Candidate { request, ..Default::default() }).collect();
    let config = SshConfig::new(args.ssh_config.as_deref())?;
    for_each_host(&mut hosts, async |host| {
        host.route = config.route(&host.request.destination, !args.names_bastion).await?;
        Ok(())
    })
    .await?;
    let mut access = Access::read(args, &hosts)?;

    let prints_all = args.returns_objects && (args.secret.is_none() || hosts.iter().all(access::has_own_login));
    // A new local cluster is created only once there are hosts to put in it.
    let target = match invocation.is_new_local()? || prints_all {
        true => None,
        false if args.dry_run => Some(invocation.connect(Fallback::Local).await.inspect(Target::announce)?),
        false => Some(rudderpost_ops_local::start_and_connect(invocation, []).await?),
    };
    let (mut existing, mut secrets) = (Vec::new(), Secrets::default());
    if let Some(target) = &target {
        existing = target.list(&target.namespace, None).await?;
        secrets = Secrets::new(Some(target.api(&target.namespace)));
    }
    for_each_host(&mut hosts, async |host| {
        host.enrolment = Enrolment::plan(&host.request, &host.route, &existing).map_err(anyhow::Error::msg)?;
        Ok(())
    })
    .await?;
    if let Some(target) = &target {
        guard(target, hosts.iter().map(|host| format!("SSHHost {}", host.enrolment.after.name())).collect()).await?;
    }
    if let Some((one, other)) = first_duplicates(&hosts, |host| Some(host.enrolment.after.name())) {
        bail!("{one} and {other} would both be SSHHost {}; {NOTHING_DONE}", one.enrolment.after.name());
    }

    access.take_stored(&mut hosts, &mut secrets).await?;
    // A bastion is reached only through those whose keys are settled.
    for depth in 0..longest_chain(&hosts) {
        host_keys::pin_bastion_keys(&mut hosts, depth, args).await?;
        access.log_in_to_bastions(&mut hosts, depth).await?;
    }
    host_keys::pin_host_keys(&mut hosts, args).await?;
    access.log_in_to_hosts(&mut hosts).await?;
    check_all(&mut hosts, ui).await?;
    let boot = |host: &Candidate| {
        let facts = &host.survey.as_ref()?.inspection.facts;
        Some([&facts.machine_id, &facts.boot_id, &facts.hostname].map(String::clone))
    };
    if let Some((one, other)) = first_duplicates(&hosts, boot) {
        bail!("{one} and {other} are the same host; nothing was added");
    }
    Ok(Logins { hosts, secrets, existing, target })
}

impl Logins {
    /// Each host as it would be stored, with what it says about itself.
    pub fn hosts(&self) -> impl Iterator<Item = (&SSHHost, &Inspection)> {
        self.hosts.iter().filter_map(|host| Some((&host.enrolment.after, &host.survey.as_ref()?.inspection)))
    }

    pub async fn connect(&self, name: &str) -> Result<Host> {
        let host = self.hosts.iter().find(|host| host.enrolment.after.name() == name);
        let host = host.with_context(|| format!("SSHHost {name} is not among the hosts"))?;
        Ok(Host::connect(&host.target()?, &host.credentials).await?)
    }

    /// Keeps only these hosts, and has them stored in this form.
    pub fn replace_hosts(&mut self, wanted: impl IntoIterator<Item = SSHHost>) {
        let mut wanted: HashMap<_, _> = wanted.into_iter().map(|host| (host.name().to_owned(), host)).collect();
        self.hosts.retain_mut(|host| {
            wanted.remove(host.enrolment.after.name()).map(|own| host.enrolment.after = own).is_some()
        });
    }

    /// Stores the Secrets, and authorises the dedicated key where one is needed.
    pub async fn store_logins(&mut self, args: &Options, target: &Target) -> Result<()> {
        let dedicated = store::choose_secrets(&mut self.hosts, &mut self.secrets, args).await?;
        store::write_logins(&mut self.hosts, &self.secrets, &dedicated, target, &|_, _| Ok(())).await
    }

    pub async fn store_hosts(&self, target: &Target) -> Result<()> {
        store::write_hosts(&self.hosts, target, &|_, _| Ok(())).await
    }
}

/// Checks every host, and asks once for the password that sudo wants on any of them.
async fn check_all(hosts: &mut [Candidate], ui: &Ui) -> Result<()> {
    let mut results = concurrently(hosts.iter_mut(), async |host| host.check().await).await;
    let lacks_password = |(host, result): &(&mut Candidate, &mut Result<()>)| {
        let error = result.as_ref().err().and_then(anyhow::Error::downcast_ref);
        matches!(error, Some(Error::SudoFailed { .. })) && host.credentials.sudo_password.is_none()
    };
    let wanting: Vec<_> = hosts.iter_mut().zip(&mut results).filter(lacks_password).collect();
    if !wanting.is_empty() {
        let names: Vec<_> = wanting.iter().map(|(host, _)| host.to_string()).collect();
        let password = keyring::ask(ui, &format!("Password for sudo on {}", names.join(", ")))?;
        let again = async |(host, result): (&mut Candidate, &mut Result<()>)| {
            host.credentials.sudo_password = password.clone();
            if password.is_some() {
                *result = host.check().await;
            }
        };
        concurrently(wanting, again).await;
    }
    // The library's advice is about a Secret, and there may be none yet.
    let advise = |error: anyhow::Error| match error.downcast_ref() {
        Some(Error::SudoFailed { user, cause }) => anyhow::anyhow!(
            "user {user} cannot become root through sudo: {cause}. Allow the user in sudoers, and if sudo needs a \
             password, give it with --sudo-password-file"
        ),
        _ => error,
    };
    all_or_report(hosts.iter().zip(results.into_iter().map(|result| result.map_err(advise)))).map(drop)
}

/// The first two hosts with the same key.
fn first_duplicates<'a, K: Eq + std::hash::Hash>(
    hosts: &'a [Candidate],
    key: impl Fn(&'a Candidate) -> Option<K>,
) -> Option<(&'a Candidate, &'a Candidate)> {
    let mut seen = HashMap::new();
    hosts.iter().find_map(|host| Some((seen.insert(key(host)?, host)?, host)))
}

/// Does `step` for many at once. One that hangs takes up one place, and holds up no other.
pub async fn concurrently<T, U>(items: impl IntoIterator<Item = T>, step: impl AsyncFn(T) -> U) -> Vec<U> {
    let step = &step;
    let steps = items.into_iter().enumerate().map(|(index, item)| async move { (index, step(item).await) });
    let mut results: Vec<_> = stream::iter(steps).buffer_unordered(HOSTS_AT_ONCE).collect().await;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Does `step` for all hosts at once, and fails with every host's problem.
async fn for_each_host<U>(hosts: &mut [Candidate], step: impl AsyncFn(&mut Candidate) -> Result<U>) -> Result<Vec<U>> {
    let results = concurrently(hosts.iter_mut(), async |host| step(host).await).await;
    all_or_report(hosts.iter().zip(results))
}

fn all_or_report<U>(results: impl IntoIterator<Item = (impl fmt::Display, Result<U>)>) -> Result<Vec<U>> {
    let (mut done, mut problems) = (Vec::new(), Vec::new());
    for (name, result) in results {
        match result {
            Ok(output) => done.push(output),
            Err(error) => problems.push((name.to_string(), text::explain(&error))),
        }
    }
    if problems.is_empty() { Ok(done) } else { Err(HostProblems(problems).into()) }
}

fn longest_chain(hosts: &[Candidate]) -> usize {
    hosts.iter().filter_map(|host| Some(host.enrolment.after.spec.bastion.as_ref()?.via.len() + 1)).max().unwrap_or(0)
}

/// Each bastion that has `depth` others before it, once, with the hosts behind it that `wanted` picks.
fn by_bastion(
    hosts: &mut [Candidate],
    depth: usize,
    wanted: impl Fn(&Candidate) -> bool,
) -> Result<Vec<(transport::Target, Vec<&mut Candidate>)>> {
    let mut groups: Vec<(transport::Target, Vec<_>)> = Vec::new();
    for host in hosts.iter_mut().filter(|host| wanted(host)) {
        let Some(bastion) = host.target()?.hops().get(depth).copied().cloned() else { continue };
        match groups.iter_mut().find(|(known, _)| *known == bastion) {
            Some((_, behind)) => behind.push(host),
            None => groups.push((bastion, vec![host])),
        }
    }
    Ok(groups)
}

fn bastion_name(bastion: &transport::Target) -> String {
    format!("bastion {}", bastion.endpoint())
}

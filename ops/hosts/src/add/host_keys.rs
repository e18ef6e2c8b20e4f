//! Settles the keys of bastions and hosts, each before any credential goes to it.

use anyhow::{Result, bail};
use rudderpost_ssh::transport::{Credentials, HostKey, SSH_PORT, Target, fetch_host_key};

use super::{Candidate, NOTHING_DONE, Options, all_or_report, bastion_name, by_bastion, concurrently, for_each_host};
use crate::known_hosts::KnownHosts;
use crate::ssh_config::Route;
use crate::trust;
use crate::trust::Trust;

pub async fn pin_bastion_keys(hosts: &mut [Candidate], depth: usize, args: &Options) -> Result<()> {
    let given = KnownHosts::read(&args.known_hosts)?;
    let mut groups = by_bastion(hosts, depth, |_| true)?;
    let results = concurrently(&groups, async |(bastion, behind)| {
        let route = behind.iter().find_map(|host| host.route.hops().get(depth).copied());
        decide(bastion, &behind[0].credentials, route.unwrap_or(&Route::default()), &given, args).await
    });
    let names = || groups.iter().map(|(bastion, _)| bastion_name(bastion));
    let trusts = all_or_report(names().zip(results.await))?;
    confirm(names().zip(&trusts), args)?;
    for ((_, behind), trust) in groups.iter_mut().zip(trusts) {
        let bastions = behind.iter_mut().filter_map(|host| host.enrolment.after.spec.bastion.as_mut());
        bastions.for_each(|bastion| pin(bastion.host_keys_mut(depth), &trust));
    }
    Ok(())
}

pub async fn pin_host_keys(hosts: &mut [Candidate], args: &Options) -> Result<()> {
    let given = KnownHosts::read(&args.known_hosts)?;
    let trusts =
        for_each_host(hosts, async |host| decide(&host.target()?, &host.credentials, &host.route, &given, args).await)
            .await?;
    confirm(hosts.iter().map(Candidate::to_string).zip(&trusts), args)?;
    hosts.iter_mut().zip(trusts).for_each(|(host, trust)| pin(&mut host.enrolment.after.spec.host_keys, &trust));
    Ok(())
}

async fn decide(
    server: &Target,
    via: &Credentials,
    route: &Route,
    given: &KnownHosts,
    args: &Options,
) -> Result<Trust> {
    let usual = args.known_hosts.is_empty().then(|| KnownHosts::read_existing(&route.known_hosts)).transpose()?;
    let known_hosts = usual.as_ref().unwrap_or(given);
    let mut presented = fetch_host_key(server, via).await?;
    let (name, port) = route.host_key_alias.as_ref().map_or((&server.address, server.port), |alias| (alias, SSH_PORT));
    let mut known = known_hosts.lookup(name, port, &presented);
    route.revoked_host_keys.iter().try_for_each(|file| known.add_revocations(file))?;
    if let Some(certified) = trust::certified_key(server, via, name, &known, &args.invocation.ui).await? {
        // The login proves that the server holds it.
        if !args.fingerprint.contains(&presented.fingerprint()) {
            presented = certified.clone();
        }
        known.keys.push(certified);
    }
    if known.is_in_revocation_list(&presented.to_string()).await? {
        known.revoked.push(presented.clone());
    }
    trust::decide(presented, server.host_keys.clone(), &args.fingerprint, known).map_err(anyhow::Error::msg)
}

fn pin(pinned: &mut Vec<String>, trust: &Trust) {
    if pinned.is_empty() {
        *pinned = match trust {
            Trust::Keys(keys) => keys.iter().map(HostKey::to_string).collect(),
            Trust::Unconfirmed(key) => vec![key.to_string()],
        };
    }
}

fn confirm<'a>(trusts: impl Iterator<Item = (String, &'a Trust)>, args: &Options) -> Result<()> {
    let ui = &args.invocation.ui;
    let line = |(server, trust): (String, &Trust)| match trust {
        Trust::Unconfirmed(key) => Some(format!("\n  {server}  {}", trust::describe(key))),
        Trust::Keys(_) => None,
    };
    let lines: String = trusts.filter_map(line).collect();
    if lines.is_empty() {
        return Ok(());
    }
    if args.trusts_unknown_keys {
        ui.note(format_args!("Trusting these host keys unchecked, because of --yes:{lines}"));
        return Ok(());
    }
    ui.note(format_args!(
        "These host keys are not in known_hosts. On each host, `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` \
         prints the fingerprint to compare, or to pass as --fingerprint.{lines}"
    ));
    if trust::ask(ui, "Trust them?")? { Ok(()) } else { bail!(NOTHING_DONE) }
}

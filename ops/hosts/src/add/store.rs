//! Puts the hosts and their Secrets into the management cluster, or returns them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, Patch, PatchParams, PostParams};
use rudderpost_api::MetaExt;
use rudderpost_ops_management::{Target, Ui};
use rudderpost_ssh::api::SSHHost;
use rudderpost_ssh::transport::{AuthMethod, Certificate, Connection, Credentials};
use secrecy::ExposeSecret;
use serde_json::json;

use super::access::{set_bastion, set_login};
use super::{Candidate, NOTHING_DONE, Options, all_or_report, bastion_name, by_bastion, for_each_host, longest_chain};
use crate::dedicated_key::FORWARD_ONLY;
use crate::secrets::Secrets;
use crate::{dedicated_key, keyring};

const FIELD_MANAGER: &str = "rudderpost-host-add";

/// Gives each host a Secret. Returns the dedicated keys, which are empty unless a server is to get one.
pub async fn choose_secrets(hosts: &mut [Candidate], secrets: &mut Secrets, args: &Options) -> Result<Credentials> {
    let mut keys = Credentials::default();
    let mut servers: Vec<_> = hosts.iter().filter(|host| host.gets_key).map(Candidate::to_string).collect();
    for depth in 0..longest_chain(hosts) {
        servers.extend(by_bastion(hosts, depth, |host| host.bastion_gets_key)?.iter().map(|(it, _)| bastion_name(it)));
    }
    if !servers.is_empty() {
        let uses_agent =
            |host: &Candidate| host.credentials.agent.is_some() || host.credentials.bastion_agent.is_some();
        confirm_dedicated_key(&servers.join(", "), hosts.iter().any(uses_agent), args)?;
        keys = match secrets.read(dedicated_key::SECRET).await? {
            Some(stored) => stored,
            None => dedicated_key::generate().inspect(|keys| secrets.add(dedicated_key::SECRET, keys))?,
        };
    }
    let mut expiries = BTreeSet::new();
    for host in hosts {
        let credentials = final_credentials(host, &keys);
        let name = secrets.place(&credentials, args.secret.as_deref(), host.enrolment.after.name()).await?;
        let certificates = [&credentials.certificate, &credentials.bastion_certificate].into_iter().flatten();
        let ends = certificates.filter_map(|line| line.expose_secret().parse::<Certificate>().ok()?.expires);
        expiries.extend(ends.min().map(|end| (name.clone(), end)));
        host.enrolment.after.spec.credentials_ref.name = name;
    }
    for (name, end) in expiries {
        args.invocation.ui.warn(format_args!(
            "the certificate in Secret {name} expires at {end}, and the manager cannot log in after that. Renew the \
             certificate in the Secret before then, or authorise a dedicated key with --install-key"
        ));
    }
    Ok(keys)
}

fn confirm_dedicated_key(servers: &str, uses_agent: bool, args: &Options) -> Result<()> {
    let ui = &args.invocation.ui;
    let need = match uses_agent {
        true => format!("only your ssh-agent logs in to {servers}, and the manager cannot use an agent"),
        false => format!("a key of yours logs in to {servers}, and is not stored unless you name it"),
    };
    if args.returns_objects {
        bail!(
            "{need}. There is no key to print: authorise a key on those servers, and give it with --identity-file or \
             --bastion-identity-file"
        );
    } else if args.dry_run {
        ui.note(format_args!("A dedicated key would be authorised on {servers} (dry run)"));
    } else if !args.install_key && !uses_agent {
        ui.note(format_args!("Your own key is not stored. It logs in to {servers} to authorise a dedicated one."));
    } else if !args.install_key && !ui.frontend.can_ask() {
        bail!("{need}; {NOTHING_DONE}. Pass --install-key to authorise a dedicated key there");
    } else if !args.install_key {
        ui.note(format_args!("At present, {need}."));
        if !ui.frontend.confirm("Make a dedicated key, and add it to ~/.ssh/authorized_keys there?")? {
            bail!(NOTHING_DONE);
        }
    }
    Ok(())
}

/// What the manager is to log in with.
fn final_credentials(host: &Candidate, keys: &Credentials) -> Credentials {
    let mut it = Credentials { hop_proofs: Vec::new(), ..host.credentials.clone() };
    let has_bastion = host.enrolment.after.spec.bastion.is_some();
    if host.gets_key {
        // The bastion may have been opened with the key that is about to be replaced.
        host.credentials.bastion_proofs().into_iter().flatten().for_each(|proof| set_bastion(&mut it, proof));
        (it.private_key, it.passphrase, it.password, it.agent) = (keys.private_key.clone(), None, None, None);
        it.certificate = None;
    }
    if host.bastion_gets_key || (host.gets_key && !has_bastion) {
        (it.bastion_passphrase, it.bastion_password, it.bastion_agent) = (None, None, None);
        (it.bastion_private_key, it.bastion_certificate) = (keys.bastion_private_key.clone(), None);
    }
    it
}

pub fn objects(hosts: &[Candidate], secrets: &Secrets, namespace: Option<&str>) -> Vec<serde_json::Value> {
    let mut objects: Vec<_> = secrets.new.iter().map(|secret| json!(secret)).collect();
    for after in hosts.iter().map(|host| &host.enrolment.after) {
        let mut host = SSHHost::new(after.name(), after.spec.clone());
        (host.metadata.labels, host.spec.claim) = (after.metadata.labels.clone(), None);
        objects.push(json!(host));
    }
    if let Some(namespace) = namespace {
        objects.iter_mut().for_each(|object| object["metadata"]["namespace"] = json!(namespace));
    }
    objects
}

/// The Secrets come first, so that no key is authorised that an interruption could lose.
pub async fn write_logins(
    hosts: &mut [Candidate],
    secrets: &Secrets,
    keys: &Credentials,
    target: &Target,
    report: &impl Fn(&str, &str) -> Result<()>,
) -> Result<()> {
    let (namespace, ui, create) = (&target.namespace, &target.ui, creation());
    let namespaces = Api::<Namespace>::all(target.client.clone());
    // A user who is confined to one namespace may not read it, and need not create it.
    if let Ok(None) = namespaces.get_metadata_opt(namespace).await {
        let mut new = Namespace::default();
        new.metadata.name = Some(namespace.to_owned());
        namespaces.create(&create, &new).await.with_context(|| format!("cannot create Namespace {namespace}"))?;
        report(&format!("Namespace {namespace}"), "created")?;
    }
    for secret in &secrets.new {
        let created = target.api(namespace).create(&create, secret).await;
        created.with_context(|| format!("cannot create Secret {}", secret.name()))?;
        report(&format!("Secret {}", secret.name()), "created")?;
    }
    install(hosts, keys, ui).await
}

fn creation() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() }
}

pub async fn write_hosts(
    hosts: &[Candidate],
    target: &Target,
    report: &impl Fn(&str, &str) -> Result<()>,
) -> Result<()> {
    let (namespace, ui, create) = (&target.namespace, &target.ui, creation());
    let api = target.api::<SSHHost>(namespace);
    let update = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    for enrolment in hosts.iter().map(|host| &host.enrolment) {
        let name = enrolment.after.name();
        let written = match &enrolment.before {
            None => api.create(&create, &enrolment.after).await.map(drop),
            Some(before) if *before == enrolment.after => Ok(()),
            Some(before) => api.patch(name, &update, &Patch::Merge(enrolment.patch(before))).await.map(drop),
        };
        written.with_context(|| format!("cannot store SSHHost {name}; this command is safe to repeat"))?;
        report(&format!("SSHHost {name}"), enrolment.outcome())?;
    }
    report_unused_secrets(hosts, &api, namespace, ui).await
}

/// One of them may hold a personal key, which every backup would go on carrying.
async fn report_unused_secrets(hosts: &[Candidate], api: &Api<SSHHost>, namespace: &str, ui: &Ui) -> Result<()> {
    let secret_of = |host: &SSHHost| host.spec.credentials_ref.name.clone();
    let earlier = |Candidate { enrolment, .. }: &Candidate| {
        enrolment.before.as_ref().map(secret_of).filter(|name| *name != secret_of(&enrolment.after))
    };
    let mut abandoned: BTreeSet<String> = hosts.iter().filter_map(earlier).collect();
    if !abandoned.is_empty() {
        let all = api.list(&Default::default()).await.context("cannot list the SSHHosts")?;
        abandoned.retain(|name| all.iter().all(|host| secret_of(host) != *name));
    }
    for name in abandoned {
        ui.note(format_args!(
            "No SSHHost uses Secret {name} any more. Delete it with `kubectl delete secret {name} -n {namespace}`"
        ));
    }
    Ok(())
}

/// Authorises the dedicated keys, and proves that they log in.
async fn install(hosts: &mut [Candidate], keys: &Credentials, ui: &Ui) -> Result<()> {
    let mut bastions = Vec::new();
    for depth in 0..longest_chain(hosts) {
        let groups = by_bastion(hosts, depth, |host| host.bastion_gets_key)?;
        bastions.extend(groups.into_iter().map(|(bastion, behind)| (bastion, depth, behind[0].credentials.clone())));
    }
    for (bastion, depth, it) in bastions {
        let proof = it.hop_proofs.get(depth).cloned().or_else(|| it.bastion_proofs().ok()?.into_iter().next());
        let mut login = Credentials { hop_proofs: it.hop_proofs, ..Default::default() };
        match proof {
            // It is authorised already, and could not run the script.
            Some(AuthMethod::Key { key, .. }) if keys.bastion_private_key.iter().any(|it| keyring::same(it, &key)) => {
                continue;
            }
            proof => proof.into_iter().for_each(|proof| set_login(&mut login, proof)),
        }
        let installed =
            dedicated_key::authorize(&bastion, &login, keys.bastion_private_key.as_ref(), FORWARD_ONLY).await;
        let advice = "a bastion without a shell needs a key that is authorised already, in --bastion-identity-file";
        all_or_report([(bastion_name(&bastion), installed.map_err(|error| anyhow!("{error:#}; {advice}")))])?;
        ui.note(format_args!("The dedicated key is authorised on {}, for forwarding only", bastion_name(&bastion)));
    }
    for_each_host(hosts, async |host| {
        let target = host.target()?;
        if host.gets_key {
            dedicated_key::authorize(&target, &host.credentials, keys.private_key.as_ref(), "").await?;
            ui.note(format_args!("The dedicated key is authorised on {host}"));
        }
        if host.gets_key || host.bastion_gets_key {
            let login = Connection::open(&target, &final_credentials(host, keys)).await;
            login.context(
                "the dedicated key is in ~/.ssh/authorized_keys, but does not log in. Check AuthorizedKeysFile in sshd_config",
            )?;
        }
        Ok(())
    })
    .await
    .map(drop)
}

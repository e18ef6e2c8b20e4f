//! Accepts the new key of a host or of its bastion.

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, Patch, PatchParams};
use rudderpost_api::MetaExt;
use rudderpost_ops_management::{Target, Ui, text};
use rudderpost_ssh::api::{Bastion, ClaimPhase, SSHHost};
use rudderpost_ssh::transport;
use rudderpost_ssh::transport::{Credentials, HostKey, fetch_host_key};
use serde_json::json;

use super::enrolment::shares_hop;
use super::known_hosts::KnownHosts;
use super::trust;

const FIELD_MANAGER: &str = "rudderpost-host-trust";

/// A key that has been pinned on an SSHHost.
pub struct Pinned<'a> {
    pub host: &'a str,
    pub fingerprint: String,
    pub is_for_bastion: bool,
}

/// Tells `report` of each new pin, and returns whether there was any. Only keys with one of the `fingerprints` are
/// accepted, if any are given.
pub async fn trust(
    target: &Target,
    name: &str,
    fingerprints: &[String],
    report: impl Fn(Pinned) -> Result<()>,
) -> Result<bool> {
    let (namespace, ui) = (&target.namespace, &target.ui);
    let api = target.api::<SSHHost>(namespace);
    let mut host: SSHHost = target.get(namespace, name).await?;
    let credentials = async {
        let secret: Secret = target.get(namespace, &host.spec.credentials_ref.name).await?;
        anyhow::Ok(Credentials::from_secret(&secret)?)
    };
    let mut server = transport::Target::of(&host)?;

    let credentials = credentials.await;
    let login_for = |server: &transport::Target| match (&credentials, &server.bastion) {
        (Err(error), Some(_)) => bail!("cannot log in to the bastion: {}", text::explain(error)),
        (credentials, _) => Ok(credentials.as_ref().cloned().unwrap_or_default()),
    };
    // Each server is reached only through bastions whose keys are settled, because they get a login.
    let (chain, mut changed) = (host.spec.bastion.as_ref().map(Bastion::hops).unwrap_or_default(), false);
    for depth in 0..chain.len() {
        let bastion = server.hops()[depth].clone();
        let presented = new_key(&bastion, &login_for(&bastion)?).await.context("cannot ask the bastion for its key")?;
        let Some(key) = presented else { continue };
        let mut behind = target.list::<SSHHost>(namespace, None).await?;
        let lacks_key =
            |it: &Bastion| shares_hop(it, &chain, depth) && !it.hops()[depth].host_keys.contains(&key.to_string());
        behind.retain(|other| other.spec.bastion.as_ref().is_some_and(lacks_key));
        let names: Vec<_> = behind.iter().map(MetaExt::name).collect();
        let consequence = format!("The new key is pinned on every SSHHost behind it: {}.", names.join(", "));
        let what = format!("The bastion {}", bastion.endpoint());
        accept(&what, &bastion, &login_for(&bastion)?, &key, &consequence, fingerprints, ui).await?;
        for other in &behind {
            let is_last = other.spec.bastion.as_ref().is_some_and(|it| it.via.len() == depth);
            let path = if is_last { "/spec/bastion".into() } else { format!("/spec/bastion/via/{depth}") };
            pin(&api, other, &path, &key).await?;
            report(Pinned { host: other.name(), fingerprint: key.fingerprint(), is_for_bastion: true })?;
        }
        host.spec.bastion.iter_mut().for_each(|it| *it.host_keys_mut(depth) = vec![key.to_string()]);
        (server, changed) = (transport::Target::of(&host)?, true);
    }

    let via = login_for(&server)?;
    if let Some(key) = new_key(&server, &via).await? {
        let what = format!("SSHHost {name} ({})", server.endpoint());
        accept(&what, &server, &via, &key, &consequence(&host), fingerprints, ui).await?;
        pin(&api, &host, "/spec", &key).await?;
        report(Pinned { host: name, fingerprint: key.fingerprint(), is_for_bastion: false })?;
        (server.host_keys, changed) = (vec![key], true);
        // A reinstallation often loses authorized_keys as well.
        let login = async { anyhow::Ok(transport::Connection::open(&server, &credentials?).await?) };
        if let Err(error) = login.await {
            ui.note(format_args!("The manager cannot log in yet: {}", text::explain(&error)));
        }
    }
    Ok(changed)
}

async fn new_key(server: &transport::Target, via: &Credentials) -> Result<Option<HostKey>> {
    Ok(Some(fetch_host_key(server, via).await?).filter(|key| !server.host_keys.contains(key)))
}

/// What happens once the key is accepted.
fn consequence(host: &SSHHost) -> String {
    let Some(claim) = &host.spec.claim else {
        return "No machine holds it. With the new key it is checked again, and can be claimed once that passes."
            .to_owned();
    };
    let (machine, cluster) = (&claim.machine, &claim.cluster);
    match claim.phase {
        ClaimPhase::Held => format!(
            "SSHMachine {machine} of Cluster {cluster} holds it, and whoever has this key may be sent that cluster's \
             bootstrap data. If only the key has changed, the machine carries on. If the host was reinstalled, its Node \
             does not come back: delete that Machine, and the host returns to the pool."
        ),
        ClaimPhase::Releasing => format!(
            "It has yet to be cleaned after SSHMachine {machine} of Cluster {cluster}, and the cleaning now goes ahead. \
             Nothing is removed from a host that was reinstalled."
        ),
    }
}

async fn accept(
    what: &str,
    server: &transport::Target,
    via: &Credentials,
    key: &HostKey,
    consequence: &str,
    fingerprints: &[String],
    ui: &Ui,
) -> Result<()> {
    let old: String = server.host_keys.iter().map(|old| format!("\n  pinned     {}", trust::describe(old))).collect();
    ui.note(format_args!("{what} has a new key:{old}\n  presented  {}", trust::describe(key)));
    let known = KnownHosts::read_usual()?.lookup(&server.address, server.port, key);
    if known.revoked.contains(key) {
        bail!("that key is revoked in known_hosts, and was not accepted");
    }
    if !fingerprints.is_empty() && !fingerprints.contains(&key.fingerprint()) {
        bail!("no --fingerprint names that key, so it was not accepted");
    }
    ui.note(consequence);
    if trust::certified_key(server, via, &server.address, &known, ui).await?.as_ref() == Some(key) {
        ui.note("A @cert-authority in known_hosts vouches for the new key.");
    }
    if fingerprints.is_empty() && !ui.assumes_yes {
        ui.note(
            "At the server's console, `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` prints the fingerprint to compare, or to pass as --fingerprint.",
        );
        if !trust::ask(ui, "Trust the new key?")? {
            bail!("the key was not accepted");
        }
    }
    Ok(())
}

/// Replaces the pins under `path`, unless the object has come to mean another server since it was read.
async fn pin(api: &Api<SSHHost>, host: &SSHHost, path: &str, key: &HostKey) -> Result<()> {
    let address = format!("{path}/address");
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": host.metadata.uid},
        {"op": "test", "path": address, "value": json!(host).pointer(&address)},
        {"op": "add", "path": format!("{path}/hostKeys"), "value": [key.to_string()]},
    ]);
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    let patched = api.patch(host.name(), &params, &Patch::<()>::Json(serde_json::from_value(operations)?)).await;
    patched.map(drop).with_context(|| format!("cannot change SSHHost {}; this command is safe to repeat", host.name()))
}

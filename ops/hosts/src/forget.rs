//! Drops a host that is gone for good, without cleaning it.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, Patch, PatchParams, Preconditions};
use rudderpost_api::condition::READY;
use rudderpost_api::core::Machine;
use rudderpost_api::{Conditioned, MetaExt, annotations};
use rudderpost_ops_management::{Invocation, Target};
use rudderpost_ssh::api::{ClaimPhase, HostClaim, SSHHost, SSHMachine, reasons};
use rudderpost_ssh::stored;
use rudderpost_ssh::transport::Error;
use serde_json::{Value, json};

/// The manager needs two passes, but one that waits on the silent host may come first.
const DELETION_TIMEOUT: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Returns the name of the host's Secret, which stays. With `force`, the host may still answer.
pub async fn forget(invocation: &Invocation, name: &str, force: bool) -> Result<String> {
    // Only a running manager lets the host's machine and credentials go.
    let target = rudderpost_ops_local::resume_and_connect(invocation).await?;
    let namespace = &target.namespace;
    let shown: SSHHost = target.get(namespace, name).await?;
    match &shown.spec.claim {
        Some(claim) => {
            refuse_if_held(&target, &shown, claim).await?;
            let reachability = require_unreachable(&target, &shown, force).await?;
            target.ui.note_lines(format!("{reachability}\n{}", leftovers(name, claim)));
        }
        None => target.ui.note(format_args!("SSHHost {name} is not claimed, so there is nothing to clean.")),
    }
    target.ui.require_consent("Forget it?", "nothing was changed")?;

    let host: SSHHost = target.get(namespace, name).await?;
    if (host.uid(), &host.spec.claim) != (shown.uid(), &shown.spec.claim) {
        bail!("nothing was changed, because the claim on SSHHost {name} has changed meanwhile; run this command again");
    }
    let hosts = target.api(namespace);
    remove(&hosts, &host)
        .await
        .with_context(|| format!("cannot remove SSHHost {name}; this command is safe to repeat"))?;
    let gone = async {
        while hosts.get_metadata_opt(name).await?.is_some_and(|found| found.uid() == host.uid()) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        kube::Result::<()>::Ok(())
    };
    match tokio::time::timeout(DELETION_TIMEOUT, gone).await {
        Ok(result) => result.map_err(|error| target.explain(error))?,
        Err(_) => {
            bail!(
                "SSHHost {name} has lost its claim, but is deleted only once a manager has released its Secret. Start a manager"
            )
        }
    }
    Ok(host.spec.credentials_ref.name)
}

/// A Machine has a Node to drain and perhaps an etcd member to remove, which only its own deletion does.
async fn refuse_if_held(target: &Target, host: &SSHHost, claim: &HostClaim) -> Result<()> {
    if claim.phase == ClaimPhase::Releasing {
        return Ok(());
    }
    let (namespace, flags) = (&target.namespace, &target.flags);
    let holder = target.api::<SSHMachine>(namespace).get_opt(&claim.machine).await?;
    let Some(holder) = holder.filter(|holder| holder.spec.claim.as_ref().is_some_and(|own| own.id == claim.id)) else {
        return Ok(());
    };
    let machine = match holder.owner_name::<Machine>() {
        Some(name) => target.api::<Machine>(namespace).get_opt(name).await?,
        None => None,
    };
    let (kind, name, is_going) = match &machine {
        Some(machine) => ("Machine", machine.name(), machine.is_deleting()),
        None => ("SSHMachine", holder.name(), holder.is_deleting()),
    };
    let next = match is_going {
        true => format!(
            "It is being deleted; `rudderpost describe cluster {} -n {namespace}{}` shows what that waits for",
            claim.cluster, flags.rudderpost
        ),
        false => format!(
            "Delete that first: `kubectl{} -n {namespace} delete --wait=false {} {name}`",
            flags.kubectl,
            kind.to_lowercase()
        ),
    };
    bail!("nothing was changed, because {kind} {name} still holds SSHHost {}. {next}", host.name())
}

/// Describes whether the host answers. Fails if it does, because then it can still be cleaned.
async fn require_unreachable(target: &Target, host: &SSHHost, force: bool) -> Result<String> {
    let (name, ready) = (host.name(), host.condition(READY));
    // The manager may have a route that this machine lacks.
    let out_of_reach = [
        reasons::HOST_UNREACHABLE,
        reasons::HOST_KEY_MISMATCH,
        reasons::INVALID_HOST_KEY,
        reasons::INVALID_CREDENTIALS,
    ];
    let manager_agrees = ready.is_none_or(|ready| out_of_reach.contains(&ready.reason.as_str()));
    let alive = match why_unreachable(target, host).await? {
        Some(cause) if manager_agrees => {
            return Ok(format!("SSHHost {name} cannot be cleaned: {cause}."));
        }
        Some(_) => "answered the manager at its last check",
        None => "still answers",
    };
    if force {
        return Ok(format!("SSHHost {name} {alive}."));
    }
    let problem = ready.filter(|ready| ready.is_false()).map(|ready| format!("\n  {}", ready.message));
    bail!(
        "nothing was changed, because SSHHost {name} {alive} and so may yet be cleaned. Wait until it shows as \
         unreachable, or pass --force to forget it as it is{}",
        problem.unwrap_or_default()
    )
}

/// `None` if the server answers. A failed read from the management cluster says nothing about it, and is an error.
async fn why_unreachable(target: &Target, host: &SSHHost) -> Result<Option<String>> {
    let secret = &host.spec.credentials_ref.name;
    if target
        .api::<Secret>(&target.namespace)
        .get_metadata_opt(secret)
        .await
        .map_err(|error| target.explain(error))?
        .is_none()
    {
        return Ok(Some(format!("Secret {secret} does not exist")));
    }
    match stored::connect(&target.client, host).await.map_err(anyhow::Error::downcast) {
        // These two come only after the server has proven its key.
        Ok(_) | Err(Ok(Error::AuthenticationFailed { .. } | Error::SudoFailed { .. })) => Ok(None),
        Err(Ok(error)) => Ok(Some(error.to_string())),
        Err(Err(error)) => Err(error),
    }
}

fn leftovers(name: &str, claim: &HostClaim) -> String {
    format!(
        "This deletes SSHHost {name} without cleaning it. The server keeps all that it had of Cluster {}:\n  \
         a kubelet with valid credentials, which registers its Node again if the server comes back\n  \
         if it was a control plane: the cluster's CA keys, its etcd data and any virtual IP\n  \
         the marker /var/lib/rudderpost/claim, which keeps it from being claimed if it is added again\n\
         Keep it off the network until its disks are wiped.",
        claim.cluster
    )
}

/// The deletion comes first, so that the host is never on offer again.
async fn remove(hosts: &Api<SSHHost>, host: &SSHHost) -> kube::Result<()> {
    let patch = async |paused: Value, claim: Value| {
        let metadata = json!({"uid": host.uid(), "annotations": {annotations::PAUSED: paused}});
        let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"claim": claim}}));
        hosts.patch(host.name(), &PatchParams::default(), &patch).await
    };
    let steps = async {
        // A host without a claim could get one at any moment.
        let resource_version = host.resource_version().filter(|_| host.spec.claim.is_none());
        let params = DeleteParams::default().preconditions(Preconditions { uid: host.uid(), resource_version });
        hosts.delete(host.name(), &params).await?;
        // A held claim cannot be removed. The pause keeps its release from wiping a host that answers.
        if host.spec.claim.as_ref().is_some_and(|claim| claim.phase == ClaimPhase::Held) {
            patch(json!(""), json!({"phase": ClaimPhase::Releasing})).await?;
        }
        patch(Value::Null, Value::Null).await
    };
    match steps.await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        result => result.map(drop),
    }
}

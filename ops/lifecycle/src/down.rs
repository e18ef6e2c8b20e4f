//! Deletes clusters, and follows them until their hosts are clean.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, DeleteParams, ListParams, Preconditions};
use kube::{Client, ResourceExt};
use rudderpost_api::annotations::PROTECTED;
use rudderpost_api::core::Cluster;
use rudderpost_api::core::protection::is_protected;
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{MetaExt, labels};
use rudderpost_ops_inspect::progress;
use rudderpost_ops_inspect::progress::{Row, Show, State, assess, failures};
use rudderpost_ops_inspect::tree::{Branch, Reader, Role};
use rudderpost_ops_management::{Flags, Invocation, Target, text};
use rudderpost_ops_manifest::{Locations, Manifest};
use rudderpost_ops_providers::host_pools;
use rudderpost_provider::hosts::{Cleaning, Host};

pub struct Request {
    /// With neither names nor files, the only Cluster in the namespace is deleted.
    pub names: Vec<String>,
    pub files: Locations,
    /// How long to follow; 0 is for ever.
    pub timeout: Duration,
}

pub struct Deleted {
    pub name: String,
    pub clean_hosts: Vec<String>,
    /// A sentence on each host that still holds data of the cluster.
    pub leftovers: Vec<String>,
}

/// Also returns the management cluster.
pub async fn down(invocation: &Invocation, args: &Request, show: Show) -> Result<(Target, Vec<Deleted>)> {
    let manifest = if args.files.are_given() { Some(crate::up::read(invocation, &args.files).await?) } else { None };
    manifest.iter().try_for_each(Manifest::check_cluster_names)?;
    // Only a running manager cleans hosts.
    let target = rudderpost_ops_local::resume_and_connect(invocation).await?;
    let (flags, mut removals) = (target.flags.clone(), Vec::new());
    for (namespace, name) in choose(args, manifest.as_ref(), &target).await? {
        let removal =
            Removal::survey(&target.client, &namespace, &name).await.map_err(|error| target.explain(error))?;
        match removal.tree.is_some() || !removal.hosts.is_empty() {
            true => removals.push(removal),
            false if manifest.is_some() => target.ui.note(format_args!("Cluster {name} is gone already.")),
            false => return Err(target.not_found::<Cluster>(&namespace, &name).await),
        }
    }
    if removals.is_empty() {
        return Ok((target, Vec::new()));
    }
    let trees: Vec<_> = removals.iter().filter_map(|removal| removal.tree.as_ref()).collect();
    let protected: String = trees.iter().flat_map(|tree| tree.all()).filter_map(|it| protection(it, &flags)).collect();
    if !protected.is_empty() {
        bail!("nothing was deleted, because of a protection. If you mean it, remove that first:{protected}");
    }
    if let Some((branch, advice)) = trees
        .iter()
        .flat_map(|tree| tree.all())
        .filter(|it| it.role != Role::MachineHealthCheck)
        .find_map(|it| Some((it, it.pause(&flags)?)))
    {
        bail!("nothing was deleted, because a pause stops deletion too: {} {advice}", branch.reference);
    }
    if trees.iter().any(|tree| !tree.is_deleting()) {
        removals.iter().for_each(|removal| target.ui.note_lines(removal.summary()));
        target.ui.require_consent("Delete?", "nothing was deleted")?;
    }
    for removal in &removals {
        removal.delete().await?;
    }
    let followed = progress::follow(&target, args.timeout, show, async || {
        let mut rows = Vec::new();
        for removal in &mut removals {
            rows.extend(removal.rows(&flags).await?);
        }
        Ok(rows)
    });

    let followed = followed.await;
    let clusters = removals.iter().map(|it| (it.reader.namespace.clone(), it.reader.name.clone())).collect();
    if let Err(error) = failures::add_to(followed, &target, &clusters).await {
        let advice = if target.is_local() {
            "\nLeave the local management cluster running: it is what cleans the hosts."
        } else {
            ""
        };
        let gone = removals.iter().filter(|removal| removal.tree.is_none() && removal.hosts_left);
        let gone: String = gone
            .map(|removal| format!("\nCluster {} is deleted, but not all of its hosts are clean.", removal.reader.name))
            .collect();
        bail!("{}{gone}{advice}", text::explain(&error));
    }
    let deleted = |Removal { reader, hosts, retained, .. }| Deleted {
        name: reader.name,
        clean_hosts: hosts.into_iter().filter(|host| !retained.contains_key(host)).collect(),
        leftovers: retained.into_values().collect(),
    };
    Ok((target, removals.into_iter().map(deleted).collect()))
}

/// How to lift it. A MachineSet only inherits the annotation.
fn protection(branch: &Branch, flags: &Flags) -> Option<String> {
    let counts = matches!(branch.role, Role::Cluster | Role::ControlPlane | Role::MachineDeployment);
    let object = branch.dynamic().filter(|it| counts && is_protected(*it))?;
    let (kind, name, namespace) = (branch.reference.kind.to_lowercase(), object.name(), object.namespace()?);
    let command = format!("kubectl{} -n {namespace} annotate {kind} {name} {PROTECTED}-", flags.kubectl);
    Some(format!("\n  {} is protected: `{command}`", branch.reference))
}

async fn choose(args: &Request, manifest: Option<&Manifest>, target: &Target) -> Result<BTreeSet<(String, String)>> {
    if let Some(manifest) = manifest {
        return Ok(manifest.clusters(target.client.default_namespace()));
    }
    let namespace = target.namespace.as_str();
    let mut names: BTreeSet<_> = args.names.iter().cloned().collect();
    if names.is_empty() {
        let clusters = Api::<Cluster>::namespaced(target.client.clone(), namespace);
        let listed = clusters.list_metadata(&ListParams::default()).await.map_err(|error| target.explain(error))?;
        names.extend(listed.iter().map(ResourceExt::name_any));
        if names.len() > 1 {
            bail!(
                "namespace {namespace} has several Clusters; name those to delete: {}",
                Vec::from_iter(names).join(", ")
            );
        }
    }
    if names.is_empty() {
        // An earlier run may have left hosts to be cleaned.
        names.extend(hosts(&target.client, namespace).await?.into_iter().filter_map(|host| host.claimed_by));
    }
    Ok(names.into_iter().map(|name| (namespace.to_owned(), name)).collect())
}

async fn hosts(client: &Client, namespace: &str) -> kube::Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for pool in host_pools() {
        match pool.list(client, namespace).await {
            // The provider is not installed.
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            listed => hosts.extend(listed?),
        }
    }
    Ok(hosts)
}

/// One Cluster on its way out, and everything of it that has been seen so far.
struct Removal {
    client: Client,
    reader: Reader,
    tree: Option<Branch>,
    hosts: BTreeSet<String>,
    /// Some host still has a claim of this Cluster's.
    hosts_left: bool,
    /// What stays on those that have been cleaned.
    retained: BTreeMap<String, String>,
    machines: BTreeSet<String>,
    templates: Vec<ObjectRef>,
    uids: BTreeSet<String>,
}

impl Removal {
    async fn survey(client: &Client, namespace: &str, name: &str) -> kube::Result<Self> {
        let mut removal = Self {
            client: client.clone(),
            reader: Reader::new(client, namespace, name),
            tree: None,
            hosts: BTreeSet::new(),
            hosts_left: false,
            retained: BTreeMap::new(),
            machines: BTreeSet::new(),
            templates: Vec::new(),
            uids: BTreeSet::new(),
        };
        removal.observe().await?;
        Ok(removal)
    }

    async fn observe(&mut self) -> kube::Result<Vec<Host>> {
        self.tree = self.reader.read().await?;
        for branch in self.tree.iter().flat_map(Branch::all) {
            self.uids.extend(branch.dynamic().and_then(ResourceExt::uid));
            self.machines.extend((branch.role == Role::Machine).then(|| branch.reference.to_string()));
            for pointer in [
                "/spec/template/spec/infrastructureRef",
                "/spec/template/spec/bootstrap/configRef",
                "/spec/machineTemplate/spec/infrastructureRef",
            ] {
                let template = branch.field(pointer).filter(|template| !self.templates.contains(template));
                self.templates.extend(template);
            }
        }
        let mut hosts = hosts(&self.client, &self.reader.namespace).await?;
        self.hosts.extend(
            hosts.iter().filter(|host| self.holds(host)).map(|host| host.name().to_owned()).collect::<Vec<_>>(),
        );
        // One that is going without its claim may have been forgotten, and so must not be called clean.
        hosts.retain(|host| self.hosts.contains(host.name()) && (self.holds(host) || !host.object.is_deleting()));
        self.hosts = hosts.iter().map(|host| host.name().to_owned()).collect();
        self.hosts_left = hosts.iter().any(|host| self.holds(host));
        let leftovers = |host: &Host| Some((host.name().to_owned(), host.leftovers.clone()?));
        self.retained = hosts.iter().filter_map(leftovers).collect();
        Ok(hosts)
    }

    fn holds(&self, host: &Host) -> bool {
        host.claimed_by.as_ref() == Some(&self.reader.name)
    }

    fn host_row(&self, host: &Host) -> Row {
        let (state, text) = match (self.holds(host), &host.cleaning) {
            (true, Cleaning::Quarantined(why)) if self.tree.is_none() => (State::Stalled, why.as_str()),
            (true, Cleaning::Quarantined(why) | Cleaning::Running(why)) => (State::Waiting, why.as_str()),
            (true, _) => (State::Waiting, "is still claimed"),
            (false, Cleaning::Ending) => (State::Waiting, "is being released"),
            (false, _) if host.leftovers.is_some() => (State::Done, "still holds data or credentials"),
            (false, _) => (State::Done, "is clean"),
        };
        Row::new(host, state, text.strip_prefix(&format!("{host}: ")).unwrap_or(text))
    }

    fn summary(&self) -> String {
        let mut text = format!(
            "This deletes Cluster {} in namespace {}, with all that runs in it:",
            self.reader.name, self.reader.namespace
        );
        for machine in self.tree.iter().flat_map(Branch::machines) {
            let node = machine.field::<String>("/status/nodeRef/name").map(|node| format!(" (Node {node})"));
            text += &format!("\n  {}{}", machine.reference, node.unwrap_or_default());
        }
        if !self.hosts.is_empty() {
            let hosts = self.hosts.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            text += &format!("\nKubernetes and its etcd data are wiped from these hosts: {hosts}");
        }
        text
    }

    async fn delete(&self) -> Result<()> {
        let Some(cluster) = self.tree.as_ref().and_then(Branch::dynamic) else { return Ok(()) };
        // Only the Cluster that was shown, not one that has taken its name since.
        let params =
            DeleteParams::background().preconditions(Preconditions { uid: cluster.uid(), resource_version: None });
        match Api::<Cluster>::namespaced(self.client.clone(), &self.reader.namespace)
            .delete(&self.reader.name, &params)
            .await
        {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => deleted.map(drop).with_context(|| format!("cannot delete Cluster {}", self.reader.name)),
        }
    }

    async fn rows(&mut self, flags: &Flags) -> kube::Result<Vec<Row>> {
        let hosts = self.observe().await?;
        let mut rows = match &self.tree {
            Some(tree) => assess::going_down(tree, flags),
            None => {
                let name = format!("Cluster {}", self.reader.name);
                vec![match self.leftover().await? {
                    Some(leftover) => {
                        Row::new(name, State::Waiting, format!("waiting for Kubernetes to collect {leftover}"))
                    }
                    None => Row::new(name, State::Done, "is deleted"),
                }]
            }
        };
        let present: BTreeMap<_, _> = rows.split_off(1).into_iter().map(|row| (row.name.clone(), row)).collect();
        let gone = self.machines.iter().map(|name| (name.clone(), Row::new(name, State::Done, "is deleted")));
        rows.extend(gone.chain(present).collect::<BTreeMap<_, _>>().into_values());
        rows.extend(hosts.iter().map(|host| self.host_row(host)));
        Ok(rows)
    }

    /// Something that garbage collection has yet to delete. A new cluster of the same name would take it for its own,
    /// and then lose it.
    async fn leftover(&mut self) -> kube::Result<Option<String>> {
        let uids = &self.uids;
        let doomed = |owners: &[k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference]| {
            owners.iter().any(|owner| uids.contains(&owner.uid))
        };
        for template in &self.templates {
            if self.reader.get(template).await?.is_ok_and(|found| doomed(found.object.owners())) {
                return Ok(Some(template.to_string()));
            }
        }
        let labelled = ListParams::default().labels(&format!("{}={}", labels::CLUSTER_NAME, self.reader.name));
        let api = Api::<Secret>::namespaced(self.client.clone(), &self.reader.namespace);
        let secrets = match api.list_metadata(&labelled).await {
            // The operator's role may delete a Cluster, but not see its Secrets.
            Err(kube::Error::Api(status)) if status.is_forbidden() => return Ok(None),
            listed => listed?,
        };
        Ok(secrets.iter().find(|secret| doomed(secret.owners())).map(|secret| format!("Secret {}", secret.name())))
    }
}

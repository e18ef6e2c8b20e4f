//! The steps of an adoption.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::controlplane::PINNED_ADDRESSES;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment};
use rudderpost_api::secrets::Purpose;
use rudderpost_kubeadm::certificates::ClusterSecrets;
use rudderpost_ops_hosts::add::{self, HostProblems, Logins, concurrently};
use rudderpost_ops_hosts::enrolment;
use rudderpost_ops_management::names::Address;
use rudderpost_ops_management::{Target, files, text};
use rudderpost_ops_transfer::adoption::Adoption;
use rudderpost_ops_transfer::binding::LiveNode;
use rudderpost_ops_transfer::object::{Key, Movable};
use serde_json::json;

use crate::carried_files::mentions_a_secret;
use crate::host::{ExaminedHost, NodeHost, examine_all};
use crate::objects::{Binding, Objects, dynamic};
use crate::report::{Report, Topic};
use crate::running::RunningCluster;
use crate::{add_ons, control_plane, manifest, membership, notes, patches, workers};

/// kubeadm makes a host's keys before its Node exists, and images may be pulled for long in between.
const BEFORE_THE_NODE: SignedDuration = SignedDuration::from_hours(24);
const OBSTRUCTED: &str = "nothing was changed. Remove the obstacles, and run this again";

pub struct Request {
    pub name: String,
    pub hosts: Vec<enrolment::Request>,
    pub login: add::Options,
    /// Where the manifest is saved. Without it that is `NAME.yaml`, and a dry run saves none.
    pub manifest_file: Option<PathBuf>,
    pub endpoint: Option<Address>,
    pub proxy_url: Option<String>,
    /// The manager that holds the cluster is gone.
    pub takes_over: bool,
}

#[derive(Debug)]
pub enum Outcome {
    WouldAdopt {
        manifest_file: Option<PathBuf>,
    },
    /// Without a `manifest_file`, every host had its Machine already. `flags` are those that a command needs to reach
    /// the Cluster.
    Adopted {
        machines: usize,
        manifest_file: Option<PathBuf>,
        is_paused: bool,
        flags: String,
    },
}

/// What the management cluster has already.
#[derive(Default)]
struct Present {
    objects: Vec<DynamicObject>,
    is_resumed: bool,
}

/// What is to be written.
struct Proposal<'a> {
    manifest: Vec<serde_json::Value>,
    objects: Objects<'a>,
}

/// `show` gets the report before anything is written.
pub async fn adopt(mut request: Request, show: impl Fn(&Report) -> Result<()>) -> Result<Outcome> {
    let (name, hosts) = (request.name.clone(), std::mem::take(&mut request.hosts));
    let guard = async |target: &Target, _| Adoption::open(target, &name).await.map(drop);
    let mut report = Report { cluster: name.clone(), ..Default::default() };
    let mut logins = match add::log_in(hosts, &request.login, guard).await {
        Ok(logins) => logins,
        Err(error) => {
            let advice = "Repair the login, or leave the host out. A worker that is left out keeps running, unmanaged";
            for (host, cause) in error.downcast::<HostProblems>()?.0 {
                report.add_for(&host, Topic::Obstacle, format!("{cause}. {advice}"));
            }
            show(&report)?;
            bail!(OBSTRUCTED);
        }
    };
    let target = logins.target.take();
    let mut adoption = None;
    if let Some(target) = &target {
        let opened = adoption.insert(Adoption::open(target, &name).await?);
        if !request.login.dry_run {
            opened.finish_earlier_run().await?;
        }
    }
    let present = match &adoption {
        Some(it) => Present { objects: it.settled_objects().await?, is_resumed: it.is_resumed },
        None => Present::default(),
    };

    let hosts = membership::of_one_cluster(examine_all(&logins).await?, &mut report);
    let found = read_cluster(&logins, hosts, &request, &present, &mut report).await;
    let mut proposal = None;
    if let Some((running, members)) = found.as_ref().filter(|_| report.obstacles() == 0) {
        let proposed = propose(&logins, running, members, &present, &mut report).await;
        proposal = proposed.map_err(|error| report.add(Topic::Obstacle, text::explain(&error))).ok();
    }
    if let Some((adoption, proposal)) = adoption.as_ref().zip(proposal.as_ref()) {
        let objects = Vec::from_iter(proposal.objects.all.0.values().cloned());
        adoption.obstacles(&objects).await?.into_iter().for_each(|it| report.add(Topic::Obstacle, it));
    }
    show(&report)?;
    let (Some(proposal), Some((running, _)), 0) = (proposal, &found, report.obstacles()) else {
        bail!(OBSTRUCTED);
    };
    let existing = present.objects.iter().find(|it| it.key() == Key::to::<Cluster>(&name));
    let is_paused = existing.is_none_or(|cluster| cluster.data["spec"]["paused"] == true);
    if let Some(target) = target.as_ref().filter(|_| proposal.objects.bindings.is_empty()) {
        return Ok(Outcome::Adopted { machines: 0, manifest_file: None, is_paused, flags: flags_for(target) });
    }
    // Further workers get a file of their own, named after their first MachineDeployment.
    let stem = proposal.manifest[0]["metadata"]["name"].as_str().unwrap_or_default();
    let manifest_file = request.manifest_file.clone().unwrap_or_else(|| format!("{stem}.yaml").into());
    let (text, ui) = (manifest::to_yaml(&proposal.manifest)?, &request.login.invocation.ui);
    if request.login.dry_run && request.manifest_file.is_none() {
        return Ok(Outcome::WouldAdopt { manifest_file: None });
    }
    ensure!(
        files::read_if_any(&manifest_file)?.is_none_or(|old| old.is_empty() || old == text.as_bytes()),
        "nothing was changed: {} exists with other content. Name another file for the manifest with --to",
        manifest_file.display()
    );
    if request.login.dry_run {
        return files::save(&manifest_file, &text).map(|()| Outcome::WouldAdopt { manifest_file: Some(manifest_file) });
    }
    let machines = proposal.objects.bindings.len();
    ui.require_consent(
        &format!("Adopt {} into Cluster {name}?", text::count(machines, "Node")),
        "nothing was changed",
    )?;
    files::save(&manifest_file, &text)?;

    let started;
    let target = match &target {
        Some(target) => target,
        None => {
            started = rudderpost_ops_local::start_and_connect(&request.login.invocation, []).await?;
            &started
        }
    };
    write(&mut logins, target, running, proposal, &request).await.context(
        "the adoption has not finished, and nothing on the hosts has been restarted. Run this command again",
    )?;
    Ok(Outcome::Adopted { machines, manifest_file: Some(manifest_file), is_paused, flags: flags_for(target) })
}

fn flags_for(Target { namespace, flags, .. }: &Target) -> String {
    if namespace == "default" { flags.rudderpost.clone() } else { format!(" -n {namespace}{}", flags.rudderpost) }
}

/// `None` after an obstacle that leaves nothing more to be read.
async fn read_cluster(
    logins: &Logins,
    hosts: Vec<ExaminedHost>,
    request: &Request,
    present: &Present,
    report: &mut Report,
) -> Option<(RunningCluster, Vec<NodeHost>)> {
    let control_planes: Vec<_> = hosts.iter().filter(|host| host.is_control_plane()).collect();
    control_planes.first()?;
    let running = RunningCluster::read(logins, &control_planes, request).await;
    let running = running.map_err(|error| report.add(Topic::Obstacle, text::explain(&error))).ok()?;
    (report.version, report.endpoint) = (Some(running.version.to_string()), running.cluster.endpoint());
    let mut members = membership::with_nodes(hosts, &running.nodes, report);
    if let Err(error) = membership::place_etcd_members(&mut members, &running, report).await {
        report.add(Topic::Obstacle, text::explain(&error));
    }
    report.hosts = members.iter().map(notes::summary).collect();
    members.retain(|member| membership::is_etcd_guarded(member, &running, report));
    for member in &members {
        membership::check_holder(member, &request.name, request.takes_over, present.is_resumed, report);
        membership::check_versions(member, &running.version, report);
    }
    if request.takes_over && members.iter().any(|member| member.host.found.marker.is_some()) {
        let advice = "Its line in authorized_keys ends in `rudderpost`; delete that if the key may have leaked";
        report.add(
            Topic::LeftAlone,
            format!("If the lost manager had a dedicated SSH key, the hosts still accept it. {advice}"),
        );
    }
    Some((running, members))
}

async fn propose<'a>(
    logins: &Logins,
    running: &'a RunningCluster,
    members: &'a [NodeHost],
    present: &Present,
    report: &mut Report,
) -> Result<Proposal<'a>> {
    let name = running.cluster.name();
    let is_extension = is_adopted(running, &present.objects)?;
    let bound: BTreeSet<&str> =
        present.objects.iter().filter(|it| it.is::<Machine>()).filter_map(|it| it.text("/spec/providerID")).collect();
    let new: Vec<_> =
        members.iter().filter(|it| !bound.contains(LiveNode::of(&it.node).provider_id.as_str())).collect();
    let (planes, others): (Vec<&NodeHost>, Vec<_>) = new.iter().partition(|it| it.host.is_control_plane());
    ensure!(
        is_extension == planes.is_empty(),
        "Cluster {name} has a control-plane Node without a Machine. Run `rudderpost release {name}`, and adopt it anew"
    );
    let taken = present.objects.iter().filter(|it| it.is::<MachineDeployment>()).map(|it| it.name().to_owned());
    let pools = workers::pools(logins, running, &others, &taken.collect()).await?;

    let (mut documents, mut plane) = (Vec::new(), None);
    if !is_extension {
        let pinned = notes::pinned_addresses(running, &planes, &pools);
        notes::of_cluster(running, &planes, &pinned, report);
        let own = plane.insert(control_plane::read(logins, running, &planes, report).await?);
        notes::of_group("the control plane", &planes, &own.kubelet, &own.files, report);
        documents = manifest::of_cluster(running, &planes, own, &pinned);
        for control_plane in documents.iter_mut().filter(|it| it["kind"] == "KubeadmControlPlane") {
            add_ons::skip_those_of_others(running, control_plane, report)?;
        }
    } else if pools.iter().any(|pool| pool.local_proxy.is_some()) {
        let message = format!(
            "These workers use a local proxy. Make sure that the addresses which it lists are in the control plane's \
             annotation {PINNED_ADDRESSES}"
        );
        report.add(Topic::NotExpressed, message);
    }
    for pool in &pools {
        notes::of_pool(pool, report);
        documents.extend(manifest::of_pool(name, pool));
    }
    new.iter().for_each(|member| notes::of_host(member, report));
    notes::of_provider_ids(&new, report);
    if mentions_a_secret(&manifest::to_yaml(&documents)?) {
        let message = "The manifest seems to hold a password or token, from kubeadm-config, a kubelet's flags or \
                       --proxy-url. Read it before you share it";
        report.add(Topic::NotExpressed, message);
    }
    if let Some(cluster) = documents.first().filter(|_| !is_extension) {
        notes::of_addons(&present.objects, &serde_json::from_value(cluster.clone())?, report);
    }

    let mut objects = Objects::new(running, &documents.iter().map(dynamic).collect::<Result<Vec<_>>>()?)?;
    if let Some(own) = &plane {
        let files = objects.add_files(&own.files)?;
        for (index, member) in planes.into_iter().enumerate() {
            objects.bind(
                member,
                None,
                Some(&own.adopted_manifests[index]),
                patches::on_host(&own.patches, index),
                &files,
            )?;
        }
    }
    for pool in &pools {
        let (files, set) = (objects.add_files(&pool.files)?, objects.add_set(&pool.name)?);
        for (index, member) in pool.hosts.iter().enumerate() {
            objects.bind(member, Some(&set), None, patches::on_host(&pool.patches, index), &files)?;
        }
    }
    Ok(Proposal { manifest: documents, objects })
}

/// Whether the Cluster of this name exists. It fails if that is another cluster.
fn is_adopted(running: &RunningCluster, present: &[DynamicObject]) -> Result<bool> {
    let name = running.cluster.name();
    let find = |key: Key| present.iter().find(|it| it.key() == key);
    if find(Key::to::<Cluster>(name)).is_none() {
        return Ok(false);
    }
    let stored =
        find(Key::to::<Secret>(&Purpose::ClusterCa.secret_name(name))).and_then(|it| it.clone().try_parse().ok());
    let stored = ClusterSecrets::new(name, stored.map(|secret: Secret| (Purpose::ClusterCa, secret.into())));
    let is_same =
        stored.certificates(Purpose::ClusterCa).is_ok_and(|it| it.ca_cert_hashes() == running.trusted.ca_cert_hashes());
    ensure!(is_same, "The namespace has another Cluster named {name}. Choose another name");
    Ok(true)
}

async fn write(
    logins: &mut Logins,
    target: &Target,
    running: &RunningCluster,
    Proposal { manifest, objects }: Proposal<'_>,
    request: &Request,
) -> Result<()> {
    let Objects { all, bindings, .. } = objects;
    logins.replace_hosts(bindings.iter().map(|it| it.host.clone()));
    logins.store_logins(&request.login, target).await?;
    let adoption = Adoption::open(target, &request.name).await?;
    let manifest = manifest.iter().map(dynamic).collect::<Result<Vec<_>>>()?;
    let staged =
        adoption.stage(all.0.into_values().collect(), &manifest, rudderpost_ops_manifest::FIELD_MANAGER).await?;

    target.ui.note(format_args!("Marking {}", text::count(bindings.len(), "host")));
    let mark = async |Binding { member, host, patches, .. }: &Binding| {
        let claim = host.spec.claim.clone().unwrap_or_default();
        let joined_at = member.node.created().saturating_sub(BEFORE_THE_NODE).unwrap_or(Timestamp::UNIX_EPOCH);
        let marked = async {
            anyhow::Ok(logins.connect(host.name()).await?.adopt(&target.namespace, &claim, joined_at, patches).await?)
        };
        marked.await.with_context(|| format!("cannot mark host {}", host.name()))
    };
    concurrently(&bindings, mark).await.into_iter().collect::<Result<()>>()?;
    logins.store_hosts(target).await?;

    let nodes = Api::<Node>::all(running.client.clone());
    let link = async |Binding { member, provider_id, .. }: &Binding| {
        let (name, patch) = (
            member.node.name(),
            json!({"metadata": {"uid": member.node.metadata.uid}, "spec": {"providerID": provider_id}}),
        );
        let linked = nodes.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch)).await;
        linked.map(drop).with_context(|| format!("cannot set the ProviderID of Node {name}"))
    };
    let unlinked = bindings.iter().filter(|it| LiveNode::of(&it.member.node).provider_id.is_empty());
    concurrently(unlinked, link).await.into_iter().collect::<Result<()>>()?;
    adoption.start(&staged).await
}

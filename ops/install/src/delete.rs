//! Removes an installation.

use rudderpost_runtime::dynamic_api;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use kube::api::{Api, ListParams};
use kube::{Client, CustomResourceExt};
use rudderpost_api::annotations::UNLOCKED;
use rudderpost_api::core::Cluster;
use rudderpost_api::{MetaExt, labels};
use rudderpost_crds::{Crd, CrdWithObjects, OWNER};
use rudderpost_ops_management::{Target, text};
use rudderpost_ops_providers::Provider;

use crate::component::{InstalledComponent, KINDS, none_if_not_found};
use crate::{RUDDERPOST, report};

pub struct Request {
    /// Third parties' providers, by their names for clusterctl. With none, Rudderpost itself is deleted.
    pub infrastructure: Vec<String>,
    pub all: bool,
    pub include_crd: bool,
}

/// What a request would delete, and what it would leave.
pub struct Deletion {
    pub crds: Vec<Crd>,
    pub components: Vec<InstalledComponent>,
    pub keeps_crds: bool,
    /// The Clusters that keep running without a manager.
    pub unmanaged: Vec<String>,
}

impl Deletion {
    /// Changes nothing.
    pub async fn survey(Target { client, .. }: &Target, args: &Request) -> Result<Self> {
        let installed = installed_owners(client).await?;
        let owners = owners_to_delete(args, &installed)?;
        let crds = rudderpost_crds::owned_by(client, &owners).await?;
        // The policies guard the CRDs, a third party's too, so they stay as long as any of those does.
        let is_last = args.include_crd && installed.iter().all(|owner| owners.contains(&owner.as_str()));
        let components = InstalledComponent::find(client, &owners, |kind| is_last || !kind.is_policy()).await?;
        let (to_delete, kept) = if args.include_crd { (crds, Vec::new()) } else { (Vec::new(), crds) };
        refuse_while_objects_exist(client, &to_delete).await?;
        let unmanaged = match kept.iter().find(|crd| !components.is_empty() && crd.name() == Cluster::crd_name()) {
            Some(crd) => rudderpost_crds::list_objects(client, crd.clone()).await?.names(),
            None => Vec::new(),
        };
        Ok(Self { crds: to_delete, components, keeps_crds: !kept.is_empty(), unmanaged })
    }

    pub async fn apply(&self, Target { client, ui, .. }: &Target) -> Result<()> {
        ui.require_consent("Delete?", "nothing was deleted")?;
        // First, so that an object which has appeared meanwhile stops this while its controller still runs.
        for crd in &self.crds {
            rudderpost_crds::remove(client, crd, UNLOCKED).await?;
        }
        for component in &self.components {
            component.delete(client).await?;
        }
        Ok(())
    }
}

/// Every installation has CRDs, or an entry in the inventory.
async fn installed_owners(client: &Client) -> Result<BTreeSet<String>> {
    let (params, mut owners) = (ListParams::default().labels(OWNER), BTreeSet::new());
    let inventory = KINDS.into_iter().filter(|kind| kind.name == "Provider").map(|kind| kind.resource());
    for resource in inventory.chain([kube::api::ApiResource::erase::<Crd>(&())]) {
        let listed = none_if_not_found(dynamic_api(client, &resource, None).list_metadata(&params).await);
        let listed = listed.with_context(|| format!("cannot list {}", resource.plural))?;
        let providers = listed.iter().flat_map(|list| &list.items).filter(|it| it.label(labels::PROVIDER).is_some());
        owners.extend(providers.filter_map(|it| it.label(OWNER)).map(str::to_owned));
    }
    Ok(owners)
}

fn owners_to_delete<'a>(args: &'a Request, installed: &'a BTreeSet<String>) -> Result<Vec<&'a str>> {
    if let Some(name) =
        args.infrastructure.iter().find_map(|provider| Provider::with_clusterctl_name(provider)).map(|it| it.name)
    {
        bail!("the provider {name} is part of Rudderpost, and is deleted only with it; leave out --infrastructure");
    }
    if let Some(unknown) = args.infrastructure.iter().find(|provider| !installed.contains(*provider)) {
        let known = Vec::from_iter(installed.iter().map(String::as_str)).join(", ");
        bail!("`rudderpost init` has not installed {unknown} here; it has installed: {known}");
    }
    let others = installed.iter().map(String::as_str).filter(|owner| args.all && *owner != RUDDERPOST);
    Ok(match args.infrastructure.is_empty() {
        true => others.chain([RUDDERPOST]).collect(),
        false => args.infrastructure.iter().map(String::as_str).collect(),
    })
}

async fn refuse_while_objects_exist(client: &Client, crds: &[Crd]) -> Result<()> {
    let mut counted = Vec::new();
    for crd in crds {
        counted.push(rudderpost_crds::list_objects(client, crd.clone()).await.context("nothing was deleted")?);
    }
    counted.retain(|listed| !listed.objects.is_empty());
    if counted.is_empty() {
        return Ok(());
    }
    let line = |kind: &str, names: &[String]| format!("\n  {} {kind}: {}", names.len(), report::some_of(names));
    let mut text: String = counted.iter().map(|it| line(&it.crd.spec.names.kind, &it.names())).collect();
    match dependents_by_kind(client, &counted).await {
        Ok(kinds) if kinds.is_empty() => {}
        Ok(kinds) => {
            text += "\nand then what they own:";
            text.extend(kinds.iter().map(|(kind, names)| line(kind, names)));
        }
        Err(error) => text += &format!("\nand then what they own ({})", text::explain(&error)),
    }
    bail!(
        "nothing was deleted, because deleting the CRDs would also delete these objects:{text}\nFirst delete the \
         objects (`rudderpost down`, `kubectl delete`) while their controllers run, or move them to another \
         management cluster with `rudderpost move`"
    )
}

async fn dependents_by_kind(client: &Client, to_delete: &[CrdWithObjects]) -> Result<BTreeMap<String, Vec<String>>> {
    let of_providers = ListParams::default().labels(labels::CLUSTERCTL);
    let mut others = Api::<Crd>::all(client.clone()).list(&of_providers).await.context("cannot list CRDs")?.items;
    others.retain(|other| to_delete.iter().all(|listed| listed.crd.name() != other.name()));
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for dependent in rudderpost_crds::list_dependents(client, to_delete, &others).await? {
        kinds.entry(dependent.kind).or_default().push(dependent.name);
    }
    Ok(kinds)
}

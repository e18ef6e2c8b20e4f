//! `rudderpost up`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use rudderpost_api::group;
use serde_json::json;

use crate::flags::Namespace;
use crate::fleet::{Fleet, Objects};
use crate::install::Part;
use crate::logs::failures;
use crate::manifest::object::Object;
use crate::manifest::{Files, Manifest, NOTHING_APPLIED, Outcome};
use crate::output::{
    Format, {self},
};
use crate::plan::{
    Losses, {self},
};
use crate::progress::{
    Row, State, Timeout, assess, {self},
};
use crate::target::{Connection, Flags, Source, Target};
use crate::tree::{Branch, Reader};
use crate::{local, moving, self_hosting};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Only check the manifests; start and change nothing
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, print the objects as they would be applied
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    output: Option<Format>,
    /// Go on without asking, even if Machines would be deleted or replaced
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    namespace: Namespace,
    #[command(flatten)]
    start: local::StartArgs,
    #[command(flatten)]
    self_hosting: self_hosting::Args,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let inputs = args.files.read(&args.connection.state, &args.start).await?;
    let mut manifest = Manifest::read(&inputs, args.namespace.namespace.as_deref())?;
    let handover = args.self_hosting.prepare(&args.start, &args.connection, &manifest)?;
    if args.connection.is_new_local()? {
        manifest.check_against_new_cluster();
        manifest.verdict(NOTHING_APPLIED)?;
        if args.dry_run {
            output::note("There is no management cluster yet, so the API server's own checks were not made.");
            return print_checked(&manifest, args.output);
        }
    }
    // A file that is going to be refused is no reason to start anything.
    let start = (!args.dry_run && !manifest.has_findings()).then_some(&args.start);
    let parts = manifest.objects.iter().filter_map(|it| Part::of_kind(&it.gvk().group, it.kind()));
    if let Some(start) = start {
        args.connection.start_providers(start, parts).await.context(NOTHING_APPLIED)?;
    }
    let target = match args.connection.start_and_connect(start).await {
        Ok(target) => target,
        Err(error) => return manifest.verdict(NOTHING_APPLIED).and(Err(error)),
    };
    target.announce();
    let clusters = manifest.affected_clusters(target.client.default_namespace());
    let handover = handover.zip(clusters.first());
    if let Some((handover, (namespace, name))) = &handover
        && !args.dry_run
        && moving::is_leaving(&target, namespace).await?
    {
        return handover.finish(&target, namespace, name).await;
    }
    moving::refuse_if_any_has_moved(&manifest, &target).await?;
    manifest.check_against(&target).await?;
    manifest.verdict(NOTHING_APPLIED)?;
    if args.dry_run {
        plan::note_dormant(&manifest);
        return print_checked(&manifest, args.output);
    }
    agree_to_losses(&manifest, &target, args.yes).await?;
    let addons = manifest.names_of(group::ADDONS, "Addon", target.client.default_namespace());
    if !addons.is_empty() && matches!(target.source, Source::Local(_)) {
        local::prepare_for_addons(&args.connection.state, &args.start).await.context(NOTHING_APPLIED)?;
    }
    print_notes(&manifest);
    let applied = manifest.apply(&target.client, |object, outcome| {
        let outcome = match outcome {
            Outcome::Created => "created",
            Outcome::Configured => "configured",
            Outcome::Unchanged => "unchanged",
        };
        output::note(format_args!("{object} {outcome}"));
    });
    applied.await?;
    progress::addons::refresh(&target.client, &addons).await?;

    if clusters.is_empty() && addons.is_empty() {
        return output::print("The files name no Cluster, so there is nothing to wait for.\n");
    }
    let mut readers: Vec<_> =
        clusters.iter().map(|(namespace, name)| Reader::new(&target.client, namespace, name)).collect();
    let namespaces: BTreeSet<&str> = clusters.iter().chain(&addons).map(|(namespace, _)| namespace.as_str()).collect();
    let (flags, mut trees, mut fleet) = (args.connection.flags_for(&target), Vec::new(), Vec::new());
    let followed = progress::follow(&target, &args.timeout, async || {
        trees.clear();
        fleet.clear();
        for namespace in &namespaces {
            fleet.extend(Fleet::of(&Objects::read_if_allowed(&target.client, namespace).await?).clusters);
        }
        fleet.retain(|row| {
            let is_in =
                |all: &BTreeSet<(String, String)>, name: &str| all.contains(&(row.namespace.clone(), name.into()));
            is_in(&clusters, &row.name) || row.addons.iter().any(|addon| is_in(&addons, &addon.name))
        });
        let mut rows = Vec::new();
        for reader in &mut readers {
            let own = fleet.iter().filter(|row| (&row.namespace, &row.name) == (&reader.namespace, &reader.name));
            let gets_network = own.flat_map(|row| &row.addons).any(|addon| addon.is_network);
            let tree = reader.read().await?;
            rows.extend(match &tree {
                Some(tree) => assess::coming_up(tree, gets_network, &flags),
                None => vec![Row::new(format!("Cluster {}", reader.name), State::Stalled, "has been deleted")],
            });
            trees.extend(tree);
        }
        rows.extend(fleet.iter().flat_map(|row| progress::addons::rows(row, &addons)));
        Ok(rows)
    })
    .await;
    failures::add_to(followed, &target, &clusters).await?;
    for (namespace, name) in &addons {
        if !fleet.iter().any(|row| row.namespace == *namespace && row.addons.iter().any(|addon| addon.name == *name)) {
            output::note(format_args!("warning: Addon {name} selects no Cluster in namespace {namespace}"));
        }
    }
    match handover {
        Some((handover, (namespace, name))) => handover.run(&target, namespace, name).await,
        None if clusters.is_empty() => output::print(format!(
            "The Addons are Ready in {} cluster(s).\n",
            fleet.iter().filter(|row| !row.paused).count()
        )),
        None => output::print(closing_words(&trees, &target, &flags)),
    }
}

/// Shows the Machines that the files would delete or replace, and fails unless the user agrees.
async fn agree_to_losses(manifest: &Manifest, target: &Target, yes: bool) -> Result<()> {
    let mut agreed = Losses::default();
    loop {
        let losses = Losses::of(manifest, target).await.unwrap_or_else(|error| {
            let risk = format!("What the files would do to the Machines is not known: {}", output::explain(&error));
            Losses { risks: vec![risk], ..Default::default() }
        });
        for warning in losses.warnings.iter().filter(|it| !agreed.warnings.contains(it)) {
            output::note(format!("warning: {warning}"));
        }
        if losses.is_empty() || losses.is_within(&agreed) {
            return Ok(());
        }
        output::note_lines(plan::render_losses(&losses));
        if yes {
            return Ok(());
        }
        ensure!(output::confirm("Apply the files, and accept these losses?")?, NOTHING_APPLIED);
        // The cluster may have changed while the question waited.
        agreed = losses;
    }
}

fn print_notes(manifest: &Manifest) {
    manifest.notes.iter().for_each(|note| output::note(format_args!("note: {note}")));
}

fn print_checked(manifest: &Manifest, format: Option<Format>) -> Result<()> {
    print_notes(manifest);
    let items: Vec<_> = manifest.objects.iter().map(|object| object.node.to_json()).collect();
    let verdict = |object: &Object| match object.awaits_definition {
        true => format!("{object} is checked once its CRD is applied\n"),
        false => format!("{object} is valid\n"),
    };
    output::print(match format {
        Some(format) => format.render(&json!({"apiVersion": "v1", "kind": "List", "items": items}))?,
        None => manifest.objects.iter().map(verdict).collect(),
    })
}

fn closing_words(trees: &[Branch], target: &Target, flags: &Flags) -> String {
    let mut text = String::new();
    for tree in trees {
        let name = &tree.reference.name;
        let namespace = tree.dynamic().and_then(|cluster| cluster.metadata.namespace.as_deref()).unwrap_or_default();
        let namespace =
            if namespace == target.client.default_namespace() { String::new() } else { format!(" -n {namespace}") };
        let nodes = match tree.machines().len() {
            1 => "1 Node".to_owned(),
            count => format!("{count} Nodes"),
        };
        text += &match assess::lacks_cni(tree) {
            true => format!(
                "\nCluster {name} is up with {nodes} registered. It has no CNI yet; its Nodes turn Ready once one runs.\n"
            ),
            false => format!("\nCluster {name} is up with {nodes} Ready.\n"),
        };
        text += &format!(
            "\nTo reach it:\n  (umask 077; rudderpost get kubeconfig {name}{namespace}{} > {name}.kubeconfig)\n  \
             kubectl --kubeconfig {name}.kubeconfig get nodes\n",
            flags.rudderpost
        );
    }
    text += &format!("\nTo reach the management cluster:\n  kubectl{} get clusters,machines -A\n", flags.kubectl);
    if matches!(target.source, Source::Local(_)) {
        text += "\nThe manager runs on this machine. When it stops (`rudderpost local stop`, a reboot), your clusters keep\n\
                 running, but nothing scales or heals them until `rudderpost local start`. To have it start at boot, run\n\
                 `rudderpost local install-service`.\n";
    }
    text
}

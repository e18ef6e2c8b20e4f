//! The edits that would be accepted and not take effect by themselves, and the hand edits that an update would stop at.
//!
//! A rehearsal reads no Secret and reaches no host, so these come from the objects before and after the files.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::DynamicObject;
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigTemplate, SecretKey};
use rudderpost_api::condition::EDITS_PENDING;
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Cluster, Machine, MachineDeployment};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::operation::OVERWRITE_MANIFESTS;
use rudderpost_api::secrets::{PRIVATE_KEY_KEY, Purpose};
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations, labels};
use rudderpost_kubeadm::certificates;
use rudderpost_kubeadm::reconfiguration::TemplateEdit;
use rudderpost_kubeadm::static_pods::StaticPods;
use rudderpost_machines::edits::{Remedy, apply_command};
use rudderpost_ops_providers::host_pool_of;
use rudderpost_provider::hosts::HostPool;
use rudderpost_runtime::Object;

use super::edits::Edit;
use super::report::{Action, AlreadyPending, HandEdit, PendingEdit, Report};

/// One namespace as the files would leave it.
struct Namespace<'a> {
    /// By kind and name.
    objects: BTreeMap<(&'a str, &'a str), &'a DynamicObject>,
    edits: Vec<&'a Edit>,
}

fn typed<K: Object>(object: &DynamicObject) -> Option<K> {
    serde_json::from_value(serde_json::to_value(object).ok()?).ok()
}

impl<'a> Namespace<'a> {
    fn new(live: &'a [DynamicObject], edits: &[&'a Edit]) -> Self {
        let all = live.iter().chain(edits.iter().map(|edit| &edit.after));
        let objects = all.filter_map(|it| Some(((it.types.as_ref()?.kind.as_str(), it.name()), it))).collect();
        Self { objects, edits: edits.iter().copied().filter(|it| it.before.is_some() && it.is_change()).collect() }
    }

    fn get<K: Object>(&self, name: &str) -> Option<K> {
        typed(self.objects.get(&(&*K::kind(&()), name))?)
    }

    fn all<K: Object>(&self) -> Vec<K> {
        let kind = K::kind(&());
        self.objects.iter().filter(|((own, _), _)| *own == kind).filter_map(|(_, object)| typed(object)).collect()
    }

    fn edit_of(&self, kind: &str, name: &str) -> Option<&Edit> {
        self.edits.iter().copied().find(|edit| edit.key.kind == kind && edit.key.name == name)
    }

    /// Whether the files change the object at this JSON pointer.
    fn changes(&self, kind: &str, name: &str, pointer: &str) -> bool {
        self.edit_of(kind, name).is_some_and(|Edit { before, after, .. }| {
            before.as_ref().is_some_and(|before| before.data.pointer(pointer) != after.data.pointer(pointer))
        })
    }

    fn changes_value(&self, SecretKey { name, key }: &SecretKey) -> bool {
        self.changes("Secret", name, &format!("/data/{key}"))
    }
}

/// Call it after the namespace's owners have been added. `edits` include those of Secrets.
pub fn add(report: &mut Report, namespace: &str, live: &[DynamicObject], edits: &[&Edit]) {
    let objects = Namespace::new(live, edits);
    let changes = report.owners.iter().filter(|owner| owner.namespace == namespace).flat_map(|owner| &owner.changes);
    let actions: BTreeMap<&str, Action> = changes.filter_map(|it| Some((it.machine.as_deref()?, it.action))).collect();
    let mut clusters: BTreeSet<String> = edits.iter().filter_map(|edit| edit.cluster()).map(str::to_owned).collect();
    let mut found = BTreeMap::<(String, String, Remedy), Vec<String>>::new();
    let mut hand_edits = Vec::new();

    let serving = objects.all::<Machine>().into_iter().filter(|it| it.spec.provider_id.is_some() && !it.is_deleting());
    for machine in serving {
        let (action, cluster) = (actions.get(machine.name()).copied(), &machine.spec.cluster_name);
        let reference = machine.spec.bootstrap.config_ref.as_ref().filter(|it| it.is::<KubeadmConfig>());
        let config = reference.and_then(|it| objects.get::<KubeadmConfig>(&it.name));
        let mut unapplied = of_cluster(&objects, cluster);
        if !matches!(action, Some(Action::Replace | Action::Delete)) {
            let deployment = machine.label(labels::DEPLOYMENT_NAME).and_then(|it| objects.get::<MachineDeployment>(it));
            let control_plane =
                machine.owner_name::<KubeadmControlPlane>().and_then(|it| objects.get::<KubeadmControlPlane>(it));
            let version = deployment.as_ref().and_then(|it| it.spec.template.spec.version.as_ref());
            let is_upgraded = action == Some(Action::Update)
                && version.or(control_plane.as_ref().map(|it| &it.spec.version)) != machine.spec.version.as_ref();
            // An upgrade brings the hosts' settings along.
            unapplied.extend(of_host_settings(&objects, &machine).into_iter().filter(|_| !is_upgraded));
            if let Some(config) = &config {
                unapplied.extend(of_secrets(&objects, &machine, config));
                unapplied.extend(of_template(&objects, config, deployment.as_ref()));
                let updated = control_plane.as_ref().filter(|_| action == Some(Action::Update));
                hand_edits
                    .extend(updated.and_then(|control_plane| hand_edit(namespace, &machine, config, control_plane)));
            }
            let has_updates = (deployment.is_some() || control_plane.is_some())
                && config.is_some()
                && pool_of(&machine.spec.infrastructure_ref).is_some();
            for (_, remedy) in unapplied.iter_mut().filter(|(_, it)| *it == Remedy::UpdateInPlace && !has_updates) {
                *remedy = Remedy::NewMachine;
            }
        }
        for (message, remedy) in unapplied {
            clusters.insert(cluster.clone());
            found.entry((cluster.clone(), message, remedy)).or_default().push(machine.name().into());
        }
    }

    report.risks.extend(clusters.iter().flat_map(|cluster| overwritten_keys(&objects, cluster)));
    let pending = &mut report.pending;
    pending.hand_edits.extend(hand_edits);
    for ((cluster, message, needs), machines) in found {
        let command =
            (needs == Remedy::UpdateInPlace).then(|| apply_command(namespace, labels::CLUSTER_NAME, &cluster));
        let namespace = namespace.into();
        pending.pending_edits.push(PendingEdit { namespace, cluster, message, machines, needs, command });
    }
    pending.already_pending.extend(already_pending::<KubeadmControlPlane>(&objects, &clusters));
    pending.already_pending.extend(already_pending::<MachineDeployment>(&objects, &clusters));
}

/// The Secret may be the only copy outside the control plane's hosts, and the manager authenticates with it.
fn overwritten_keys(objects: &Namespace, cluster: &str) -> Vec<String> {
    let purposes = [Purpose::ClusterCa, Purpose::EtcdCa, Purpose::FrontProxyCa, Purpose::ServiceAccount];
    let names = purposes.into_iter().map(|purpose| purpose.secret_name(cluster));
    let overwritten = names.filter(|name| objects.changes("Secret", name, &format!("/data/{PRIVATE_KEY_KEY}")));
    overwritten
        .map(|name| format!("The key in Secret {name}, which Cluster {cluster} trusts, is overwritten"))
        .collect()
}

fn already_pending<K: Object + Conditioned>(objects: &Namespace, clusters: &BTreeSet<String>) -> Vec<AlreadyPending> {
    let is_named = |owner: &K| owner.label(labels::CLUSTER_NAME).is_some_and(|cluster| clusters.contains(cluster));
    let entry = |owner: K| {
        let Condition { reason, message, .. } = owner.condition(EDITS_PENDING)?.clone();
        let (namespace, name) = (owner.meta().namespace.clone().unwrap_or_default(), owner.name().into());
        Some(AlreadyPending { kind: K::kind(&()).into(), namespace, name, reason, message })
    };
    objects.all::<K>().into_iter().filter(is_named).filter_map(entry).collect()
}

fn of_cluster(objects: &Namespace, cluster: &str) -> Vec<(String, Remedy)> {
    let is_changed = |field: &&str| objects.changes("Cluster", cluster, &format!("/spec/clusterNetwork/{field}"));
    let changed = ["pods", "services", "serviceDomain"].into_iter().filter(is_changed);
    changed
        .map(|field| (format!("Cluster {cluster} changes in spec.clusterNetwork.{field}"), Remedy::NewCluster))
        .collect()
}

fn of_host_settings(objects: &Namespace, machine: &Machine) -> Vec<(String, Remedy)> {
    let reference = objects.get::<Cluster>(&machine.spec.cluster_name).and_then(|it| it.spec.infrastructure_ref);
    let edited = reference.filter(|_| pool_of(&machine.spec.infrastructure_ref).is_some()).and_then(|it| {
        let (pool, cluster) = (pool_of(&it)?, *objects.objects.get(&(&*it.kind, &*it.name))?);
        Some(pool.edited_settings(cluster, &|kind, name, pointer| objects.changes(kind, name, pointer)))
    });
    edited.into_iter().flatten().map(|message| (message, Remedy::UpdateInPlace)).collect()
}

fn pool_of(reference: &ObjectRef) -> Option<&'static dyn HostPool> {
    host_pool_of(&reference.api_group, &reference.kind)
}

fn of_secrets(objects: &Namespace, machine: &Machine, config: &KubeadmConfig) -> Vec<(String, Remedy)> {
    let (mut found, spec) = (Vec::new(), &config.spec);
    for file in &spec.files {
        if let Some(source) = file.content_from.as_ref().filter(|it| objects.changes_value(&it.secret)) {
            let remedy = if file.append == Some(true) { Remedy::NewMachine } else { Remedy::UpdateInPlace };
            found.push((format!("Secret {} gets new content for {}", source.secret.name, file.path), remedy));
        }
    }
    for user in &spec.users {
        if let Some(source) = user.passwd_from.as_ref().filter(|it| objects.changes_value(&it.secret)) {
            let message = format!("Secret {} gets a new password for user {}", source.secret.name, user.name);
            found.push((message, Remedy::UpdateInPlace));
        }
    }
    for &purpose in certificates::purposes(spec).iter().filter(|_| machine.is_control_plane()) {
        let name = purpose.secret_name(&machine.spec.cluster_name);
        if objects.changes("Secret", &name, "/data") {
            let is_replaceable = certificates::is_for_external_etcd(purpose, spec);
            let remedy = if is_replaceable { Remedy::UpdateInPlace } else { Remedy::NewMachine };
            found.push((format!("Secret {name} gets a new certificate or key"), remedy));
        }
    }
    found
}

fn of_template(
    objects: &Namespace,
    config: &KubeadmConfig,
    deployment: Option<&MachineDeployment>,
) -> Option<(String, Remedy)> {
    let name = config.annotation(annotations::CLONED_FROM_NAME)?;
    let own = Some(ObjectRef::to::<KubeadmConfigTemplate>(name));
    objects.edit_of("KubeadmConfigTemplate", name)?;
    if deployment.is_some_and(|it| it.spec.template.spec.bootstrap.config_ref != own) {
        return None;
    }
    let wanted = objects.get::<KubeadmConfigTemplate>(name)?.spec.template.spec.unwrap_or_default();
    let edit = Some(TemplateEdit::between(&config.spec, &wanted)).filter(|edit| !edit.fields.is_empty())?;
    let remedy = if edit.fits_in_place { Remedy::UpdateInPlace } else { Remedy::NewMachine };
    Some((format!("KubeadmConfigTemplate {name} changes in {}", edit.fields.join(", ")), remedy))
}

fn hand_edit(
    namespace: &str,
    machine: &Machine,
    config: &KubeadmConfig,
    control_plane: &KubeadmControlPlane,
) -> Option<HandEdit> {
    let mut spec = control_plane.spec.kubeadm_config_spec.clone().unwrap_or_default();
    // Only a Machine that has joined uses the join configuration.
    spec.join_configuration =
        config.spec.join_configuration.as_ref().map(|_| spec.join_configuration.clone().unwrap_or_default());
    let manifests = StaticPods::of(machine).edits_undone_by(&control_plane.spec.version, &spec);
    let overwrites = machine.annotation(OVERWRITE_MANIFESTS).is_some();
    let (namespace, machine) = (namespace.into(), machine.name().into());
    (!manifests.is_empty()).then_some(HandEdit { namespace, machine, manifests, overwrites })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::{Value, json};

    use super::super::fixtures::*;
    use super::super::text::render;
    use super::*;

    const TEMPLATE: (&str, &str) = ("KubeadmConfigTemplate", "demo-md-0");

    fn gist(report: &Report) -> Vec<(&str, usize, Remedy)> {
        report.pending.pending_edits.iter().map(|it| (it.message.as_str(), it.machines.len(), it.needs)).collect()
    }

    fn bootstrap(spec: Value) -> Value {
        json!({"template": {"spec": spec}})
    }

    #[tokio::test]
    async fn lists_each_edit_that_would_not_take_effect_with_its_machines_and_changes_none() {
        let file = json!({"path": "/etc/token", "contentFrom": {"secret": {"name": "mine", "key": "token"}}});
        let mut edits = all([cluster("demo", BALANCER, 3, 2), hosts("control-plane", 1..=3), hosts("worker", 11..=12)]);
        let template = edits.iter_mut().find(|edit| edit.key.kind == TEMPLATE.0).unwrap();
        template.after.data["spec"]["template"]["spec"]["files"] = json!([file]);
        let world = World::of(edits).await;
        let secret = |data: Value| {
            let of =
                |data| new(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mine"}, "data": data}));
            Edit { before: Some(of(json!({"token": "YQ==", "other": "YQ=="})).after), ..of(data) }
        };

        assert!(gist(&world.plan([secret(json!({"token": "YQ==", "other": "Yg=="}))]).await).is_empty());
        let report = world
            .plan([
                secret(json!({"token": "Yg==", "other": "YQ=="})),
                world.spec(("SSHCluster", "demo"), json!({"proxy": {"httpsProxy": "http://proxy.invalid"}})),
                world.spec(("Cluster", "demo"), json!({"clusterNetwork": {"serviceDomain": "demo.local"}})),
                world.spec(TEMPLATE, bootstrap(json!({"preKubeadmCommands": ["true"]}))),
            ])
            .await;
        assert_eq!(
            gist(&report),
            [
                ("Cluster demo changes in spec.clusterNetwork.serviceDomain", 5, Remedy::NewCluster),
                ("KubeadmConfigTemplate demo-md-0 changes in preKubeadmCommands", 2, Remedy::NewMachine),
                ("SSHCluster demo changes in proxy", 5, Remedy::UpdateInPlace),
                ("Secret mine gets new content for /etc/token", 2, Remedy::UpdateInPlace),
            ]
        );
        assert!(report.owners.is_empty() && render(&report).contains("apply-edits="), "{}", render(&report));
    }

    #[tokio::test]
    async fn asking_for_edits_updates_that_machine_once_even_without_the_policy_for_it() {
        let mut world = World::demo().await;
        world.set(TEMPLATE, json!({"spec": bootstrap(json!({"files": [{"path": "/a"}]}))}));
        let machines = [world.machine_on("h1"), world.machine_on("h11")];
        for (machine, template) in machines.iter().zip([PLANE.1, WORKERS.1]) {
            world.set(("SSHMachineTemplate", template), json!({"spec": {"updatePolicy": null}}));
            world.set(
                ("Machine", machine),
                json!({"metadata": {"annotations": {rudderpost_api::operation::APPLY_EDITS: ""}}}),
            );
        }
        let summary = world.plan([world.spec(("Cluster", "demo"), json!({}))]).await.summary;
        assert_eq!((summary.update, summary.replace, summary.waiting), (2, 0, 0));

        let after = world.after(Vec::new()).await;
        let files = |host| after.get(("KubeadmConfig", &after.machine_on(host))).data["spec"]["files"].clone();
        assert_eq!([files("h11"), files("h12")], [json!([{"path": "/a"}]), Value::Null]);
    }

    #[tokio::test]
    async fn names_a_hand_edit_only_where_the_update_would_write_that_manifest() {
        let mut world = World::demo().await;
        let name = world.machine_on("h2");
        let mut machine: Machine = typed(world.get(("Machine", &name))).unwrap();
        let config: KubeadmConfig = typed(world.get(("KubeadmConfig", &name))).unwrap();
        let mut known = StaticPods::of(&machine);
        for hash in ["as-written", "edited"] {
            let pod: Pod =
                serde_json::from_value(json!({"metadata": {"annotations": {"kubernetes.io/config.hash": hash}}}))
                    .unwrap();
            known.observe("kube-scheduler", &pod, &machine, &config.spec);
        }
        known.store(&mut machine);
        world.set(("Machine", &name), json!({"metadata": {"annotations": machine.metadata.annotations}}));

        let with_flag = async |section: &str| {
            let settings = json!({section: {"extraArgs": [{"name": "v", "value": "2"}]}});
            render(
                &world
                    .plan([world.spec(PLANE, json!({"kubeadmConfigSpec": {"clusterConfiguration": settings}}))])
                    .await,
            )
        };
        assert!(!with_flag("apiServer").await.contains("/etc/kubernetes/manifests"));
        assert!(
            with_flag("scheduler").await.contains(&format!("/etc/kubernetes/manifests/kube-scheduler.yaml on {name}"))
        );
    }
}

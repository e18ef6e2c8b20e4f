//! The steps that take a running server from one spec to another, as a cloud-init document that calls `update.sh`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rudderpost_api::bootstrap::{ContentFormat, File, InitConfiguration, KubeadmConfigSpec};
use rudderpost_api::operation::{EXIT_ROLLED_BACK, Update};
use rudderpost_runtime::reconfiguration::differing_fields;
use secrecy::SecretString;
use serde_json::{Value, json};

use super::{Error, Input, files, kubeadm};

const WORK: &str = "/run/kubeadm/update";
/// kubeadm's own default for `controlPlaneComponentHealthCheckSeconds`.
const PATIENCE_SECONDS: i32 = 240;
/// In the order in which they depend on each other.
const COMPONENTS: [(&str, &str); 4] = [
    ("etcd", "etcd"),
    ("kube-apiserver", "apiServer"),
    ("kube-controller-manager", "controllerManager"),
    ("kube-scheduler", "scheduler"),
];

/// The server that is to get the [`Input`]'s spec.
#[derive(Debug, Clone, Copy)]
pub struct Server<'a> {
    pub id: &'a str,
    pub update: &'a Update,
    pub node: &'a str,
    pub is_control_plane: bool,
    pub spec: &'a KubeadmConfigSpec,
}

#[derive(Default)]
struct Steps {
    files: Vec<Value>,
    commands: Vec<String>,
}

impl Steps {
    fn call<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        self.commands.push(shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default());
    }

    fn stage(&mut self, name: &str, content: &str) {
        self.files.push(files::of_root(&format!("{WORK}/{name}"), "0600", content));
    }
}

/// The settings of the one server, whether it has run `init` or `join`.
fn own_settings(spec: &KubeadmConfigSpec) -> InitConfiguration {
    let Some(join) = spec.join_configuration.clone() else {
        return InitConfiguration {
            bootstrap_tokens: Vec::new(),
            ..spec.init_configuration.clone().unwrap_or_default()
        };
    };
    InitConfiguration {
        node_registration: join.node_registration,
        local_api_endpoint: join.control_plane.and_then(|own| own.local_api_endpoint),
        patches: join.patches,
        timeouts: join.timeouts,
        ..Default::default()
    }
}

pub fn steps(input: &Input, server: &Server) -> Result<SecretString, Error> {
    let (update, own, version) = (server.update, own_settings(input.spec), input.version.to_string());
    let patches = own.patches.as_ref().and_then(|patches| patches.directory.as_deref());
    let mut steps = Steps::default();
    let script = BASE64_STANDARD.encode(include_str!("update.sh"));
    steps.files.push(json!({"path": format!("{WORK}/update.sh"), "encoding": "base64", "content": script}));
    steps.call([".", &format!("{WORK}/update.sh")]);

    let patience = own.timeouts.as_ref().and_then(|it| it.control_plane_component_health_check_seconds);
    let (patience, undone) =
        (patience.filter(|it| *it > 0).unwrap_or(PATIENCE_SECONDS).to_string(), EXIT_ROLLED_BACK.to_string());
    // kubeadm undoes its own part of a failed upgrade. The programs are not taken back, since etcd cannot be.
    steps.call(["begin", server.id, server.node, &patience].into_iter().chain((!update.upgrades).then_some(&*undone)));
    if update.upgrades {
        steps.call(["check_programs", &version]);
        if server.is_control_plane {
            steps.call(["await_cluster", &version]);
        }
        if server.is_control_plane && input.spec.external_etcd().is_none() {
            steps.call(["snapshot_etcd", &version].into_iter().chain(update.resumes.then_some("again")));
        }
    }
    let changed = change_files(&mut steps, input, server, patches)?;
    let repatched = patches.filter(|folder| changed.iter().any(|path| is_in(path, folder)));
    let has_new_arguments = set_kubelet_arguments(&mut steps, &own_settings(server.spec), &own);
    if update.upgrades {
        upgrade(&mut steps, input, &own, patches);
    } else if let Some(folder) = repatched {
        steps.call(["patch_kubelet_configuration", folder]);
    }
    if server.is_control_plane {
        reconfigure(&mut steps, input, server, &own, !changed.is_empty(), repatched.is_some())?;
    }
    if update.upgrades || update.resumes || has_new_arguments || !changed.is_empty() {
        steps.call(["restart_kubelet"]);
    }
    steps.call(["verify"]);
    super::document(&json!({"write_files": steps.files, "runcmd": steps.commands}))
}

fn is_in(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/'))
}

/// Returns the paths that change.
fn change_files(
    steps: &mut Steps,
    input: &Input,
    server: &Server,
    patches: Option<&str>,
) -> Result<Vec<String>, Error> {
    let is_new = |file: &&File| {
        let follows_version = server.update.upgrades && file.content_format == Some(ContentFormat::Template);
        file.append != Some(true) && (follows_version || !server.spec.files.contains(file))
    };
    let spec =
        KubeadmConfigSpec { files: input.spec.files.iter().filter(is_new).cloned().collect(), ..Default::default() };
    for (number, (file, mut entry)) in
        spec.files.iter().zip(files::of_user(&Input { spec: &spec, ..*input })?).enumerate()
    {
        entry["path"] = json!(format!("{WORK}/files/{number}"));
        steps.files.push(entry);
        steps.call(["write_file", &number.to_string(), &file.path]);
    }
    // Anywhere else it may have taken the place of a file that the system needs.
    let is_ours = |path: &&str| ["/etc/kubernetes"].into_iter().chain(patches).any(|folder| is_in(path, folder));
    let old = server.spec.files.iter().map(|file| file.path.as_str());
    let gone: Vec<&str> =
        old.filter(|path| input.spec.files.iter().all(|it| it.path != *path)).filter(is_ours).collect();
    gone.iter().for_each(|path| steps.call(["remove_file", path]));
    Ok(spec.files.iter().map(|file| file.path.clone()).chain(gone.into_iter().map(str::to_owned)).collect())
}

/// Says whether any differ.
fn set_kubelet_arguments(steps: &mut Steps, old: &InitConfiguration, new: &InitConfiguration) -> bool {
    let [old, new] = [old, new].map(|own| own.node_registration.clone().unwrap_or_default().kubelet_extra_args);
    if old != new {
        let out = old.iter().map(|argument| format!("--{}\n", argument.name));
        let lines: String = out.chain(new.iter().map(|it| format!("--{}={}\n", it.name, it.value))).collect();
        steps.stage("kubelet-arguments", &lines);
        steps.call(["set_kubelet_arguments"]);
    }
    old != new
}

/// The control plane has put the version into the cluster, so every server upgrades as a further one does.
fn upgrade(steps: &mut Steps, input: &Input, own: &InitConfiguration, patches: Option<&str>) {
    let ignored = own.node_registration.as_ref().map(|node| node.ignore_preflight_errors.join(",")).unwrap_or_default();
    let flags = [
        // Before 1.32 they are no phase, and kubeadm upgrades them along with the last control-plane Machine.
        (input.version.minor() >= 32).then(|| "--skip-phases=addon".to_owned()),
        patches.map(|folder| format!("--patches={folder}")),
        (!ignored.is_empty()).then(|| format!("--ignore-preflight-errors={ignored}")),
        input.spec.verbosity.map(|level| format!("--v={level}")),
    ];
    steps.call(["kubeadm", "upgrade", "node"].into_iter().chain(flags.iter().flatten().map(String::as_str)));
}

fn reconfigure(
    steps: &mut Steps,
    input: &Input,
    server: &Server,
    own: &InitConfiguration,
    has_new_files: bool,
    has_new_patches: bool,
) -> Result<(), Error> {
    let mut own = own.clone();
    own.node_registration.get_or_insert_default().name = Some(server.node.into());
    own.local_api_endpoint.get_or_insert_default().advertise_address.get_or_insert("CURRENT-ADDRESS".into());
    let spec = KubeadmConfigSpec { init_configuration: Some(own), ..input.spec.clone() };
    steps.stage("kubeadm.yaml", &kubeadm::init(&Input { spec: &spec, ..*input })?);

    let fields = differing_fields(&json!(server.spec.cluster_configuration), &json!(spec.cluster_configuration));
    let (folder, upgrades) = (files::certificates_folder(&spec), server.update.upgrades);
    if fields.iter().any(|field| field == "apiServer.certSANs") {
        steps.call(["issue_serving_certificate", folder]);
    }
    if server.update.renews {
        steps.call(["renew_certificates", folder]);
    }
    let mut restarted = Vec::new();
    for (component, section) in COMPONENTS.into_iter().skip(spec.external_etcd().is_some().into()) {
        let is_rewritten = (has_new_patches && !upgrades) || fields.iter().any(|field| is_below(field, section));
        if is_rewritten {
            steps.call(["write_manifest", component]);
        }
        // Any file may be one that they read. etcd reads its certificates anew for each connection.
        if is_rewritten || (component != "etcd" && (server.update.renews || (has_new_files && !upgrades))) {
            restarted.push(component);
        }
    }
    if !restarted.is_empty() {
        steps.call(["restart"].into_iter().chain(restarted));
    }
    Ok(())
}

fn is_below(field: &str, section: &str) -> bool {
    field.split('.').next() == Some(section)
}

//! The steps that take a running server from one spec to another, as a cloud-init document that calls `update.sh`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rudderpost_api::bootstrap::{ContentFormat, File, InitConfiguration, KubeadmConfigSpec};
use rudderpost_api::operation::EXIT_ROLLED_BACK;
use rudderpost_kubeadm::reconfiguration::{differing_fields, is_in_folder, node_settings};
use rudderpost_kubeadm::static_pods::COMPONENTS;
use rudderpost_releases::Release;
use secrecy::SecretString;
use serde_json::{Value, json};

pub use super::update_target::UpdateTarget;
use super::update_target::WORK;
use super::{Error, Input, command, files, hand_edits, is_external_etcd_file, kubeadm};

/// kubeadm's own default for `controlPlaneComponentHealthCheckSeconds`.
const HEALTH_TIMEOUT_SECONDS: i32 = 240;

pub struct Rendered {
    pub document: SecretString,
    /// The paths that the steps write or remove.
    pub changed_files: Vec<String>,
}

#[derive(Default)]
struct Steps {
    files: Vec<Value>,
    commands: Vec<String>,
}

impl Steps {
    fn call<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        self.commands.push(command(words));
    }

    fn stage(&mut self, name: &str, content: &str) {
        self.files.push(files::of_root(&format!("{WORK}/{name}"), "0600", content));
    }
}

pub fn steps(input: &Input, server: &UpdateTarget) -> Result<Rendered, Error> {
    let (update, own, version) = (server.update, node_settings(input.spec), input.version.to_string());
    let patches = own.patches.as_ref().and_then(|patches| patches.directory.as_deref());
    let mut steps = Steps::default();
    let script = concat!(include_str!("update.sh"), include_str!("kubelet.sh"), include_str!("snapshot.sh"));
    let script = BASE64_STANDARD.encode(script);
    steps.files.push(json!({"path": format!("{WORK}/update.sh"), "encoding": "base64", "content": script}));
    steps.call([".", &format!("{WORK}/update.sh")]);

    let timeout = own.timeouts.as_ref().and_then(|it| it.control_plane_component_health_check_seconds);
    let (timeout, undone) =
        (timeout.filter(|it| *it > 0).unwrap_or(HEALTH_TIMEOUT_SECONDS).to_string(), EXIT_ROLLED_BACK.to_string());
    // kubeadm undoes its own part of a failed upgrade. The programs are not taken back, since etcd cannot be.
    steps.call(["begin", server.id, server.node, &timeout].into_iter().chain((!update.upgrades).then_some(&*undone)));
    if update.upgrades {
        steps.call(["check_programs", &version]);
        if server.is_control_plane {
            steps.call(["await_cluster", &version]);
            let etcd = if input.spec.external_etcd().is_some() { "external" } else { "stacked" };
            steps.call(["snapshot_etcd", etcd, &version].into_iter().chain(update.resumes.then_some("again")));
        }
    }
    let changed = change_files(&mut steps, input, server, patches)?;
    let repatched = patches.filter(|folder| changed.iter().any(|path| is_in_folder(path, folder)));
    let has_new_arguments = set_kubelet_arguments(&mut steps, &node_settings(server.spec), &own);
    if update.applies_edits {
        set_passwords(&mut steps, input, server)?;
    }
    let mut rewritten = Vec::new();
    if server.is_control_plane {
        steps.stage("kubeadm.yaml", &kubeadm::for_node(input, server.node)?);
        issue_certificates(&mut steps, input, server);
    }
    if update.upgrades {
        upgrade(&mut steps, input, &own, patches);
        drop_removed_kubelet_flags(&mut steps, input, server);
    } else if let Some(folder) = repatched {
        steps.call(["patch_kubelet_configuration", folder]);
    }
    if repatched.is_some_and(|_| changed.iter().any(|path| path.contains("/kubeletconfiguration"))) {
        steps.call(["copy_kubelet_configuration"]);
    }
    if server.is_control_plane {
        rewritten = reconfigure(&mut steps, input, server, !changed.is_empty(), repatched.is_some());
    }
    // With the edits, the provider may have given the kubelet a new proxy.
    let has_new_files = !changed.is_empty() && !update.only_renews;
    if update.upgrades || update.resumes || update.applies_edits || has_new_arguments || has_new_files {
        steps.call(["restart_kubelet"]);
    }
    if has_new_arguments {
        steps.call(["check_kubelet_arguments", "kubelet-arguments"]);
    }
    steps.call(["verify"]);
    let checks = hand_edits::checks(input, server, &rewritten, &changed)?;
    let keys = json!({"bootcmd": super::unless_empty(&checks), "write_files": steps.files, "runcmd": steps.commands});
    Ok(Rendered { document: super::document(&keys)?, changed_files: changed })
}

/// Returns the paths that change.
fn change_files(
    steps: &mut Steps,
    input: &Input,
    server: &UpdateTarget,
    patches: Option<&str>,
) -> Result<Vec<String>, Error> {
    let is_new = |file: &&File| {
        let follows_version = server.update.upgrades && file.content_format == Some(ContentFormat::Template);
        let is_asked_for = server.update.applies_edits && server.outdated_files.contains(&file.path);
        file.append != Some(true) && (follows_version || is_asked_for || !server.spec.files.contains(file))
    };
    let spec =
        KubeadmConfigSpec { files: input.spec.files.iter().filter(is_new).cloned().collect(), ..Default::default() };
    let path_of = |entry: &Value| entry["path"].as_str().unwrap_or_default().to_owned();
    let is_new_for_etcd = |entry: &Value| {
        let (update, path) = (server.update, path_of(entry));
        (update.applies_edits || update.renews)
            && is_external_etcd_file(input.spec, &path)
            && server.outdated_files.contains(&path)
            && input.spec.files.iter().all(|file| file.path != path)
    };
    let for_etcd = files::certificates(input).into_iter().filter(is_new_for_etcd);
    let mut written = Vec::new();
    for (number, mut entry) in for_etcd.chain(files::of_user(&Input { spec: &spec, ..*input })?).enumerate() {
        let path = path_of(&entry);
        entry["path"] = json!(format!("{WORK}/files/{number}"));
        steps.files.push(entry);
        steps.call(["write_file", &number.to_string(), &path]);
        written.push(path);
    }
    // Anywhere else it may have taken the place of a file that the system needs, so it goes only once it has been named.
    let is_ours = |path: &&str| ["/etc/kubernetes"].into_iter().chain(patches).any(|folder| is_in_folder(path, folder));
    let old = server.spec.files.iter().map(|file| file.path.as_str());
    let named = server.leftovers.iter().map(String::as_str).filter(|_| server.update.applies_edits);
    let gone: Vec<&str> =
        old.filter(|path| input.spec.files.iter().all(|it| it.path != *path)).filter(is_ours).chain(named).collect();
    gone.iter().for_each(|path| steps.call(["remove_file", path]));
    Ok(written.into_iter().chain(gone.into_iter().map(str::to_owned)).collect())
}

fn set_passwords(steps: &mut Steps, input: &Input, server: &UpdateTarget) -> Result<(), Error> {
    for (number, user) in input.spec.users.iter().enumerate() {
        let (Some(source), Some(earlier)) = (&user.passwd_from, server.outdated_passwords.get(&user.name)) else {
            continue;
        };
        steps.stage(&format!("passwords/{number}"), input.secret_text(&source.secret, "passwdFrom")?.trim_end());
        steps.call(["set_password", &number.to_string(), &user.name, earlier]);
    }
    Ok(())
}

/// Says whether any differ.
fn set_kubelet_arguments(steps: &mut Steps, old: &InitConfiguration, new: &InitConfiguration) -> bool {
    let [old, new] = [old, new].map(|own| own.node_registration.clone().unwrap_or_default().kubelet_extra_args);
    if old != new {
        let out = old.iter().filter(|it| !new.contains(it)).map(|argument| format!("--{}\n", argument.name));
        let added = new.iter().filter(|it| !old.contains(it)).map(|it| format!("--{}={}\n", it.name, it.value));
        let lines: String = out.chain(added).collect();
        steps.stage("kubelet-arguments", &lines);
        steps.call(["set_kubelet_arguments", "kubelet-arguments"]);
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
    let command = ["retry_while_unreachable", "kubeadm", "upgrade", "node"];
    steps.call(command.into_iter().chain(flags.iter().flatten().map(String::as_str)));
}

/// Only kubeadm of the version that removes a flag takes it out, and a worker may skip that version.
fn drop_removed_kubelet_flags(steps: &mut Steps, input: &Input, server: &UpdateTarget) {
    let crossed = Release::up_to(input.version.semver()).filter(|release| release.minor > server.version.minor());
    let lines: String =
        crossed.flat_map(|release| release.removed.kubelet_flags).map(|it| format!("--{it}\n")).collect();
    if !lines.is_empty() {
        steps.stage("removed-kubelet-flags", &lines);
        steps.call(["set_kubelet_arguments", "removed-kubelet-flags"]);
    }
}

fn changed_settings(input: &Input, server: &UpdateTarget) -> Vec<String> {
    differing_fields(&json!(server.spec.cluster_configuration), &json!(input.spec.cluster_configuration))
}

fn has_new_names(input: &Input, server: &UpdateTarget) -> bool {
    changed_settings(input, server).iter().any(|field| field == "apiServer.certSANs")
}

/// The control plane takes the API server's certificate for the oldest on its server, so that is never renewed alone. An
/// upgrade by itself leaves etcd's certificates as they are if it leaves etcd so.
fn issue_certificates(steps: &mut Steps, input: &Input, server: &UpdateTarget) {
    let folder = files::certificates_folder(input.spec);
    if has_new_names(input, server) {
        steps.call(["issue_serving_certificate", folder]);
    }
    if server.update.renews || server.update.upgrades || has_new_names(input, server) {
        steps.call(["renew_certificates", folder]);
    }
}

/// Returns the components whose manifests kubeadm writes anew, here or in the upgrade.
fn reconfigure(
    steps: &mut Steps,
    input: &Input,
    server: &UpdateTarget,
    has_new_files: bool,
    has_new_patches: bool,
) -> Vec<&'static str> {
    let (fields, upgrades) = (changed_settings(input, server), server.update.upgrades);
    // Any file may be one that they read. etcd reads its certificates anew for each connection.
    let are_restarted = server.update.renews || (!upgrades && (has_new_files || has_new_names(input, server)));
    let (mut rewritten, mut restarted) = (Vec::new(), Vec::new());
    for (component, section) in COMPONENTS.into_iter().skip(input.spec.external_etcd().is_some().into()) {
        let is_its_own =
            |field: &String| is_below(field, section) || (section == "apiServer" && field == "etcd.external.endpoints");
        let has_new_settings = (has_new_patches && !upgrades) || fields.iter().any(is_its_own);
        if has_new_settings {
            steps.call(["write_manifest", component]);
        }
        rewritten.extend((has_new_settings || upgrades).then_some(component));
        restarted.extend((has_new_settings || (component != "etcd" && are_restarted)).then_some(component));
    }
    if !restarted.is_empty() {
        steps.call(["restart"].into_iter().chain(restarted));
    }
    rewritten
}

fn is_below(field: &str, section: &str) -> bool {
    field.split('.').next() == Some(section)
}

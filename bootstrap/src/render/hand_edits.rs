//! The commands that stop an update before it undoes a hand edit of a static Pod manifest. They call `hand_edits.sh`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rudderpost_api::bootstrap::{ContentFormat, File};
use rudderpost_api::operation::{EXIT_MANIFEST_EDITED, EXIT_ROLLED_BACK};
use rudderpost_kubeadm::cluster_configuration::LOCAL_MODE_GATE;
use rudderpost_kubeadm::reconfiguration::is_in_folder;

use super::update_target::{UpdateTarget, WORK};
use super::{Error, Input, command, kubeadm};

const FUNCTIONS: &str = concat!(include_str!("update.sh"), include_str!("hand_edits.sh"));

/// For `bootcmd`, which a provider runs before it installs anything. `components` are those whose manifests kubeadm is to
/// write anew.
pub fn checks(
    input: &Input,
    server: &UpdateTarget,
    components: &[&str],
    changed_files: &[String],
) -> Result<Vec<String>, Error> {
    // After a failed upgrade all manifests are somewhere between two states, and the first try has checked them.
    let resumes_an_upgrade = server.update.resumes && server.update.left.as_ref() != Some(&server.version.normalized());
    if server.update.overwrites_manifests || resumes_an_upgrade {
        return Ok(Vec::new());
    }
    let mut checks = Vec::new();
    if !components.is_empty() {
        for (name, spec) in [("before.yaml", server.spec), ("after.yaml", input.spec)] {
            // The gate comes and goes with the version, has no bearing on a manifest, and may be unknown to this kubeadm.
            let mut spec = spec.clone();
            spec.cluster_configuration.get_or_insert_default().feature_gates.remove(LOCAL_MODE_GATE);
            let input = Input { spec: &spec, version: server.version, ..*input };
            checks.push(stage(name, &kubeadm::for_node(&input, server.node)?));
        }
        checks.extend(components.iter().map(|component| format!("check_{}_manifest", component.replace('-', "_"))));
    }
    for path in changed_files.iter().filter(|path| is_in_folder(path, "/etc/kubernetes/manifests")) {
        let [before, after] = [server.spec, input.spec].map(|spec| spec.files.iter().find(|file| file.path == *path));
        if let Some(before) = before.and_then(plain_content) {
            let after = after.and_then(plain_content).unwrap_or_default();
            checks.extend([stage("before.txt", before), stage("after.txt", after)]);
            checks.push(command(["check_manifest_from_files", path]));
        }
    }
    if checks.is_empty() {
        return Ok(checks);
    }
    let load = format!("eval \"$(printf %s {} | base64 -d)\"", BASE64_STANDARD.encode(FUNCTIONS));
    let [version, unchanged, edited] =
        [server.version.to_string(), EXIT_ROLLED_BACK.to_string(), EXIT_MANIFEST_EDITED.to_string()];
    let start = if server.update.resumes { "resumed" } else { "fresh" };
    let words = ["begin_comparison", server.id, &version, &unchanged, &edited, start];
    let begin = command(words.into_iter().chain(server.adopted_manifests.iter().copied()));
    Ok([load, begin].into_iter().chain(checks).chain(["end_comparison".into()]).collect())
}

/// What the server got, if the spec alone says that.
fn plain_content(file: &File) -> Option<&str> {
    let is_plain = file.encoding.is_none() && file.content_format != Some(ContentFormat::Template);
    file.content.as_deref().filter(|_| is_plain)
}

/// A here-document, since quoting would break the Jinja in the text.
fn stage(name: &str, text: &str) -> String {
    let mut end = "END_OF_FILE".to_owned();
    while text.contains(&end) {
        end.push('_');
    }
    // Jinja eats the line break after a statement, and the comparison passes over empty lines.
    format!("cat >{WORK}/{name} <<'{end}'\n{text}\n\n{end}")
}

//! One text for a group of hosts from the text that each of them has, with Jinja for what differs.

use regex::{Captures, Regex};
use serde_json::Value;

use crate::host::NodeHost;

pub const OWN_ADDRESS: &str = "{{ ds.meta_data.node_address }}";

pub fn has_jinja(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening))
}

/// Jinja that gives this very text.
fn literal(text: &str) -> String {
    text.replace("{{", "{{ '{{' }}").replace("{%", "{{ '{%' }}").replace("{#", "{{ '{#' }}")
}

/// Jinja that gives `text` on this host, and the same with its own address on any other.
pub fn with_own_address(text: &str, host: &NodeHost) -> String {
    thread_local!(static WORD: Option<Regex> = Regex::new(r"[0-9a-f]*:[0-9a-f:]*:[0-9a-f]*|[0-9]+(\.[0-9]+)+").ok());
    let (address, others, text) = (host.address(), host.internal_addresses(), literal(text));
    let second = others.into_iter().find(|it| it.contains(':') != address.contains(':'));
    let replace = |found: &Captures| match &found[0] {
        word if word == address => OWN_ADDRESS.to_owned(),
        word if Some(word) == second => {
            format!("{{{{ ds.meta_data.node_{} }}}}", if word.contains(':') { "ipv6" } else { "ipv4" })
        }
        word => word.to_owned(),
    };
    WORD.with(|word| word.as_ref().map_or(text.clone(), |word| word.replace_all(&text, replace).into_owned()))
}

/// `None` if the hosts differ in more than their own addresses.
pub fn common_text(texts: &[(&NodeHost, String)]) -> Option<String> {
    let ((first_host, first), others) = texts.split_first()?;
    if !others.is_empty() && others.iter().all(|(_, text)| text == first) {
        return Some(literal(first));
    }
    let general = with_own_address(first, first_host);
    others.iter().all(|(host, text)| with_own_address(text, host) == general).then_some(general)
}

/// A file in kubeadm's folder of patches.
#[derive(Debug)]
pub struct PatchFile {
    pub name: String,
    /// For the spec.
    pub template: String,
    /// As the template comes out on each host.
    pub by_host: Vec<String>,
}

impl PatchFile {
    /// `None` if no host has a patch. Where they differ, each keeps its own, and a new host gets none.
    pub fn new(name: String, hosts: &[&NodeHost], patches: &[Option<Value>]) -> Option<Self> {
        let empty = if patches.iter().flatten().next()?.is_array() { "[]" } else { "{}" };
        let as_yaml = |patch: &Option<Value>| patch.as_ref().and_then(|it| rudderpost_manifest::to_yaml(it).ok());
        let by_host: Vec<String> = patches.iter().map(|it| as_yaml(it).unwrap_or(format!("{empty}\n"))).collect();
        let texts: Vec<_> = hosts.iter().copied().zip(by_host.iter().cloned()).collect();
        // On one line, because cloud-init's Jinja eats the line break after a statement.
        let by_host_name = || {
            let branches = hosts.iter().zip(patches).filter_map(|(host, patch)| {
                let own = literal(&patch.as_ref()?.to_string());
                Some(format!("if ds.meta_data.hostname == '{}' %}}{own}", host.host.facts.hostname))
            });
            format!("{{% {}{{% else %}}{empty}{{% endif %}}\n", Vec::from_iter(branches).join("{% el"))
        };
        Some(Self { name, template: common_text(&texts).unwrap_or_else(by_host_name), by_host })
    }
}

/// The names and contents of the files on the host with this index.
pub fn on_host(files: &[PatchFile], index: usize) -> Vec<(String, String)> {
    files.iter().map(|file| (file.name.clone(), file.by_host[index].clone())).collect()
}

#[cfg(test)]
mod tests {
    use rudderpost_jinja::{Variables, render};
    use serde_json::json;

    use super::*;

    fn host(number: u8) -> NodeHost {
        let mut host = NodeHost::default();
        (host.host.facts.hostname, host.host.facts.address) = (format!("h{number}"), Some(format!("192.0.2.{number}")));
        host
    }

    fn on(number: u8, template: &str) -> Value {
        let (hostname, node_address) = (format!("h{number}"), Some(format!("192.0.2.{number}")));
        let variables = Variables { hostname, node_address, ..Default::default() };
        serde_saphyr::from_str(&render(&format!("## template: jinja\n{template}"), &variables).unwrap()).unwrap()
    }

    #[test]
    fn each_host_gets_back_what_it_had_and_a_new_one_what_all_share() {
        let (one, two) = (host(1), host(2));
        let text = |text: &str| Some(json!({"a": {"b": text}}));
        for (patches, on_new_host) in [
            ([text("{{ x }} {% y {#"), text("{{ x }} {% y {#")], text("{{ x }} {% y {#")),
            (
                [text("https://192.0.2.1:1,192.0.2.10"), text("https://192.0.2.2:1,192.0.2.10")],
                text("https://192.0.2.3:1,192.0.2.10"),
            ),
            ([text("192.0.2.1"), text("192.0.2.1")], text("192.0.2.1")),
            ([text("it's {{ mine"), text("other")], Some(json!({}))),
            ([None, text("only here")], Some(json!({}))),
        ] {
            let file = PatchFile::new(String::new(), &[&one, &two], &patches).unwrap();
            let expected = patches.iter().chain([&on_new_host]).map(|it| it.clone().unwrap_or(json!({})));
            assert_eq!(Vec::from(([1, 2, 3]).map(|number| on(number, &file.template))), Vec::from_iter(expected));
        }
        assert!(PatchFile::new(String::new(), &[&one], &[None]).is_none());
    }
}

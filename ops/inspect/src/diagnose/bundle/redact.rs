//! Takes secrets out of objects of any provider, and then out of the text that may quote them.
//!
//! Any string in a spec may be a secret, so one stays only if its field is known to be harmless. What was taken out is
//! then looked for in conditions, Events and logs, where a failed command may have printed it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use rudderpost_api::annotations::PROXY_URL;
use rudderpost_redact::{REDACTED, Secrets, output};
use serde_json::Value;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Fields whose strings, or lists of strings, are names, addresses, times or words from a fixed choice.
const HARMLESS: &str = "acquireTime action address advertiseAddress after apiGroup apiServerEndpoint apiVersion \
    certSANs cidrBlocks cluster clusterName commandFailurePolicy conditionType contentFormat controlPlaneEndpoint \
    criSocket dataDir dataSecretName device effect encoding failureDomain filesystem format holderIdentity host hostKeyPolicy \
    hostPath id ignorePreflightErrors image imagePullPolicy imageRepository imageTag installPolicy kind machine \
    maxSurge maxUnavailable mountPath name namespace nodeAddress nodeName noProxy operator order owner path permissions \
    phase podCIDR podCIDRs polarity provider providerID registry renewTime reservedFor sandboxImage serviceAccountName \
    serviceDomain skipPhases status type unhealthyInRange unhealthyLessThanOrEqualTo until version waivedChecks";
/// Maps and lists that hold only labels, or the keys within a Secret that they refer to.
const HARMLESS_WITHIN: [&str; 7] =
    ["labels", "matchLabels", "matchExpressions", "nodeSelector", "taints", "tolerations", "secretKeyRef"];
/// Arguments of the kubelet that decide how a Node is found and reached.
const HARMLESS_ARGUMENTS: [&str; 5] = ["cloud-provider", "hostname-override", "node-ip", "node-labels", "provider-id"];

static SENSITIVE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)pass|token|secret$|credential|key$|keys$|keydata|kubeconfig$|auth$|userdata|^pin$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Shorter values of sensitive fields, and shorter words and lines of others, would match ordinary text.
const MIN_VALUE: usize = 6;
const MIN_WORD: usize = 8;
const MIN_LINE: usize = 16;

pub struct Redactor {
    taken: Secrets,
}

#[derive(Default)]
struct SecretCollector {
    taken: BTreeSet<String>,
    /// Words that are shown anyway, such as a cluster's name inside a command.
    shown: BTreeSet<String>,
}

impl Redactor {
    /// Takes the secrets out of the objects' own fields. Their text still needs [`Self::scrub_all`].
    pub fn strip<'a>(objects: impl IntoIterator<Item = &'a mut Value>) -> Result<Self> {
        let mut collector = SecretCollector::default();
        for (key, part) in objects.into_iter().filter_map(Value::as_object_mut).flatten() {
            match key.as_str() {
                "metadata" => collector.metadata(part),
                "status" => collector.status(key, part),
                _ => collector.spec(key, part, false),
            }
        }
        let taken = Secrets::new(collector.taken.difference(&collector.shown).map(String::as_str));
        Ok(Self { taken: taken.context("the objects hold too much text to be redacted, so no bundle was written")? })
    }

    pub fn scrub(&self, text: &str) -> String {
        output::text(self.taken.hide(text).as_bytes())
    }

    pub fn scrub_all(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_all(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub_all(field)),
            _ => {}
        }
    }
}

impl SecretCollector {
    fn metadata(&mut self, metadata: &mut Value) {
        let Some(fields) = metadata.as_object_mut() else { return };
        fields.remove("managedFields");
        for (key, value) in fields {
            if key == "annotations" { self.annotations(value) } else { self.show(value) }
        }
    }

    fn annotations(&mut self, annotations: &mut Value) {
        for (key, value) in annotations.as_object_mut().into_iter().flatten() {
            let domain = key.split_once('/').map_or("", |(domain, _)| domain);
            let is_ours = ["", "rudderpost.", "machine."].iter().any(|it| domain == format!("{it}cluster.x-k8s.io"))
                || domain == "machinedeployment.clusters.x-k8s.io"
                || domain.ends_with(".hook.machine.cluster.x-k8s.io");
            if key == LAST_APPLIED {
                *value = REDACTED.into();
            } else if !is_ours || key == PROXY_URL {
                self.take(value, SENSITIVE.is_match(key));
            }
        }
    }

    /// `is_sensitive` below a field whose name says so.
    fn spec(&mut self, key: &str, value: &mut Value, is_sensitive: bool) {
        // The configuration of a token is no secret, and has the token in a field of its own.
        let is_reference = key.ends_with("Ref") || key.ends_with("From") || key.starts_with("bootstrapToken");
        match value {
            _ if key == "annotations" => self.annotations(value),
            _ if HARMLESS_WITHIN.contains(&key) => self.show(value),
            Value::Object(fields) => {
                let name = fields.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
                let is_pointer = key == "secret" && fields.keys().all(|key| key == "name" || key == "key");
                let is_sensitive = is_sensitive || (SENSITIVE.is_match(key) && !is_reference && !is_pointer);
                for (key, field) in fields {
                    match key.as_str() {
                        "key" if is_pointer => self.show(field),
                        "value" if HARMLESS_ARGUMENTS.contains(&name.as_str()) => self.show(field),
                        "value" => self.spec(key, field, is_sensitive || SENSITIVE.is_match(&name)),
                        _ => self.spec(key, field, is_sensitive),
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.spec(key, item, is_sensitive)),
            Value::String(_) if !is_sensitive && HARMLESS.split(' ').any(|harmless| harmless == key) => {
                self.show(value)
            }
            Value::String(_) => self.take(value, is_sensitive || SENSITIVE.is_match(key)),
            Value::Number(_) if SENSITIVE.is_match(key) => self.take(value, true),
            _ => {}
        }
    }

    /// A status is what a diagnosis is read from, so a field of it is redacted only if its name is sensitive.
    fn status(&mut self, key: &str, value: &mut Value) {
        match value {
            _ if SENSITIVE.is_match(key) && !value.is_boolean() => self.take(value, true),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| self.status(key, field)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.status(key, item)),
            _ => {}
        }
    }

    fn show(&mut self, value: &Value) {
        for text in strings(value) {
            // A login stays a secret in any field.
            let login = text.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
            match login {
                Some((login, _)) => self.taken.extend([login.to_owned()]),
                None => self.shown.extend(words(text).chain([text]).map(str::to_owned)),
            }
        }
    }

    fn take(&mut self, value: &mut Value, is_sensitive: bool) {
        for text in strings(value) {
            let shortest = if is_sensitive { MIN_VALUE } else { MIN_LINE };
            let lines = text.lines().map(str::trim).filter(|line| line.len() >= shortest);
            let is_random = |word: &&str| {
                word.len() >= MIN_WORD
                    && word.contains(|c: char| c.is_ascii_digit())
                    && word.contains(char::is_alphabetic)
            };
            self.taken.extend(lines.chain(words(text).filter(is_random)).chain(named_secrets(text)).map(str::to_owned));
        }
        *value = REDACTED.into();
    }
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`=:@/,;()[]{}<>|&".contains(c)).filter(|word| !word.is_empty())
}

/// The words that follow one such as `--password`, and the password in a URL, however plain they look.
fn named_secrets(text: &str) -> impl Iterator<Item = &str> {
    let named = words(text).zip(words(text).skip(1)).filter(|(name, _)| SENSITIVE.is_match(name)).map(|(_, word)| word);
    let logins = text.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ', '\n']).next()?.rsplit_once('@'));
    let passwords = logins.map(|(login, _)| login.split_once(':').map_or(login, |(_, password)| password));
    named.chain(passwords).filter(|word| word.len() >= MIN_VALUE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn redacted(mut object: Value) -> (Value, Redactor) {
        let redactor = Redactor::strip([&mut object]).unwrap();
        redactor.scrub_all(&mut object);
        (object, redactor)
    }

    #[test]
    fn an_unknown_providers_secrets_go_whatever_their_fields_are_called() {
        let (object, _) = redacted(json!({
            "metadata": {"name": "a", "annotations": {"note": "PLANT", PROXY_URL: "http://PLANT", LAST_APPLIED: "PLANT"}},
            "data": {"x": "PLANT"},
            "spec": {
                "blob": ["PLANT"],
                "pin": 314159,
                "credentials": {"name": "PLANT"},
                "address": "https://PLANT@example.com",
                "env": [{"name": "A", "value": "PLANT"}],
                "template": {"metadata": {"annotations": {"note": "PLANT"}}},
            },
            "status": {"join": {"token": "PLANT"}, "adminKubeconfig": {"raw": "PLANT"}},
        }));
        assert!(!object.to_string().contains("PLANT") && !object.to_string().contains("314159"), "{object:#}");
    }

    #[test]
    fn what_explains_a_failure_stays() {
        let object = json!({
            "kind": "KubeadmConfig",
            "metadata": {"name": "a", "annotations": {"rudderpost.cluster.x-k8s.io/fenced": "moved"}},
            "spec": {
                "replicas": 3,
                "bootstrap": {"dataSecretName": "a"},
                "credentialsRef": {"name": "ssh-key"},
                "files": [{"path": "/etc/a", "contentFrom": {"secret": {"name": "a", "key": "b"}}}],
                "hostSelector": {"matchLabels": {"role": "worker"}},
                "kubeletExtraArgs": [{"name": "provider-id", "value": "toy://1"}],
                "users": [{"name": "ops", "lockPassword": true}],
            },
            "status": {"dataSecretName": "a", "conditions": [{"message": "Port 6443 is in use"}]},
        });
        assert_eq!(redacted(object.clone()).0, object);
    }

    #[test]
    fn what_a_failed_command_has_printed_of_the_spec_goes_too() {
        let (_, redactor) = redacted(json!({
            "metadata": {"name": "cluster-42a"},
            "spec": {
                "commands": ["join cluster-42a x7Kq92mfPz", "login --password swordfish", "curl http://me:marlins@h"],
                "files": [{"content": "short\nthe whole of a long line"}],
                "users": [{"passwd": "letmein"}],
            },
        }));
        let printed = "cluster-42a: x7Kq92mfPz, swordfish, marlins, letmein; short; the whole of a long line";
        assert_eq!(redactor.scrub(printed).replace(REDACTED, "_"), "cluster-42a: _, _, _, _; short; _");
    }
}

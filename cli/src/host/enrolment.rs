//! What `host add` writes for each destination, given the hosts that exist. Nothing here does I/O.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use rudderpost_api::MetaExt;
use rudderpost_ssh::api::{SSHHost, SSHHostSpec, SecretRef};
use serde_json::{Value, json};

use super::ROLE;
use crate::flags::Address;

pub const SSH_PORT: u16 = 22;
const DEFAULT_ROLE: &str = "worker";

pub fn port_of(host: &SSHHost) -> u16 {
    host.spec.port.and_then(|port| port.try_into().ok()).unwrap_or(SSH_PORT)
}

/// `[USER@]HOST[:PORT]`.
#[derive(Clone, Debug)]
pub struct Destination {
    user: Option<String>,
    address: Address,
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (user, address) = text.rsplit_once('@').map_or((None, text), |(user, address)| (Some(user), address));
        if user.is_some_and(|user| user.is_empty() || user.contains(|c: char| c <= ' ' || c == ':')) {
            return Err("the part before @ must be a user's name".to_owned());
        }
        Ok(Self { user: user.map(str::to_owned), address: address.parse()? })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl Destination {
    fn port(&self) -> u16 {
        self.address.port.unwrap_or(SSH_PORT)
    }

    fn is(&self, host: &SSHHost) -> bool {
        host.spec.address.parse::<Address>().is_ok_and(|it| it.host == self.address.host)
            && port_of(host) == self.port()
    }

    fn default_name(&self) -> String {
        let host = self.address.host.replace(['.', ':'], "-");
        // An IPv6 address may start or end with `::`.
        let pad = |needed: bool| if needed { "0" } else { "" };
        let port = if self.port() == SSH_PORT { String::new() } else { format!("-{}", self.port()) };
        format!("{}{host}{}{port}", pad(host.starts_with('-')), pad(host.ends_with('-')))
    }
}

/// What the flags say about every destination.
#[derive(Default)]
pub struct Settings {
    pub name: Option<String>,
    pub secret: String,
    pub labels: BTreeMap<String, String>,
    pub failure_domain: Option<String>,
    pub node_address: Option<String>,
}

#[derive(Debug)]
pub struct Enrolment {
    pub before: Option<SSHHost>,
    pub after: SSHHost,
}

impl Enrolment {
    /// A known address keeps its object, and every field that the flags leave out.
    pub fn plan(destination: &Destination, settings: &Settings, existing: &[SSHHost]) -> Result<Self, String> {
        let before = existing.iter().find(|host| destination.is(host));
        let name = settings.name.clone().unwrap_or_else(|| destination.default_name());
        let mut after = match (before, existing.iter().find(|host| host.name() == name)) {
            (Some(host), _) if settings.name.as_ref().is_some_and(|name| name != host.name()) => {
                return Err(format!("it is SSHHost {} already; leave --name out to change that one", host.name()));
            }
            (Some(host), _) if host.is_deleting() => {
                return Err(format!("SSHHost {} is being deleted; add it again once it is gone", host.name()));
            }
            (Some(host), _) => host.clone(),
            (None, Some(other)) => {
                return Err(format!(
                    "SSHHost {name} is another host, at {}; choose a name with --name",
                    other.spec.address
                ));
            }
            (None, None) => {
                let port = destination.address.port.map(i32::from);
                let mut host = SSHHost::new(
                    &name,
                    SSHHostSpec { address: destination.address.host.clone(), port, ..Default::default() },
                );
                host.metadata.labels = Some([(ROLE.to_owned(), DEFAULT_ROLE.to_owned())].into());
                host
            }
        };
        if !settings.labels.is_empty() {
            after.metadata.labels.get_or_insert_default().extend(settings.labels.clone());
        }
        after.spec.credentials_ref = SecretRef { name: settings.secret.clone() };
        after.spec.user = destination.user.clone().or(after.spec.user);
        after.spec.failure_domain = settings.failure_domain.clone().or(after.spec.failure_domain);
        after.spec.node_address = settings.node_address.clone().or(after.spec.node_address);
        Ok(Self { before: before.cloned(), after })
    }

    /// A merge patch of the fields that `host add` sets. The claim is not among them, so one that is made or
    /// released meanwhile stands.
    pub fn patch(&self, before: &SSHHost) -> Value {
        let spec = &self.after.spec;
        let mut patch = json!({
            "metadata": {"uid": before.metadata.uid, "labels": self.after.metadata.labels},
            "spec": {
                "credentialsRef": spec.credentials_ref,
                "user": spec.user,
                "failureDomain": spec.failure_domain,
                "nodeAddress": spec.node_address,
            },
        });
        if before.spec.host_keys.is_empty() {
            // The controller may pin a first key at the same moment.
            patch["metadata"]["resourceVersion"] = json!(before.metadata.resource_version);
            patch["spec"]["hostKeys"] = json!(spec.host_keys);
        }
        patch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(destination: &str, settings: &Settings, existing: &[SSHHost]) -> Result<Enrolment, String> {
        Enrolment::plan(&destination.parse().unwrap(), settings, existing)
    }

    fn claimed() -> SSHHost {
        serde_json::from_value(json!({
            "metadata": {"name": "rack1", "labels": {"role": "control-plane"}},
            "spec": {
                "address": "192.0.2.1", "user": "ops", "failureDomain": "a", "credentialsRef": {"name": "old"},
                "hostKeys": ["pinned"], "claim": {"id": "1", "machine": "m", "cluster": "c", "phase": "Held"},
            },
        }))
        .unwrap()
    }

    #[test]
    fn a_new_host_is_a_worker_named_after_its_address() {
        for (destination, name) in [
            ("root@192.0.2.1", "192-0-2-1"),
            ("me@corp@Rack1.example:2222", "rack1-example-2222"),
            ("[::1]:22", "0--1"),
        ] {
            let host = plan(destination, &Settings::default(), &[]).unwrap().after;
            assert_eq!((host.name(), host.label(ROLE)), (name, Some("worker")));
        }
    }

    #[test]
    fn adding_again_keeps_the_name_role_user_key_and_claim() {
        let settings =
            Settings { secret: "new".into(), labels: [("disk".into(), "ssd".into())].into(), ..Default::default() };
        let enrolment = plan("192.0.2.1:22", &settings, &[claimed()]).unwrap();
        assert_eq!(enrolment.after.name(), "rack1");
        assert_eq!(
            enrolment.patch(&claimed()),
            json!({
                "metadata": {"uid": null, "labels": {"role": "control-plane", "disk": "ssd"}},
                "spec": {"credentialsRef": {"name": "new"}, "user": "ops", "failureDomain": "a", "nodeAddress": null},
            })
        );
    }

    #[test]
    fn one_host_never_gets_two_objects_nor_one_object_another_host() {
        let named = |name: &str| Settings { name: Some(name.into()), ..Default::default() };
        assert!(plan("192.0.2.1", &named("other"), &[claimed()]).unwrap_err().contains("SSHHost rack1 already"));
        assert!(plan("192.0.2.2", &named("rack1"), &[claimed()]).unwrap_err().contains("another host"));
    }

    #[test]
    fn a_password_in_the_destination_is_refused() {
        assert!("root:hunter2@192.0.2.1".parse::<Destination>().is_err());
    }
}

//! Edits to the Secrets that a config draws on, from being noticed to being recorded as delivered.

use rudderpost_api::bootstrap::KubeadmConfigSpec;
use rudderpost_api::condition::edits::{NEEDS_REPLACEMENT, WAITING_TO_BE_APPLIED};
use rudderpost_api::operation::{Kind, LAST_UPDATE, Operation, Update};
use rudderpost_machines::edits::sha256;
use rudderpost_machines::operations;
use rudderpost_runtime::metadata;

use super::*;
use crate::{delivered, edits};

/// A Machine with a file and a password from the Secret `mine`, and the data that it has been given.
struct UpdateTarget {
    snapshot: Snapshot,
    data: Arc<Secret>,
}

impl UpdateTarget {
    fn new(control_plane: bool) -> Self {
        let from = |key| json!({"secret": {"name": "mine", "key": key}});
        let mut snapshot = snapshot(control_plane, true);
        snapshot.set_spec(json!({
            "files": [{"path": "/etc/token", "contentFrom": from("token")}, {"path": "/etc/plain", "content": "a"}],
            "users": [{"name": "ops", "passwdFrom": from("hash")}],
        }));
        let mut server = Self { snapshot, data: Arc::default() };
        server.set_secret("one", "$6$one");
        server.data = data(&plan(&server.snapshot, minute(0)));
        server.snapshot.machine().status = serde_json::from_value(json!({"nodeRef": {"name": "n"}})).unwrap();
        server
    }

    fn set_secret(&mut self, token: &str, hash: &str) {
        let secret =
            rudderpost_kubeadm::certificates::new_secret(Default::default(), [("token", token), ("hash", hash)]);
        self.snapshot.sources().user_secrets.insert("mine".into(), secret.into());
    }

    fn pending(&self) -> Option<Condition> {
        let Snapshot { config, machine: Some(machine), cluster: Some(cluster), sources: Some(sources), .. } =
            &self.snapshot
        else {
            panic!()
        };
        let mut pending = edits::of_spec(config, &self.data);
        pending.extend(edits::of_secrets(config, machine, cluster, sources, &self.data, minute(0)));
        pending.condition()
    }

    fn update(&mut self, update: Update, succeeds: bool) -> Value {
        self.update_to(self.snapshot.config.spec.clone(), update, succeeds)
    }

    /// Returns the update's document.
    fn update_to(&mut self, spec: KubeadmConfigSpec, update: Update, succeeds: bool) -> Value {
        let mut own = self.snapshot.config.clone();
        Arc::make_mut(&mut self.snapshot.config).spec = spec.clone();
        let update = Some(Update { version: "v1.34.3".parse().unwrap(), ..update });
        let operation = Operation { update, ..Operation::new(Kind::Update, "u".into(), minute(0)) };
        operations::record(self.snapshot.machine(), &operation);
        metadata::set_annotation(&mut Arc::make_mut(&mut self.snapshot.config).metadata, FOR_UPDATE, "u");
        (self.snapshot.running, self.snapshot.running_data) = (Some(own.clone()), Some(self.data.clone()));
        let staged = plan(&self.snapshot, minute(0));

        self.snapshot.data = Some(data(&staged));
        if succeeds {
            Arc::make_mut(&mut own).spec = spec;
            metadata::set_annotation(
                &mut Arc::make_mut(self.snapshot.running.as_mut().unwrap()).metadata,
                LAST_UPDATE,
                "u",
            );
        }
        if let [Action::Record(change)] = &plan(&self.snapshot, minute(0)).actions[..] {
            let written = serde_json::from_value(change.patch()["data"][delivered::DATA_KEY].clone()).unwrap();
            Arc::make_mut(&mut self.data).data.as_mut().unwrap().insert(delivered::DATA_KEY.into(), written);
        }
        (self.snapshot.config, self.snapshot.data) = (own, None);
        serde_saphyr::from_str(&document(&staged)).unwrap()
    }
}

fn middle_commands(document: &Value) -> Vec<&str> {
    let all: Vec<&str> = document["runcmd"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    all[2..all.len() - 1].to_vec()
}

fn applying() -> Update {
    Update { applies_edits: true, ..Default::default() }
}

#[test]
fn a_secrets_new_content_is_pending_until_an_update_that_was_asked_for_has_succeeded() {
    for has_record in [true, false] {
        let mut server = UpdateTarget::new(false);
        Arc::make_mut(&mut server.data)
            .data
            .as_mut()
            .unwrap()
            .retain(|key, _| has_record || key != delivered::DATA_KEY);
        assert_eq!(server.pending(), None);
        server.set_secret("two", "$6$two\n");
        let pending = server.pending().unwrap();
        assert_eq!(pending.reason, WAITING_TO_BE_APPLIED);
        assert_eq!(
            pending.message,
            "* Secret mine has new content for /etc/token\n* Secret mine has a new password for user ops"
        );

        assert_eq!(middle_commands(&server.update(Update::default(), true)), [""; 0]);
        server.update(applying(), false);
        assert_eq!(server.pending(), Some(pending));
        let set_password = format!("set_password 0 ops {}", sha256(b"$6$one"));
        let document = server.update(applying(), true);
        assert_eq!(middle_commands(&document), ["write_file 0 /etc/token", &set_password, "restart_kubelet"]);
        assert_eq!(document["write_files"][1]["content"], "two\n");
        assert_eq!(server.pending(), None);

        server.set_secret("one", "$6$two");
        assert_eq!(server.pending().unwrap().message, "* Secret mine has new content for /etc/token");
    }
}

#[test]
fn an_edit_to_the_config_itself_and_a_new_ca_need_a_new_machine() {
    let mut server = UpdateTarget::new(true);
    assert_eq!(server.pending(), None);
    Arc::make_mut(&mut server.snapshot.config).spec.pre_kubeadm_commands.push("true".into());
    server.snapshot.sources().cluster_secrets = snapshot(true, true).sources.unwrap().cluster_secrets;
    let pending = server.pending().unwrap();
    assert_eq!(pending.reason, NEEDS_REPLACEMENT);
    assert!(pending.message.contains("edited in preKubeadmCommands") && pending.message.contains("/pki/ca.crt"));
    assert_eq!(middle_commands(&server.update(applying(), true)), ["restart_kubelet"]);
    assert_eq!(server.pending(), Some(pending));
}

#[test]
fn a_file_that_an_update_leaves_behind_is_named_and_then_deleted() {
    let mut server = UpdateTarget::new(false);
    let mut spec = server.snapshot.config.spec.clone();
    spec.files.remove(0);
    assert_eq!(middle_commands(&server.update_to(spec, applying(), true)), ["restart_kubelet"]);
    let pending = server.pending().unwrap().message;
    assert!(pending.starts_with("* /etc/token was removed from") && pending.lines().count() == 1, "{pending}");
    assert_eq!(middle_commands(&server.update(Update::default(), true)), [""; 0]);
    assert_eq!(middle_commands(&server.update(applying(), true)), ["remove_file /etc/token", "restart_kubelet"]);
    assert_eq!(server.pending(), None);
}

#[test]
fn a_renewal_needs_none_of_the_users_secrets_and_applies_no_edit() {
    let mut server = UpdateTarget::new(true);
    server.snapshot.sources().user_secrets.clear();
    let document = server.update(Update { renews: true, only_renews: true, ..Default::default() }, true);
    let restart = "restart kube-apiserver kube-controller-manager kube-scheduler";
    assert_eq!(middle_commands(&document), ["renew_certificates /etc/kubernetes/pki", restart]);
    assert_eq!(document["bootcmd"], Value::Null);
}

#[test]
fn an_upgrade_first_checks_each_manifest_unless_it_may_overwrite_them() {
    let upgrade = Update { upgrades: true, ..Default::default() };
    let document = UpdateTarget::new(true).update(upgrade.clone(), true);
    let commands = document["bootcmd"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let checks: Vec<&str> = commands.filter(|command| command.starts_with("check_")).collect();
    assert_eq!((checks.len(), checks[1]), (4, "check_kube_apiserver_manifest"));
    let allowed = UpdateTarget::new(true).update(Update { overwrites_manifests: true, ..upgrade }, true);
    assert_eq!(allowed["bootcmd"], Value::Null);
}

//! `host add` and `host trust`.

use std::ffi::OsString;
use std::path::Path;

use k8s_openapi::api::core::v1::Secret;
use rudderpost_ssh::api::{HostState, SSHHost};
use rudderpost_ssh::transport::HostKey;
use rudderpost_tests::{Management, Run as Command, System, repository, rudderpost, rudderpost_path};
use serde_json::json;

use super::access::{SSHD, SUDO_USER, says, shows};
use super::bastion::BASTION;
use super::*;

fn fingerprint(lab: &Lab, host: u32) -> String {
    lab.console(host, "cat /etc/ssh/ssh_host_ed25519_key.pub").parse::<HostKey>().unwrap().fingerprint()
}

fn write(home: &Path, path: &str, text: &str) {
    std::fs::create_dir_all(home.join(path).parent().unwrap()).unwrap();
    std::fs::write(home.join(path), text).unwrap();
}

/// Becomes root with nothing but what is stored, as the manager would. Returns the host and its Secret's keys.
async fn stored(management: &Management, name: &str) -> (SSHHost, Vec<String>) {
    let host = management.api::<SSHHost>().get(name).await.unwrap();
    let secret = management.api::<Secret>().get(&host.spec.credentials_ref.name).await.unwrap();
    let (target, credentials) = (Target::of(&host).unwrap(), Credentials::from_secret(&secret).unwrap());
    Host::connect(&target, &credentials).await.unwrap().inspect(None).await.unwrap();
    (host, secret.data.unwrap().into_keys().collect())
}

#[tokio::test]
async fn an_inventory_and_ssh_config_enrol_hosts_behind_a_bastion_whose_new_key_host_trust_accepts() {
    let lab = Lab::start_with(3, System::Debian13);
    let management = Management::start().await;
    lab.ssh(1, &format!("{BASTION}\necho '{} three.lab.invalid' >>/etc/hosts", lab.private_address(3)));
    lab.ssh(3, &format!("{SUDO_USER}\n{SSHD}"));
    let home = management.scratch().join("home");
    write(&home, ".ssh/id_ed25519", &lab.private_key());
    write(&home, ".ssh/known_hosts", &format!("two {}\n", lab.host_key(2)));
    let (gate, two) = (lab.ipv6_address(1), lab.private_address(2));
    let config = format!("Host gate\n HostName {gate}\n User jump\nHost cp1\n HostName {two}\n HostKeyAlias two\n");
    write(&home, ".ssh/config", &config);
    let inventory = format!(
        "\u{feff}[kube_control_plane]\r\ncp1 ip={two}\r\n[kube_node]\r\n\
         w1 ansible_host=three.lab.invalid ansible_user=ops ansible_password='ops password'\r\n\
         [rack2]\r\nw1\r\n[all:vars]\r\nansible_ssh_common_args='-o ProxyJump=gate'\r\n"
    );
    write(&home, "hosts", &inventory);
    let add = |args: &[&str]| {
        let add = management.rudderpost(["host", "add", "--failure-domain-groups=rack*", "-f"]).arg(home.join("hosts"));
        add.env("HOME", &home).args(args)
    };
    let with_sudo = |args: &[&str]| add(args).args(["--sudo-password-file", "-"]).stdin("ops password\n");

    says(
        &add(&[]).fails(),
        &[&format!("bastion [{gate}]:22  ssh-ed25519 {}", fingerprint(&lab, 1)), "give it with --fingerprint"],
    );
    assert!(
        !lab.ssh(1, "journalctl -u ssh").contains("publickey for jump"),
        "a login came before the bastion's key was settled"
    );
    let refused = add(&["--yes"]).fails();
    says(&refused, &[&fingerprint(&lab, 3), "w1: ", "a password is required", "--sudo-password-file"]);
    assert!(!refused.contains(&fingerprint(&lab, 2)), "HostKeyAlias was not looked up:\n{refused}");

    let print = || with_sudo(&["--yes", "--dry-run", "-o", "yaml"]);
    says(&print().fails(), &["is not stored unless you name it", "no key to print"]);
    let printed = print().arg("-i").arg(home.join(".ssh/id_ed25519")).run();
    assert_eq!(management.kubectl(["get", "secrets,sshhosts", "-o", "name"]).ok(), "");
    management.apply(&printed.ok());
    let again = with_sudo(&[]).arg("-i").arg(home.join(".ssh/id_ed25519"));
    assert_eq!(again.ok(), "SSHHost cp1 unchanged\nSSHHost w1 unchanged\n");
    let (cp1, keys) = stored(&management, "cp1").await;
    assert_eq!((&cp1.metadata.labels.unwrap()["role"][..], cp1.spec.node_address), ("control-plane", Some(two)));
    assert_eq!(keys, ["ssh-privatekey"]);
    let (w1, keys) = stored(&management, "w1").await;
    assert_eq!(w1.spec.failure_domain.as_deref(), Some("rack2"));
    assert_eq!(keys, ["bastion-ssh-privatekey", "password", "sudo-password"]);

    for (bastion, message) in [
        (json!({"hostKeys": null}), "never trusted on first use"),
        (json!({"hostKeys": ["SHA256:abc"]}), "its type, a space and its data"),
        (json!({"address": "jump@gate"}), "fields of their own"),
    ] {
        let patch = json!({"spec": {"bastion": bastion}}).to_string();
        says(&management.kubectl(["patch", "sshhost/w1", "--type=merge", "-p", &patch]).fails(), &[message]);
    }

    let old = fingerprint(&lab, 1);
    lab.ssh(1, "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh");
    let new = fingerprint(&lab, 1);
    says(&with_sudo(&["--yes"]).fails(), &["the bastion", &old, &new, "rudderpost host trust"]);
    let trust = |args: &[&str]| management.rudderpost(["host", "trust", "w1"]).args(args);
    says(&trust(&[]).fails(), &[&old, &new, "behind it: cp1, w1", "give it with --fingerprint"]);
    trust(&["--fingerprint", &new]).ok();
    assert_eq!(stored(&management, "cp1").await.0.spec.host_keys, cp1.spec.host_keys);
    stored(&management, "w1").await;
}

#[tokio::test]
async fn a_chain_of_bastions_and_certificates_enrol_a_host_without_a_question() {
    let lab = Lab::start_with(3, System::Debian13);
    let management = Management::start().await;
    let home = management.scratch().join("home");
    write(&home, "lab", &lab.private_key());
    write(&home, "host.pub", &lab.host_key(3));
    let (one, two, three) = (lab.address(1), lab.private_address(2), lab.private_address(3));
    let script = format!(
        "cd \"$0\"; for key in ca user inner; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        ssh-keygen -q -s ca -I host -h -n {three} host.pub; ssh-keygen -q -s ca -I user -n root -V +52w user.pub"
    );
    Command::new("sh", ["-ec", &script]).arg(&home).ok();
    let read = |name: &str| std::fs::read_to_string(home.join(name)).unwrap();
    lab.ssh(1, &format!("{BASTION}\nusermod -s /bin/sh jump; chown -R jump /home/jump"));
    lab.ssh(2, &format!("echo '{}' >>/root/.ssh/authorized_keys", read("inner.pub").trim()));
    lab.put(3, "/etc/ssh/ca.pub", read("ca.pub"));
    lab.put(3, "/etc/ssh/host-cert.pub", read("host-cert.pub"));
    let settings = "TrustedUserCAKeys /etc/ssh/ca.pub\nHostCertificate /etc/ssh/host-cert.pub";
    lab.ssh(3, &format!("echo '{settings}' >/etc/ssh/sshd_config.d/0-test.conf; systemctl restart ssh"));
    let known = format!("{one} {}\n{two} {}\n", lab.host_key(1), lab.host_key(2));
    let config = format!(
        "Host outer\n HostName {one}\n User jump\n IdentityFile ~/lab\nHost inner\n HostName {two}\n IdentityFile ~/%n\n \
         User root\nHost box\n HostName {three}\nMatch final host {three}\n ProxyJump outer,inner\n"
    );
    write(&home, ".ssh/config", &config);
    let add = |authority: &str| {
        write(&home, ".ssh/known_hosts", &format!("{known}@cert-authority * {}", read(authority)));
        management.rudderpost(["host", "add", "box", "-i"]).arg(home.join("user")).env("HOME", &home).run()
    };
    says(&add("inner.pub").fails(), &["is not signed by a @cert-authority", "not in known_hosts"]);
    write(&home, ".ssh/config", &format!("RevokedHostKeys {}\n{config}", home.join("revoked").display()));
    for flags in ["-k -f revoked host-cert.pub", "-k -f revoked ca.pub"] {
        Command::new("sh", ["-ec", &format!("cd \"$0\"; ssh-keygen {flags}")]).arg(&home).ok();
        says(&add("ca.pub").fails(), &["is revoked"]);
    }
    write(&home, ".ssh/config", &config);
    let added = add("ca.pub");
    says(
        &added.stderr,
        &["expires at", &format!("authorised on bastion {one}:22"), &format!("authorised on bastion {two}:22")],
    );
    added.ok();
    let (host, keys) = stored(&management, "box").await;
    assert_eq!(keys, ["bastion-ssh-privatekey", "ssh-certificate", "ssh-privatekey"]);
    assert_eq!(host.spec.bastion.unwrap().hops().into_iter().map(|hop| hop.address).collect::<Vec<_>>(), [one, two]);
    assert_eq!(add("ca.pub").ok(), "SSHHost box unchanged\n");

    for bastion in [1, 2] {
        lab.console(bastion, "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh");
    }
    let fingerprints = [1, 2].map(|bastion| format!("--fingerprint={}", fingerprint(&lab, bastion)));
    management.rudderpost(["host", "trust", "box"]).args(fingerprints).ok();
    stored(&management, "box").await;
}

#[test]
fn an_inventory_whose_groups_are_unknown_makes_no_workers() {
    let home = tempfile::tempdir().unwrap();
    let add = rudderpost(["host", "add", "-f", "-", "-F", "none", "--dry-run"])
        .env("RUDDERPOST_STATE_DIR", home.path().join("state"));
    says(
        &add.stdin("[heads]\na ansible_host=127.0.0.1 ansible_port=1\n").fails(),
        &["a: none of its groups", "--control-plane-groups"],
    );
}

fn on_terminal(management: &Management, args: &[&str], dialogue: &[(&str, &str)]) -> Command {
    let script = repository().join("tests/tests/integration/ssh/terminal.py");
    let command = Command::new("python3", [OsString::from(script), rudderpost_path().into()]).args(["host", "add"]);
    command.args(args).env("RUDDERPOST_STATE_DIR", management.state_dir()).stdin(json!(dialogue).to_string())
}

#[tokio::test]
async fn a_terminal_is_asked_for_what_is_missing_and_an_agents_key_gives_way_to_a_dedicated_one() {
    let lab = Lab::start_with(3, System::Debian13);
    let management = Management::start().await;
    lab.ssh(3, &format!("{SUDO_USER}\n{SSHD}"));
    let locked = management.scratch().join("locked").display().to_string();
    std::fs::copy(lab.key_path(), &locked).unwrap();
    Command::new("ssh-keygen", ["-p", "-a", "1", "-N", "pass phrase", "-f", &locked]).ok();

    let three = [&format!("ops@{}", lab.ipv6_address(3)), "--name=three", "-i", &locked];
    let dialogue = [
        ("Trust them?", "y"),
        ("Passphrase of", "pass phrase"),
        ("Password of ops@", "ops password"),
        ("Password for sudo", "ops password"),
    ];
    let shown = on_terminal(&management, &three, &dialogue).ok();
    assert!(!shown.contains("pass phrase") && !shown.contains("ops password"), "{shown}");
    assert_eq!(stored(&management, "three").await.1, ["password", "sudo-password"]);

    let offline = || rudderpost(["host", "add", &lab.address(3), "--yes", "--dry-run", "-o", "json", "-i", &locked]);
    says(&offline().fails(), &["is encrypted: give its passphrase with --passphrase-file"]);
    says(&offline().args(["--passphrase-file", "-"]).stdin("other").fails(), &["its passphrase is wrong"]);
    says(
        &offline().args(["--passphrase-file", "-"]).stdin("pass phrase\r\n").ok(),
        &[r#""passphrase": "cGFzcyBwaHJhc2U=""#],
    );

    let socket = management.scratch().join("agent");
    let mut agent = Command::new("ssh-agent", ["-D", "-a"]).arg(&socket).spawn();
    eventually("the agent to listen", async || {
        Command::new("ssh-add", [lab.key_path()]).env("SSH_AUTH_SOCK", &socket).run().succeeded().then_some(())
    })
    .await;
    let two = [&lab.private_address(2), "--name=two", "--bastion", &lab.address(1), "--yes"];
    let add = |args: &[&str]| management.rudderpost(["host", "add"]).args(two).args(args).env("SSH_AUTH_SOCK", &socket);
    let authorized = || [1, 2].map(|host| lab.ssh(host, "cat .ssh/authorized_keys"));
    lab.ssh(2, "printf %s \"$(cat .ssh/authorized_keys)\" >k && cat k >.ssh/authorized_keys");
    let before = authorized();
    says(&add(&[]).fails(), &["only your ssh-agent logs in", "--install-key"]);
    says(&add(&["--dry-run", "-o", "yaml"]).fails(), &["no key to print"]);
    assert_eq!(add(&["--dry-run", "--install-key"]).ok(), "SSHHost two created (dry run)\n");
    assert_eq!(authorized(), before);

    on_terminal(&management, &two, &[("Make a dedicated key", "y")]).env("SSH_AUTH_SOCK", &socket).ok();
    let after = authorized();
    assert_eq!(after.each_ref().map(|keys| keys.lines().count()), [2, 2]);
    says(&after[0], &["\nrestrict,port-forwarding,command=\"false\" ssh-ed25519 "]);
    management.kubectl(["delete", "sshhost/two"]).ok();
    assert_eq!(add(&["--install-key"]).ok(), "SSHHost two created\n");
    agent.terminate();
    for flags in [&[][..], &["--install-key"]] {
        assert_eq!(add(flags).ok(), "SSHHost two unchanged\n");
    }
    assert_eq!(authorized(), after);
    assert_eq!(stored(&management, "two").await.0.spec.credentials_ref.name, "ssh-key-dedicated");
}

#[tokio::test]
async fn a_key_that_was_only_found_is_never_stored_and_lets_a_dedicated_one_in() {
    let lab = Lab::start_with(2, System::Debian13);
    let management = Management::start().await;
    let home = management.scratch().join("home");
    write(&home, ".ssh/config", "IdentityFile ~/.ssh/personal\n");
    let personal = home.join(".ssh/personal");
    std::fs::copy(lab.key_path(), &personal).unwrap();
    Command::new("ssh-keygen", ["-p", "-a", "1", "-N", "pass phrase", "-f"]).arg(&personal).ok();
    let add = |args: &[&str]| {
        let add = management.rudderpost(["host", "add", "--yes", "--passphrase-file", "-"]).args(args);
        add.env("HOME", &home).stdin("pass phrase\n").ok()
    };
    let authorized = || [1, 2].map(|host| lab.ssh(host, "cat .ssh/authorized_keys").lines().count());

    let behind_bastion = [&lab.private_address(2), "--name=two", "--bastion", &lab.address(1)];
    add(&[&behind_bastion[..], &["--dry-run"]].concat());
    assert_eq!(authorized(), [1, 1]);
    add(&behind_bastion);
    add(&[&lab.address(1), "--name=one"]);
    assert_eq!(add(&behind_bastion), "SSHHost two unchanged\n");
    assert_eq!(authorized(), [3, 2]);
    for name in ["one", "two"] {
        assert_eq!(stored(&management, name).await.1, ["bastion-ssh-privatekey", "ssh-privatekey"]);
    }
    let secrets = management.api::<Secret>().list(&Default::default()).await.unwrap().items;
    let [Secret { data: Some(data), .. }] = &secrets[..] else { panic!("there are {} Secrets", secrets.len()) };
    let personal = std::fs::read(personal).unwrap();
    assert!(data.values().all(|value| value.0 != personal));

    // The upgrade step for a host whose Secret has the personal key.
    let change =
        |flags: &[&str]| management.rudderpost(["host", "add", &lab.address(1), "--name=one"]).args(flags).run();
    change(&["-i", lab.key_path().to_str().unwrap()]).ok();
    let replaced = change(&["--install-key"]);
    says(&replaced.stderr, &["No SSHHost uses Secret ssh-key-", "kubectl delete secret"]);
}

#[tokio::test]
async fn a_host_reinstalled_at_the_same_address_is_sent_nothing_until_host_trust() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    management.rudderpost(["host", "add", &lab.address(1), "--name=h", "--yes", "-i"]).arg(lab.key_path()).ok();
    let trust = |args: &[&str]| management.rudderpost(["host", "trust", "h"]).args(args);
    says(&trust(&[]).ok(), &["unchanged"]);

    let old = fingerprint(&lab, 1);
    lab.install(1, System::Kubernetes);
    let new = fingerprint(&lab, 1);
    let logins = || lab.console(1, "journalctl --sync; journalctl -u ssh").matches("Accepted").count();
    let before = logins();
    let _manager = management.spawn_manager(&["--controllers", "ssh"]);
    says(&shows(&management, "h", "HostKeyMismatch").await, &[&old, &new, "rudderpost host trust"]);
    says(&trust(&[]).fails(), &[&old, &new, "No machine holds it", "give it with --fingerprint"]);
    says(&trust(&["--yes", "--fingerprint", &old]).fails(), &["no --fingerprint names"]);
    assert_eq!(logins(), before);

    assert_eq!(trust(&["--fingerprint", &new]).ok(), format!("SSHHost h trusts {new}\n"));
    management.wait_for::<SSHHost>("h", "Available", |host| host.state() == HostState::Available).await;
}

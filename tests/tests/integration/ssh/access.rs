//! Logging in and becoming root.

use std::time::Duration;

use rudderpost_api::Conditioned;
use rudderpost_api::condition::READY;
use rudderpost_ssh::api::{SSHHost, SSHMachine};
use rudderpost_ssh::transport::{Connection, Error, HostKey, fetch_host_key};
use rudderpost_tests::{Management, PATIENCE, Run as Command, System, repository};
use serde_json::{Value, json};

use super::bastion::BASTION;
use super::*;

const CORE: &str = "cluster.x-k8s.io/v1beta2";
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta2";

/// The test's deliberate failures would otherwise get its address shut out.
pub const SSHD: &str =
    "printf 'PerSourcePenalties no\\nPasswordAuthentication yes\\n' >/etc/ssh/sshd_config.d/0-test.conf
    ssh-keygen -q -t ecdsa -N '' -f /etc/ssh/ssh_host_ecdsa_key
    ssh-keygen -q -t rsa -b 2048 -N '' -f /etc/ssh/ssh_host_rsa_key
    systemctl restart ssh";

pub const SUDO_USER: &str = "useradd -m ops && echo 'ops:ops password' | chpasswd
    echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops";

#[track_caller]
pub fn says(text: &str, expected: &[&str]) {
    for part in expected {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

pub async fn refusal(target: &Target, credentials: &Credentials) -> Error {
    let inspect = async { Host::connect(target, credentials).await?.inspect(None).await };
    inspect.await.unwrap_err()
}

#[tokio::test]
async fn logs_in_with_ed25519_ecdsa_and_rsa_keys_and_only_to_a_pinned_key() {
    let lab = Lab::start(2);
    lab.ssh(1, SSHD);
    let (root, lab_key) = (target(&lab, 1), key(&lab.private_key()));

    assert_eq!(fetch_host_key(&root, &Default::default()).await.unwrap(), root.host_keys[0]);
    for kind in ["ecdsa", "rsa"] {
        let pin: HostKey = lab.ssh(1, &format!("cat /etc/ssh/ssh_host_{kind}_key.pub")).parse().unwrap();
        let mut host = Host::connect(&Target { host_keys: vec![pin], ..root.clone() }, &lab_key).await.unwrap();
        let facts = host.inspect(None).await.unwrap().facts;
        assert_eq!((facts.hostname.as_str(), facts.address), ("host1", Some(lab.address(1))));
    }
    let wrong_pin = Target { host_keys: target(&lab, 2).host_keys, user: "intruder".into(), ..root.clone() };
    let message = refusal(&wrong_pin, &lab_key).await.to_string();
    assert!([&root, &wrong_pin].iter().all(|target| message.contains(&target.host_keys[0].fingerprint())), "{message}");
    assert!(!lab.ssh(1, "journalctl -u ssh").contains("intruder"), "a login was tried before the key was checked");

    for options in ["-t ed25519", "-t ecdsa", "-t rsa -b 2048", "-t rsa -b 2048 -m PEM"] {
        let locked = key(&lab.ssh(1, &format!("rm -f k; ssh-keygen -q -a 1 {options} -N 'pass phrase' -f k; cat k")));
        assert!(matches!(refusal(&root, &locked).await, Error::InvalidCredentials(_)), "{options}");
        let unlocked = Credentials { passphrase: Some("pass phrase".into()), ..locked };
        assert!(matches!(refusal(&root, &unlocked).await, Error::AuthenticationFailed { .. }), "{options}");
        lab.ssh(1, "cat k.pub >>.ssh/authorized_keys");
        Host::connect(&root, &unlocked).await.unwrap();
    }
}

fn ops(lab: &Lab, sudo_password: Option<&str>) -> (Target, Credentials) {
    let (password, sudo_password) = (Some("ops password".into()), sudo_password.map(Into::into));
    (Target { user: "ops".into(), ..target(lab, 1) }, Credentials { password, sudo_password, ..Default::default() })
}

#[tokio::test]
async fn a_sudo_user_gets_the_same_result_as_root_from_subshells_pipes_quotes_and_a_redirect() {
    let lab = Lab::start_with(1, System::Debian13);
    lab.ssh(1, &format!("{SUDO_USER}\n{SSHD}"));
    // Were the password ever to reach a shell, it would leave a file.
    lab.put(1, "/usr/local/bin/ops", "#!/bin/sh\ntouch /password-ran\n");
    lab.ssh(1, "chmod 755 /usr/local/bin/ops");
    let command =
        r#"(id -un && echo "it's $(echo '$HOME')") | tr a-z A-Z >/root/result; cat /root/result; rm /root/result"#;
    let result = async |(target, credentials): (Target, Credentials)| {
        let mut connection = Connection::open(&target, &credentials).await.unwrap();
        String::from_utf8(connection.run_as_root(command.into(), None, PATIENCE).await.unwrap()).unwrap()
    };
    let expected = "ROOT\nIT'S $HOME\n";
    assert_eq!(result((target(&lab, 1), key(&lab.private_key()))).await, expected);
    assert_eq!(result(ops(&lab, Some("ops password"))).await, expected);

    let (user, credentials) = ops(&lab, Some("ops password"));
    let mut host = Host::connect(&user, &credentials).await.unwrap();
    let document = format!("runcmd: [{}]", json!(command.replace("rm /root/result", "true")));
    assert_eq!(run(&mut host, "claim0001", &document).await, Run::Succeeded);
    assert_eq!(lab.ssh(1, "cat /root/result"), expected);

    lab.put(1, "/etc/sudoers.d/ops", "ops ALL=(ALL) NOPASSWD: ALL\n");
    assert_eq!(result(ops(&lab, None)).await, expected);
    host.clean("claim0001").await.unwrap();
    lab.ssh(1, "test ! -e /password-ran && test ! -e /var/lib/rudderpost");
}

#[tokio::test]
async fn a_missing_or_wrong_sudo_password_fails_at_once_and_no_script_reaches_the_prompt() {
    let lab = Lab::start_with(1, System::Debian13);
    let record = "auth optional pam_exec.so quiet expose_authtok /usr/bin/tee -a /tmp/typed";
    lab.ssh(1, &format!("{SUDO_USER}\nsed -i '1a {record}' /etc/pam.d/sudo\n{SSHD}"));
    for (password, cause) in [(None, "a password is required"), (Some("wrong"), "it refused the password")] {
        let (user, credentials) = ops(&lab, password);
        // A wait at the prompt would end as Unreachable.
        let error = refusal(&user, &credentials).await;
        assert!(matches!(error, Error::SudoFailed { .. }) && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(lab.ssh(1, "tr -d '\\0' </tmp/typed"), "wrong");

    let (user, credentials) = ops(&lab, None);
    let wrong = Credentials { password: Some("wrong".into()), ..credentials };
    assert!(matches!(refusal(&user, &wrong).await, Error::AuthenticationFailed { .. }));
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> String {
    let field = if kind == "Secret" { "stringData" } else { "spec" };
    format!("---\n{}\n", json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, field: spec}))
}

/// The message of the SSHHost's `Ready`, once that has this reason.
pub async fn shows(management: &Management, name: &str, reason: &str) -> String {
    let check = |host: &SSHHost| host.condition(READY).is_some_and(|ready| ready.reason == reason);
    management.wait_for(name, reason, check).await.condition(READY).unwrap().message.clone()
}

#[tokio::test]
async fn dropped_packets_end_in_a_timeout_that_delays_no_other_host_and_a_restarted_sshd_is_reached_again() {
    let lab = Lab::start(2);
    let management = Management::start().await;
    let host = |name: &str, number| {
        let spec = json!({"address": lab.address(number), "credentialsRef": {"name": "key"}, "hostKeys": [lab.host_key(number)]});
        object(INFRASTRUCTURE, "SSHHost", name, spec)
    };
    let (dark, lit) = (host("dark", 1), host("lit", 2));
    let mut open = Connection::open(&target(&lab, 1), &key(&lab.private_key())).await.unwrap();
    // Without a neighbour's address, the kernel would report the loss before any deadline.
    let known = ["neighbour", "change", &lab.address(1), "dev", "br0", "nud", "permanent"];
    Command::new("ip", known).ok();
    let neighbour = Command::new("ip", ["neighbour", "show", &lab.address(1), "dev", "br0"]).ok();
    lab.ssh(2, &format!("ip neighbour replace dev eth0 {}", neighbour.replace("PERMANENT", "nud permanent")));
    let (behind, lab_key) =
        (Target { bastion: Some(target(&lab, 2).into()), ..target(&lab, 1) }, key(&lab.private_key()));
    lab.unplug(1);
    let through_bastion = tokio::spawn(async move { refusal(&behind, &lab_key).await.to_string() });
    let _manager = management.spawn_manager(&["--controllers", "ssh"]);
    management.apply(&(object("v1", "Secret", "key", json!({"ssh-privatekey": lab.private_key()})) + &dark));
    let is_dialling = || !Command::new("ss", ["-Htn", "state", "syn-sent", "dst", &lab.address(1)]).ok().is_empty();
    eventually("the manager to dial", async || is_dialling().then_some(())).await;

    management.apply(&lit);
    shows(&management, "lit", "Available").await;
    let waiting = management.api::<SSHHost>().get("dark").await.unwrap();
    assert!(waiting.condition(READY).is_none_or(|it| it.reason != "HostUnreachable"), "one host waited for the other");
    let error = open.run_as_root("true".into(), None, Duration::from_secs(2)).await.unwrap_err();
    says(&error.to_string(), &["no answer within 2 seconds"]);
    says(&shows(&management, "dark", "HostUnreachable").await, &["no answer within 10 seconds"]);
    let silent = format!("{}:22 (behind the bastion {}:22): no answer within 10", lab.address(1), lab.address(2));
    says(&through_bastion.await.unwrap(), &[&silent]);

    lab.console(1, "systemctl restart ssh");
    lab.plug(1);
    shows(&management, "dark", "Available").await;
}

#[tokio::test]
async fn no_key_passphrase_password_or_token_shows_in_logs_events_conditions_or_a_process_list() {
    const TOKEN: &str = "abcdef.0123456789abcdef";
    let lab = Lab::start(2);
    let management = Management::start().await;
    lab.ssh(1, &format!("{BASTION}\n{SSHD}"));
    lab.ssh(2, &format!("{SUDO_USER}\n{SSHD}"));
    // The host refuses this key, so the password is used as well.
    let locked = lab.ssh(2, "ssh-keygen -q -a 1 -t ed25519 -N 'pass phrase' -f k && cat k");
    let library = management.scratch().join("record.so");
    let source = repository().join("tests/tests/integration/ssh/record_execs.c");
    Command::new("cc", ["-shared", "-fPIC", "-o"]).arg(&library).arg(source).ok();
    for host in [1, 2] {
        lab.put(host, "/usr/lib/record.so", std::fs::read(&library).unwrap());
        lab.console(host, "install -m 666 /dev/null /execs && echo /usr/lib/record.so >/etc/ld.so.preload");
    }

    let mut manager = management.spawn_manager(&["--controllers", "core,ssh", "-v", "10"]);
    let login = |sudo: &str| {
        let data = json!({
            "ssh-privatekey": locked, "passphrase": "pass phrase", "password": "ops password", "sudo-password": sudo,
            "bastion-password": "jump-password",
        });
        object("v1", "Secret", "login", data)
    };
    let bastion = json!({"address": lab.address(1), "user": "jump", "hostKeys": [lab.host_key(1)]});
    let spec = json!({
        "address": lab.private_address(2), "user": "ops", "credentialsRef": {"name": "login"},
        "hostKeys": [lab.host_key(2)], "bastion": bastion,
    });
    management.apply(&(login("mistyped-secret") + &object(INFRASTRUCTURE, "SSHHost", "h", spec)));
    let mut shown = shows(&management, "h", "SudoFailed").await;

    let files = json!([{"path": "/etc/kubernetes/join", "content": format!("token: {TOKEN}\n{locked}")}]);
    let data = format!("#cloud-config\nwrite_files: {files}\nruncmd: ['cat /etc/kubernetes/join', 'false']");
    let reference = |kind| json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": kind, "name": "c"});
    let machine = json!({"clusterName": "c", "bootstrap": {"dataSecretName": "data"}, "infrastructureRef": reference("SSHMachine")});
    let objects = [
        login("ops password"),
        object("v1", "Secret", "data", json!({"value": data})),
        object(CORE, "Cluster", "c", json!({"infrastructureRef": reference("SSHCluster")})),
        object(INFRASTRUCTURE, "SSHCluster", "c", json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 1}})),
        object(CORE, "Machine", "c", machine),
        object(INFRASTRUCTURE, "SSHMachine", "c", json!({})),
    ];
    management.apply(&objects.concat());
    let failed = |machine: &SSHMachine| machine.condition(READY).is_some_and(|it| it.reason == "BootstrapFailed");
    management.wait_for("c", "BootstrapFailed", failed).await;
    let everything = || management.kubectl(["get", "clusters,machines,sshmachines,sshhosts,events", "-o", "json"]).ok();
    shown += &everything();
    assert!(!shown.contains("token: "), "a step's output has reached an object");
    shown += &management.rudderpost(["logs", "host", "h"]).ok();
    management.kubectl(["delete", "machine/c"]).ok();
    shows(&management, "h", "Available").await;
    shown += &(everything() + &manager.terminate().stderr);
    shown += &[1, 2].map(|host| lab.console(host, "cat /execs")).concat();

    says(&shown, &["token: [redacted]", "cleaned SSHHost h", "sudo -S -p", "cat /etc/kubernetes/join "]);
    let secrets =
        [TOKEN, "pass phrase", "ops password", "jump-password", "mistyped-secret", locked.lines().nth(3).unwrap()];
    for secret in secrets {
        // Secrets travel in base64, which has three spellings, depending on where in a text they begin.
        let spellings = (0..3).map(|skip| base64(&secret.as_bytes()[skip..]));
        for spelling in spellings.chain([secret.to_owned()]) {
            assert_eq!(shown.lines().find(|line| line.contains(&spelling)), None, "{secret} was shown");
        }
    }
}

/// Without the last bytes, whose spelling depends on what follows them.
fn base64(bytes: &[u8]) -> String {
    json!(k8s_openapi::ByteString(bytes[..bytes.len() / 3 * 3].into())).as_str().unwrap().to_owned()
}

//! `host add` and `host list`, against a real sshd.

use rudderpost_tests::{Lab, Management, Run};
use serde_json::{Value, json};

use super::assert_says;

const FINGERPRINT: &str = "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d' ' -f2";

#[tokio::test]
async fn host_add_pins_only_vouched_keys_and_is_safe_to_repeat() {
    let lab = Lab::start(2);
    let management = Management::start().await;
    let (first, second) = (lab.address(1), lab.address(2));
    let name = first.replace('.', "-");
    let add = |args: &[&str]| management.rudderpost(["host", "add", "-i"]).arg(lab.key_path()).args(args);
    let hosts = || {
        serde_json::from_str::<Value>(&management.rudderpost(["host", "list", "-o", "json"]).ok()).unwrap()["items"]
            .clone()
    };
    let fingerprint = |host| lab.ssh(host, FINGERPRINT).trim().to_owned();

    assert_says(&add(&[&first]).fails(), &[&fingerprint(1), "give it with --fingerprint"]);
    assert_says(&add(&[&first, "--yes", "--fingerprint", &fingerprint(2)]).fails(), &["which no --fingerprint names"]);
    let problems = add(&["--yes", &first, &format!("{second}:2222")]).fails();
    assert_says(&problems, &["no host was added", &format!("{second}:2222: cannot reach")]);
    let other_key = management.scratch().join("other");
    Run::new("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&other_key).ok();
    let with_other_key = || management.rudderpost(["host", "add", "--yes", &first, "-i"]);
    assert_says(&with_other_key().arg(&other_key).fails(), &["refused the"]);
    assert_says(&with_other_key().arg(other_key.with_extension("pub")).fails(), &["without .pub"]);
    let printed = add(&[&first, "--yes", "--dry-run", "-o", "yaml"]).ok();
    management.kubectl(["apply", "--dry-run=server", "-f", "-"]).stdin(printed).ok();
    assert_eq!(hosts(), json!([]));
    assert_eq!(management.kubectl(["get", "secrets", "-o", "name"]).ok(), "");

    add(&[&format!("root@{first}"), "--role", "control-plane", "--fingerprint", &fingerprint(1), "--secret", "key"])
        .ok();
    add(&[&second, "--failure-domain", "rack2", "--known-hosts"]).arg(lab.known_hosts()).ok();
    assert!(lab.host_key(1).starts_with(hosts()[0]["spec"]["hostKeys"][0].as_str().unwrap()));
    assert_eq!(hosts()[1]["metadata"]["labels"], json!({"role": "worker"}));
    assert_eq!(hosts()[1]["spec"]["failureDomain"], "rack2");
    let manifest = management.rudderpost(["generate", "cluster", "demo", "--kubernetes-version", "1.33.4"]).ok();
    assert_says(&manifest, &[&format!("host: {first}"), "version: v1.33.4"]);

    let claim = json!({"id": "0123456789abcdef", "machine": "m", "cluster": "demo", "phase": "Held"});
    management
        .kubectl(["patch", "sshhost", &name, "--type=merge", "-p", &json!({"spec": {"claim": claim}}).to_string()])
        .ok();
    assert_eq!(add(&[&first, "--secret", "key"]).ok(), format!("SSHHost {name} unchanged\n"));
    assert_says(&with_other_key().arg(&other_key).args(["--secret", "key"]).fails(), &["holds another key"]);
    management.rudderpost(["host", "add", &first, "--secret", "key", "-l", "disk=ssd"]).ok();
    let before = hosts()[0].clone();
    assert_eq!(before["spec"]["claim"], claim);
    assert_eq!(before["metadata"]["labels"], json!({"role": "control-plane", "disk": "ssd"}));
    assert_says(&management.rudderpost(["host", "list"]).ok(), &[&name, "control-plane", "demo"]);

    let old = fingerprint(1);
    let new = lab.ssh(1, &format!("rm /etc/ssh/ssh_host_*; ssh-keygen -A >&2; systemctl restart ssh; {FINGERPRINT}"));
    assert_says(&add(&[&first, "--yes", "--fingerprint", new.trim()]).fails(), &[&old, new.trim()]);
    assert_eq!(hosts()[0], before);
}

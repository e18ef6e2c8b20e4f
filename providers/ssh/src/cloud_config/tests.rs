//! Compiled scripts run here in a real shell. Every command and file stays inside a temporary folder.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use secrecy::ExposeSecret;
use tempfile::TempDir;

use super::*;
use crate::api::CommandFailurePolicy::{Continue, Fail};

struct Sandbox(TempDir);

impl Sandbox {
    /// `@` in the document stands for the folder.
    fn run(document: &str, policy: CommandFailurePolicy) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.run_again(document, policy);
        sandbox
    }

    fn run_again(&self, document: &str, policy: CommandFailurePolicy) {
        let folder = self.0.path();
        let data = format!("## template: jinja\n#cloud-config\n{}", document.replace('@', folder.to_str().unwrap()));
        let script = compile(data.as_bytes(), &variables(), &Options { policy, ..Default::default() }).unwrap();
        fs::write(folder.join("script"), script.expose_secret()).unwrap();
        Command::new("/bin/sh").arg(folder.join("script")).arg(folder).output().unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    /// The last step and the verdict.
    fn outcome(&self) -> String {
        let journal = self.read("journal");
        let step = journal.lines().rev().find_map(|line| line.strip_prefix("begin ")).unwrap_or_default();
        format!("{step}: {}", journal.lines().last().unwrap())
    }
}

fn variables() -> Variables {
    Variables {
        second_node_address: None,
        hostname: "host".into(),
        machine_id: "id".into(),
        instance_id: "claim".into(),
        provider_id: "ssh://host/claim".into(),
        node_address: Some("192.0.2.1".into()),
        failure_domain: None,
    }
}

fn refusal(data: &str) -> String {
    compile(data.as_bytes(), &variables(), &Options::default()).unwrap_err().to_string()
}

fn gzip(bytes: &[u8]) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    BASE64_STANDARD.encode(encoder.finish().unwrap())
}

#[test]
fn sections_run_in_cloud_inits_order_and_entries_share_a_shell() {
    let document = r#"
runcmd:
- export NAME={{ ds.meta_data.local_hostname }}; cd @
- if [ "$NAME" = "{{ v1.local_hostname }}" ]; then
- echo "runcmd $NAME" >>order
- fi
- [sh, -c, 'printf "%s|%s\n" "$0" "$1" >>order', "$NAME; it's", 5]
write_files: [{path: "@/order", content: "file\n", append: true, owner: ""}]
bootcmd: ["echo bootcmd >>@/order"]
"#;
    let sandbox = Sandbox::run(document, Fail);
    assert_eq!(sandbox.read("order"), "bootcmd\nfile\nruncmd host\n$NAME; it's|5\n", "{}", sandbox.read("log"));
    assert_eq!(sandbox.outcome(), "runcmd[4] (sh): end success");
    assert!(!sandbox.0.path().join("script").exists());
}

#[test]
fn a_second_start_runs_nothing() {
    let document = "runcmd: ['echo ran >>@/count']";
    let sandbox = Sandbox::run(document, Fail);
    sandbox.run_again(document, Fail);
    assert_eq!(sandbox.read("count"), "ran\n");
}

#[test]
fn files_arrive_byte_for_byte_in_every_encoding() {
    let bytes: Vec<u8> = (0..=255).collect();
    let (plain, zipped) = (BASE64_STANDARD.encode(&bytes), gzip(&bytes));
    let document = format!(
        r#"
write_files:
- {{path: "@/a b/$(x)'", encoding: b64, content: "{plain}", owner: "", permissions: "0640"}}
- {{path: "@/zipped", encoding: gzip+base64, content: "{zipped}", owner: "", permissions: 0700}}
- {{path: "@/tagged", encoding: gzip, content: !!binary "{zipped}", owner: ""}}
- {{path: "@/replaced", content: "a longer text", owner: ""}}
- {{path: "@/replaced", content: !!binary "{plain}", owner: ""}}
"#
    );
    let sandbox = Sandbox::run(&document, Fail);
    for (name, mode) in [("a b/$(x)'", 0o640), ("zipped", 0o700), ("tagged", 0o644), ("replaced", 0o644)] {
        let path = sandbox.0.path().join(name);
        assert_eq!(fs::read(&path).unwrap(), bytes, "{name}");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o7777, mode, "{name}");
    }
}

#[test]
fn a_failed_entry_ends_the_run_unless_the_policy_says_to_continue() {
    let document = "runcmd: ['TOKEN=hunter2 sh -c \"exit 7\"', 'echo later >@/later']";
    let strict = Sandbox::run(document, Fail);
    assert_eq!((strict.outcome().as_str(), strict.read("later").as_str()), ("runcmd[0]: end failure 7", ""));
    let lenient = Sandbox::run(document, Continue);
    assert_eq!(lenient.outcome(), "runcmd[1] (echo): end success");
}

#[test]
fn some_failures_end_the_run_under_any_policy() {
    for (document, outcome) in [
        ("runcmd: ['kubeadm() { return 3; }', 'kubeadm join', 'echo']", "runcmd[1] (kubeadm join): end failure 3"),
        ("runcmd: ['set -e', 'false; echo', 'echo']", "runcmd[1]: end failure 1"),
        ("runcmd: ['echo', 'if true; then', 'echo']", "runcmd[1] (if): end failure 2"),
        ("runcmd: ['exit 0', ': /run/cluster-api/bootstrap-success.complete']", "success check: end failure 1"),
        ("write_files: [{path: '@/journal/x'}]", "/journal/x): end failure 1"),
    ] {
        let actual = Sandbox::run(document, Continue).outcome();
        assert!(actual.ends_with(outcome), "{document} gave {actual}");
    }
}

#[test]
fn refuses_by_name_what_it_cannot_honour_and_shows_no_value() {
    let jinja = |body: &str| format!("## template: jinja\n#cloud-config\n{body}");
    for (data, expected) in [
        (r#"{"ignition": {"version": "3.3.0"}, "x": "hunter2"}"#.to_owned(), "Ignition"),
        ("#!/bin/sh\necho hunter2".to_owned(), "#cloud-config"),
        (jinja("packages: [hunter2]\napt: {}"), "uses apt, packages, but only"),
        (jinja("write_files: [{path: /a, source: hunter2}]"), "write_files[0] uses source"),
        (jinja("write_files: [{path: /a, content: hunter2, encoding: b64}]"), "write_files[0].content is not valid"),
        (jinja("write_files: [{path: /a, permissions: 'hunter2'}]"), "write_files[0].permissions"),
        (jinja("write_files: [{path: /a, permissions: 644}]"), "permissions must be octal and in quotes"),
        (jinja("runcmd:\n\t- hunter2"), "indent with spaces"),
        (jinja("write_files: [{content: hunter2}]"), "write_files[0].path"),
        (jinja("runcmd:\n- ok\n- echo hunter2: x"), "runcmd[1] must be a string"),
        (jinja("runcmd: [\"hunter2\\0\"]"), "runcmd[0] holds a NUL"),
        (jinja("runcmd: [a]\nruncmd: [hunter2]"), "line 4"),
        (jinja("runcmd: ['hunter2 {{ ds.meta_data.region }}']"), "line 3 uses the Jinja variable ds.meta_data.region,"),
        (jinja("runcmd: ['hunter2 {{ nope.x }}']"), "variable nope.x,"),
        (jinja("runcmd: ['hunter2 {{ .Name }}']"), "the Jinja on line 3"),
    ] {
        let message = refusal(&data);
        assert!(message.contains(expected) && !message.contains("hunter2"), "{data}\ngave: {message}");
    }
}

#[test]
fn refuses_disks_mounts_users_and_time_servers_that_cannot_work() {
    for (body, expected) in [
        ("disk_setup: {/dev/sdb: {layout: true, hunter: 2}}", "disk_setup./dev/sdb uses hunter,"),
        ("disk_setup: {/dev/sdb: {layout: remove}}", "disk_setup./dev/sdb.layout must be true"),
        ("disk_setup: {/dev/sdb: {layout: [60, 50]}}", "layout adds up to more"),
        ("disk_setup: {/dev/sdb: {layout: [1, 1, 1, 1, 1]}}", "mbr holds 4"),
        ("disk_setup: {/dev/sdb: {layout: [[100, hunter2]], table_type: gpt}}", "layout[0][1] must be a GUID"),
        ("disk_setup: {ephemeral0: {layout: true}}", "disk_setup.ephemeral0 is a cloud's name"),
        ("fs_setup: [{device: sdb, filesystem: ext4, cmd: hunter2}]", "fs_setup[0] uses cmd"),
        ("fs_setup: [{device: sdb, filesystem: ../hunter2}]", "fs_setup[0].filesystem"),
        ("fs_setup: [{device: sdb, filesystem: xfs, label: hunter2-hunter2}]", "label is longer than the 12 bytes"),
        ("fs_setup: [{device: sdb, filesystem: xfs, partition: 0}]", "fs_setup[0].partition"),
        ("fs_setup: [{device: sdb, filesystem: xfs, overwrite: hunter2}]", "overwrite must be true or false"),
        (
            "disk_setup: {/dev/sdb: {layout: true}}\nfs_setup: [{device: sdb, filesystem: xfs, partition: None}]",
            "fs_setup[0].partition is none, but",
        ),
        ("mounts: [[hunter2]]", "mounts[0] must be [device, mount point]"),
        ("mounts: [[sdb, /var/lib/]]", "mounts[0][1] would hide /var/lib/rudderpost"),
        ("mounts: [[sdb, /a], [sdc, /a/]]", "mounts[1] has the same mount point as mounts[0]"),
        ("mounts: [[sdb, /a, auto, 'hunter2 x']]", "mounts[0][3]"),
        ("users: [default]", "users[0] is cloud-init's default user"),
        ("users: [{name: a, plain_text_passwd: hunter2}]", "users[0] uses plain_text_passwd"),
        ("users: [{name: a, passwd: \"hunter2\\nroot:x\"}]", "users[0].passwd holds a line break"),
        ("users: [{name: a, gecos: 'hunter2:0'}]", "users[0].gecos holds a colon"),
        ("users: [{name: ALL}]", "users[0].name would be read as an alias"),
        ("users: [{name: a, groups: 'adm, -hunter2'}]", "users[0].groups"),
        ("users: [{name: a, sudo: ', hunter2 ALL=ALL'}]", "users[0].sudo must be one rule"),
        ("users: [{name: a, ssh_authorized_keys: [hunter2]}]", "users[0].ssh_authorized_keys[0] must be a public key"),
        ("users: [{name: a}, {name: a}]", "users[1] has the same name as users[0]"),
        ("ntp: {ntp_client: hunter2}", "ntp uses ntp_client"),
        ("ntp: {enabled: false, servers: ['a hunter2']}", "ntp.servers[0] must be a host name"),
    ] {
        let message = refusal(&format!("#cloud-config\n{body}"));
        assert!(message.contains(expected) && !message.contains("hunter2"), "{body}\ngave: {message}");
    }
}

#[test]
fn steps_come_in_cloud_inits_order_and_a_file_waits_for_its_owner() {
    let document = "#cloud-config
runcmd: [last]
ntp:
users: [{name: app, passwd: hunter2, sudo: ALL=ALL, groups: [web]}]
mounts: [[LABEL=a, /a], [sdc, none, swap]]
fs_setup: [{device: sdb, filesystem: ext4, overwrite: true}]
disk_setup: {sdb: {layout: true}, sdc: {layout: false}}
write_files: [{path: /mine, owner: app}, {path: /mine, append: true}, {path: /ours, owner: ':web'}, {path: /plain}]
bootcmd: [first]
";
    let steps = compile_unclaimed(document.as_bytes(), &variables(), &Options::default()).unwrap().steps;
    let expected = "bootcmd[0] (first); write_files[3] (/plain); disk_setup (/dev/sdb); \
        fs_setup[0] (ext4 on /dev/sdb, overwriting); mounts[0] (/a); mounts[1] (swap); users[0] (app); \
        users[0].sudo (app); ntp; write_files[0] (/mine); write_files[1] (/mine); write_files[2] (/ours); runcmd[0] (last)";
    assert_eq!(steps.join("; "), expected);
}

#[test]
fn refuses_documents_that_would_exhaust_the_manager() {
    let jinja = |body: &str| refusal(&format!("## template: jinja\n#cloud-config\n{body}"));
    assert!(
        jinja("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}").contains("operations")
    );
    assert!(jinja(&["{% for a in range(99) %}", &"#".repeat(99999), "{% endfor %}"].concat()).contains("or 8 MiB"));
    let file = format!("{{path: /a, encoding: gz+b64, content: '{}'}}", gzip(&vec![0; 5 << 20]));
    assert!(jinja(&format!("write_files: [{file}, {file}]")).contains("write_files[1].content brings the total size"));
}

#[test]
fn has_the_variables_that_other_providers_templates_use() {
    let names =
        "ds.meta_data.hostname ds.meta_data.name ds.meta_data.uuid instance_id local_hostname v1.local_hostname";
    let uses: Vec<_> = names.split(' ').map(|name| format!("{{{{ {name} }}}}")).collect();
    let sandbox = Sandbox::run(&format!("runcmd: ['echo {} >@/values']", uses.join(" ")), Fail);
    assert_eq!(sandbox.read("values"), "host host id claim host host\n");
}

#[test]
fn text_without_the_template_line_is_not_expanded() {
    let script =
        compile(b"\xef\xbb\xbf#cloud-config\r\nruncmd: ['echo {{ x }}']\r\n", &variables(), &Options::default());
    assert!(script.unwrap().expose_secret().contains("'echo {{ x }}'"));
}

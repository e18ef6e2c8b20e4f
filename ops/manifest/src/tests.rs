use rudderpost_ops_management::input::Input;
use serde_json::{Value, json};

use super::*;

const GOOD: &str = r#"apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SSHCluster, name: demo}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHCluster
metadata:
  name: demo
spec:
  controlPlaneEndpoint: {host: 192.0.2.1, port: 6443}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata:
  name: config
spec:
  preKubeadmCommands:
    - sync
  files:
    - path: /etc/motd
      permissions: 0644
      content: |
        one
        two
"#;

fn load_with(text: &str, variables: &[(&str, &str)]) -> Manifest {
    let lookup = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    let mut manifest = Manifest::parse(&[Input { name: "c.yaml".into(), text: text.into() }], None, &lookup).unwrap();
    manifest.check_against_new_cluster();
    manifest
}

fn objects(manifest: &Manifest) -> Vec<Value> {
    manifest.ensure_valid("").unwrap();
    manifest.objects.iter().map(|object| object.node.to_json()).collect()
}

fn read(text: &str) -> Vec<Value> {
    objects(&load_with(text, &[]))
}

fn findings(text: &str) -> Vec<String> {
    let mut findings = load_with(text, &[]).findings;
    findings.sort();
    findings.iter().map(ToString::to_string).collect()
}

#[test]
fn permissions_keep_their_digits() {
    assert_eq!(read(GOOD)[2]["spec"]["files"][0]["permissions"], "0644");
    assert_eq!(read(&GOOD.replace("0644", "755"))[2]["spec"]["files"][0]["permissions"], "755");
}

#[test]
fn every_ordinary_way_to_save_a_file_gives_the_same_objects() {
    let expected = read(GOOD);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": expected});
    for (name, text) in [
        ("CRLF", GOOD.replace('\n', "\r\n")),
        ("empty documents", format!("---\n# only a comment: ${{UNSET}}\n---\n\n--- # more\n{GOOD}---\n...\n")),
        ("joined files", GOOD.replace("---\n", "---\n\u{feff}")),
        ("a directive", format!("%YAML 1.1\n---\n{GOOD}")),
        ("empty fields", GOOD.replace("metadata:\n", "metadata:\n  labels:\n")),
        ("exported", GOOD.replace("metadata:\n", "status: {x: 1}\nmetadata:\n  uid: u\n  resourceVersion: '1'\n")),
        ("anchors", GOOD.replace("{host: 192.0.2.1, port: 6443}", "{<<: &a {host: x, port: 6443}, host: 192.0.2.1}")),
        ("a List in JSON", serde_json::to_string_pretty(&list).unwrap().replace("  ", "\t")),
        ("a List in YAML", serde_saphyr::to_string(&list).unwrap()),
        ("JSON lines", expected.iter().map(|object| format!("{object}\n")).collect()),
    ] {
        assert_eq!(read(&text), expected, "{name}");
    }
}

#[test]
fn byte_order_marks_choose_the_encoding_and_other_bytes_are_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        Input::read(file.path()).map(|input| input.text).map_err(|error| error.to_string())
    };
    assert_eq!(text(b"\xef\xbb\xbfa: 1").unwrap(), "a: 1");
    assert_eq!(text(b"\xff\xfea\0").unwrap(), "a");
    assert!(text(b"a: 1\nb: caf\xe9").unwrap_err().ends_with(":2: this is not UTF-8 text; save the file as UTF-8"));
    assert!(text(&vec![b'#'; (16 << 20) + 1]).unwrap_err().contains("16 MiB"));
}

#[test]
fn reports_every_mistake_at_once_with_file_line_object_and_field() {
    let text = GOOD
        .replace("kind: SSHCluster, name: demo", "kind: SSHCluster, name: dmeo")
        .replace("port: 6443", "port: https")
        .replace("preKubeadmCommands", "preKubeadmComands")
        .replace("      permissions: 0644\n", "      path: /etc/issue\n      owner: ${OWNER}\n");
    assert_eq!(
        findings(&text),
        [
            "c.yaml:6: Cluster demo: spec.infrastructureRef.name: SSHCluster dmeo is neither in the files nor in \
             namespace default of the management cluster; did you mean demo?",
            "c.yaml:13: SSHCluster demo: spec.controlPlaneEndpoint.port: must be a whole number, not the value \"https\"",
            "c.yaml:20: KubeadmConfig config: spec.preKubeadmComands: unknown field; did you mean preKubeadmCommands?",
            "c.yaml:25: KubeadmConfig config: spec.files[0].owner: ${OWNER} is not set; export OWNER, or write the value here",
        ]
    );
}

#[test]
fn each_kind_of_mistake_is_one_finding() {
    for (from, to, expected) in [
        (
            "kind: SSHCluster\n",
            "kind: SSHClustr\n",
            "kind: unknown kind in infrastructure.cluster.x-k8s.io/v1beta2; did you mean SSHCluster?",
        ),
        (
            "infrastructure.cluster.x-k8s.io/v1beta2",
            "infrastructure.cluster.x-k8s.io/v1beta1",
            "v1beta1 is not served; use infrastructure.cluster.x-k8s.io/v1beta2",
        ),
        ("bootstrap.cluster.x-k8s.io/v1beta2", "bootstrap.cluster.x-k8s.io/v1beta1", "`rudderpost convert FILE`"),
        ("bootstrap.cluster.x-k8s.io/", "cluster.x-k8s.io/", "use bootstrap.cluster.x-k8s.io/v1beta2"),
        ("- sync", "- echo a: b", "preKubeadmCommands[0]: must be text, not a mapping"),
        ("- sync", "- true", "put the value \"true\" in quotes"),
        ("- path:", "- encoding: Off\n      path:", "files[0].encoding: must be one of"),
        ("port: 6443", "port: '6443'", "remove the quotes"),
        ("- path:", "- pth:", "files[0].pth: unknown field; did you mean path?"),
        ("name: config", "name: config\n  lables: {}", "metadata.lables: unknown field; did you mean labels?"),
        ("name: config", "name: config\nformat: ignition", "does it belong under spec?"),
        ("name: config", "name: config\n  namespace: prod", "Namespace prod is neither in the files"),
        ("  name: config\n", "", "metadata.name: is required"),
        ("port: 6443}", "port: 6443", "not valid YAML"),
        ("- sync", "- {{ ds.meta_data.x }}", "starts with {{ in quotes"),
        ("apiVersion: bootstrap", "apiVersion:\u{a0}bootstrap", "line 15 has a no-break space"),
        ("kind: SSHCluster, name", "kind: SshCluster, name", "infrastructureRef.kind: SshCluster demo is neither"),
        ("apiGroup: infrastructure.", "apiGroup: ", "did you mean infrastructure.cluster.x-k8s.io?"),
        ("content: |\n        one\n        two", "contentFrom: {secret: {name: s, key: k}}", "Secret s is neither"),
    ] {
        let found = findings(&GOOD.replace(from, to));
        assert!(found.len() == 1 && found[0].contains(expected), "{to}: {found:#?}");
    }
}

#[test]
fn what_kubectl_drops_in_silence_is_dropped_with_a_note() {
    let again = "---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: demo, namespace: default}, spec: {paused: true}}";
    let text = GOOD.replace("- sync", "- !not sync").replace("permissions: 0644", "path: /etc/issue");
    let manifest = load_with(&format!("{text}{again}"), &[]);
    let objects = objects(&manifest);
    assert_eq!((objects.len(), &objects[2]["spec"]), (3, &json!({"paused": true})));
    assert_eq!(objects[1]["spec"]["files"][0]["path"], "/etc/issue");
    let notes: Vec<_> = manifest.notes.iter().map(ToString::to_string).collect();
    assert!(notes[0].ends_with("files[0].path: duplicate key, first at line 23 (the last one is used)"), "{notes:#?}");
    assert!(notes[1].contains("preKubeadmCommands[0]: its first word starts with !"), "{notes:#?}");
    assert_eq!(notes[2], "c.yaml:1: Cluster demo: is left out, since it is given again at c.yaml:29");
    assert!(findings(&GOOD.replacen("---\n", "", 1))[0].contains("is a --- missing"));
}

#[test]
fn variables_have_all_of_clusterctls_forms_and_none_counts_as_empty() {
    let text = GOOD.replace("name: config", "name: config-${V%.*}\n  finalizers: [${NAMES}]\n  labels: {a: ${A:=007}}");
    let metadata = &objects(&load_with(&text, &[("V", "1.33.4"), ("NAMES", "a.io/x, a.io/y")]))[2]["metadata"];
    assert_eq!(*metadata, json!({"name": "config-1.33", "finalizers": ["a.io/x", "a.io/y"], "labels": {"a": "007"}}));
    assert!(findings(&text)[0].contains("metadata.name: ${V} is not set"));
    assert!(findings(&GOOD.replace("name: config", "name: '${a b'"))[0].contains("is not a variable"));
}

#[test]
fn a_machine_needs_its_cluster_and_a_value_in_its_secret() {
    let machine = "---
{apiVersion: v1, kind: Secret, metadata: {name: data}, stringData: {userdata: x}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: m}
spec:
  clusterName: prod
  bootstrap: {dataSecretName: data}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SSHCluster, name: demo}";
    let found = findings(&format!("{GOOD}{machine}"));
    assert_eq!(found.len(), 2, "{found:#?}");
    assert!(found[0].contains("Machine m: spec.clusterName: Cluster prod is neither"), "{found:#?}");
    assert!(found[1].ends_with("Secret data has no key \"value\""), "{found:#?}");
}

#[test]
fn no_finding_quotes_a_secret() {
    for body in [
        "stringData: {password: 31337}",
        "stringData: 31337",
        "data: {password: '31337!'}",
        "stringData: {password: \"31337}",
        "stringData: {password: *31337}",
        "stringData: {password: !!int a31337}",
        "immutable: a31337",
        "stringData: {}\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmU31337: x",
    ] {
        let found = findings(&format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n{body}\n")).join("\n");
        assert!(!found.is_empty() && !found.contains("31337"), "{body}: {found}");
    }
}

#[test]
fn a_variables_value_is_text_or_the_type_that_its_field_has() {
    let text = GOOD
        .replace("name: config", "name: ${NAME}\n  annotations: {note: ${NOTE}, zone: 'in ${ZONE:=a}'}")
        .replace("port: 6443", "port: ${PORT}");
    let note = "a: \"b\" # ${NAME}\n---\nkind: x";
    let objects = objects(&load_with(&text, &[("NAME", "007"), ("PORT", "443"), ("NOTE", note)]));
    assert_eq!(objects[2]["metadata"], json!({"name": "007", "annotations": {"note": note, "zone": "in a"}}));
    assert_eq!(objects[1]["spec"]["controlPlaneEndpoint"]["port"], 443);
}

#[test]
fn shell_text_is_left_for_the_host_even_if_the_variable_is_set_here() {
    let command = "cp ${HOME}/a ${FILE%.*} $$ $${X}";
    let manifest = load_with(&GOOD.replace("sync", command), &[("HOME", "/home/me")]);
    assert_eq!(objects(&manifest)[2]["spec"]["preKubeadmCommands"][0], command);
    assert!(manifest.notes[0].to_string().ends_with("preKubeadmCommands[0]: ${HOME} is left as written"));
}

#[test]
fn a_template_is_never_filled_by_half() {
    let text = GOOD.replace("192.0.2.1", "${VIP}").replace("sync", "ping ${VIP}");
    let error = load_with(&text, &[("VIP", "192.0.2.1")]).ensure_valid("").unwrap_err().to_string();
    assert!(error.contains("preKubeadmCommands[0]: ${VIP} is filled in elsewhere"), "{error}");
}

#[test]
fn a_secrets_value_is_a_variable_only_as_a_whole() {
    let secret =
        |value: &str| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData:\n  k: {value}");
    assert!(findings(&secret("${KEY}"))[0].contains("stringData.k: ${KEY} is not set"));
    assert_eq!(read(&secret("pa${ss}word"))[0]["stringData"]["k"], "pa${ss}word");
}

#[test]
fn aliases_and_nesting_have_limits() {
    let laughs: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    assert!(findings(&format!("a0: &a0 x\n{laughs}"))[0].contains("exceeds the limit"));
    assert!(findings(&format!("a: {}{}", "[".repeat(100), "]".repeat(100)))[0].contains("96 levels"));
}

#[test]
fn an_exported_claim_is_refused() {
    let host = "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SSHHost, metadata: {name: h}, spec: \
        {address: h, credentialsRef: {name: k}, claim: {id: a, machine: m, cluster: c, phase: Held}}}";
    let found = findings(host).join("\n");
    assert!(found.contains("spec.claim: only the controller") && found.contains("Secret k is neither"), "{found}");
}

#[test]
fn an_export_is_applied_without_its_owners_and_its_controllers_notes() {
    let export = r#"apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: plane
  deletionTimestamp: "2026-01-01T00:00:00Z"
  annotations: {rudderpost.cluster.x-k8s.io/initialized: "true", team: storage}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: demo, uid: gone}]
"#;
    let manifest = load_with(export, &[]);
    assert_eq!(
        manifest.objects[0].node.to_json()["metadata"],
        json!({"name": "plane", "annotations": {"team": "storage"}})
    );
    assert!(
        manifest.notes[0]
            .to_string()
            .starts_with("c.yaml:7: KubeadmControlPlane plane: metadata.ownerReferences: left out")
    );
}

use anyhow::Result;
use rudderpost_ops_management::input::Input;
use serde_json::{Value, json};

use super::{Converted, convert};

macro_rules! sample {
    ($name:literal) => {
        include_str!(concat!("../../../../tests/tests/integration/convert/", $name, ".yaml"))
    };
}

const MACHINE: &str = "apiVersion: cluster.x-k8s.io/v1beta1\nkind: Machine\nmetadata:\n  name: m\nspec:\n";
const CONFIG: &str =
    "apiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: KubeadmConfig\nmetadata:\n  name: k\nspec:\n";

fn attempt(text: &str) -> Result<Converted> {
    convert(&Input { name: "c.yaml".into(), text: text.into() })
}

fn converted(text: &str) -> String {
    attempt(text).unwrap().text
}

fn refusal(text: &str) -> String {
    attempt(text).err().unwrap_or_else(|| panic!("it took {text}")).to_string()
}

fn objects(text: &str) -> Vec<Value> {
    rudderpost_manifest::documents(text).into_iter().map(|document| document.unwrap().to_json()).collect()
}

fn new(text: &str) -> String {
    text.replace("v1beta1", "v1beta2")
}

#[test]
fn every_field_reaches_its_new_home_and_a_second_run_changes_nothing() {
    for (old, new) in [
        (sample!("served.v1beta1"), sample!("served.v1beta2")),
        (sample!("classes.v1beta1"), sample!("classes.v1beta2")),
    ] {
        assert_eq!(converted(old), new);
        let again = attempt(new).unwrap();
        assert_eq!((again.text.as_str(), again.objects, again.warnings, again.notes), (new, 0, vec![], vec![]));
    }
}

#[test]
fn whatever_is_lost_or_changes_its_meaning_is_named() {
    let result = attempt(&format!("{}---\n{}", sample!("served.v1beta1"), sample!("classes.v1beta1"))).unwrap();
    let fields: Vec<_> = result.warnings.iter().map(|it| it.field.replace("spec.kubeadmConfigSpec.", "")).collect();
    assert_eq!(
        fields,
        [
            "spec.controlPlaneRef.namespace",
            "useExperimentalRetryJoin",
            "clusterConfiguration.clusterName",
            "clusterConfiguration.kubernetesVersion",
            "clusterConfiguration.networking.podSubnet",
            "clusterConfiguration.networking.serviceSubnet",
            "clusterConfiguration.networking.dnsDomain",
            "initConfiguration.nodeRegistration.kubeletExtraArgs.node-labels",
            "joinConfiguration.discovery.timeout",
            "spec.revisionHistoryLimit",
            "spec.progressDeadlineSeconds",
            "spec.nodeDeletionTimeout",
            "spec.topology.rolloutAfter",
            "spec.topology.variables[0].definitionFrom",
            "spec.topology.workers.machineDeployments[0].variables.overrides[0].definitionFrom",
            "spec.patches",
        ]
    );
    assert_eq!(
        result.notes[0].to_string(),
        "c.yaml:2: Cluster prod: left out, as v1beta2 has no need of them: status, spec.clusterNetwork.apiServerPort, \
         spec.controlPlaneEndpoint, spec.infrastructureRef.namespace, spec.infrastructureRef.uid"
    );
    let line = sample!("served.v1beta1").lines().nth(result.warnings[9].line - 1);
    assert_eq!(line, Some("  revisionHistoryLimit: 1"));
}

#[test]
fn other_documents_come_out_byte_for_byte() {
    for other in [
        "--- # a\r\nkind:   Secret   # b\r\n\r\napiVersion: v1\r\ndata: &x {a: 0644}\r\n...\r\n",
        "---\napiVersion: infrastructure.cluster.x-k8s.io/v1beta1\nkind: MetalCluster\nspec: {a: []}\n",
        "---\napiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: OtherConfig\nspec: {a: [${A}]}\n${MORE}\n",
        "---\napiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    apiVersion: cluster.x-k8s.io/v1beta1\n    kind: Machine\n",
        "---\n# Only a comment.\n\n---\n${DOCUMENTS}\n",
    ] {
        let text = format!("{other}---\n{MACHINE}  clusterName: c\n{other}");
        let result = attempt(&text).unwrap();
        assert_eq!(result.text, format!("{other}---\n{}  clusterName: c\n{other}", new(MACHINE)));
        assert_eq!(result.warnings, []);
    }
}

#[test]
fn what_cannot_be_converted_or_read_is_copied_with_a_warning() {
    for (other, expected) in [
        ("apiVersion: cluster.x-k8s.io/v1alpha4\nkind: Machine\n", "only v1beta1 can be converted"),
        ("apiVersion: cluster.x-k8s.io/v1beta1\nkind: Mashine\n", "has no such kind"),
        ("apiVersion: v1\nkind: Secret\ndata: {a: *vault}\n", "copied as it is"),
        ("apiversion: cluster.x-k8s.io/v1beta1\nkind: Machine\n", "not an object with apiVersion"),
    ] {
        let result = attempt(&format!("{MACHINE}---\n{other}")).unwrap();
        assert!(result.text.ends_with(other));
        assert!(result.warnings.len() == 1 && result.warnings[0].message.contains(expected), "{:?}", result.warnings);
    }
}

#[test]
fn every_ordinary_way_to_save_a_file_gives_the_same_objects() {
    let (old, expected) = (sample!("served.v1beta1"), objects(sample!("served.v1beta2")));
    let json_lines: String = objects(old).iter().map(|object| format!("{object}\n")).collect();
    for text in [
        old.replace('\n', "\r\n"),
        old.replace("---\n", "\u{feff}---\n"),
        old.replace("---\n", "---\n\u{feff}"),
        old.replace("---\n", "...\n"),
        format!("%YAML 1.1\n---\n{}", old.trim_end()),
        json_lines,
    ] {
        assert_eq!(objects(&converted(&text)), expected, "{text}");
    }
    assert_eq!(converted(&old.replace('\n', "\r\n")), sample!("served.v1beta2").replace('\n', "\r\n"));

    let list = |version: &str, items: Vec<Value>| {
        let items = [items, vec![json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": ""}})]].concat();
        json!({"apiVersion": format!("cluster.x-k8s.io/{version}"), "kind": "MachineList", "items": items})
    };
    let (old, expected) = (list("v1beta1", objects(old)), list("v1beta2", expected));
    assert_eq!(serde_json::from_str::<Value>(&converted(&old.to_string())).unwrap(), expected);
    assert_eq!(objects(&converted(&serde_saphyr::to_string(&old).unwrap())), [expected]);
}

#[test]
fn any_text_stays_the_same_however_it_was_written() {
    let parts =
        ["", " ", "a", "0644", "\n", "\r", "\t", "---", ": ", " #", "\"", "'", "\\", "${X}", "[", "\u{85}", "é"];
    for text in
        parts.iter().flat_map(|a| parts.iter().flat_map(move |b| ["", "\n", "\nb\n\n"].map(|c| format!("{a}{b}{c}"))))
    {
        let quoted =
            Value::from(format!("{text}x")).to_string().replace('\u{85}', "\\N").replace("x\"", "\\\n      \"");
        // Over two lines it has no spelling that could be kept.
        let source = format!("{CONFIG}  mounts:\n    - - {quoted} # a\n  x:\n    value: {quoted}\n# b\n");
        let spec = &objects(&converted(&source))[0]["spec"];
        assert_eq!(*spec, json!({"mounts": [[text]], "x": {"value": text}}), "{}", converted(&source));
    }
    let source = format!(
        "{CONFIG}  a: &a {{'1': 0644, b c: yes, 'd: ': ~x}}\n  b: {{<<: *a}}\n  c: >\n    d\n    e\n  d: f\n\n    g\n"
    );
    assert_eq!(objects(&converted(&source)), objects(&new(&source)));
}

#[test]
fn an_unfilled_template_keeps_its_variables_as_they_were_spelt() {
    let plain =
        "  verbosity: ${V}\n  format: '${F}'\n  a: \"${A//\\//-}\"\n  b: ${B:=[\"x\", \"y\"]}\n  c: $${C} # ${D}\n";
    let not_yet_yaml = "  d: [${D}, x]\n  e: \"${E:=\"e\"}\"\n  f: ${F:={a: b}}\n  g: |\n    ${G%\"}\n";
    for fields in [plain.to_owned(), format!("{plain}{not_yet_yaml}")] {
        assert_eq!(converted(&format!("{CONFIG}{fields}")), format!("{}{fields}", new(CONFIG)));
    }
    let old =
        "  infrastructureRef: {apiVersion: example.com/${VERSION}, name: ${NAME}}\n  nodeDrainTimeout: \"${T:-5m}\"\n";
    let result = attempt(&format!("{MACHINE}{old}")).unwrap();
    let fields = "  infrastructureRef:\n    name: ${NAME}\n    apiGroup: example.com\n  deletion:\n    nodeDrainTimeoutSeconds: ${T:-300}\n";
    assert_eq!(result.text, format!("{}{fields}", new(MACHINE)));
    assert!(result.warnings[0].message.starts_with("T must now be a number of seconds"));
}

#[test]
fn nothing_is_guessed() {
    for (head, fields, expected) in [
        (MACHINE, "  nodeDrainTimeout: 300\n", "c.yaml:6: Machine m: spec.nodeDrainTimeout: must be a duration"),
        (MACHINE, "  nodeDrainTimeout: ${T}m\n", "fill the variables first"),
        (MACHINE, "  infrastructureRef: {kind: A, name: a}\n", "infrastructureRef.apiVersion: is missing"),
        (
            MACHINE,
            "  infrastructureRef:\n    apiVersion: ${V:=a.b/v1}\n",
            "apiVersion: cannot be converted while it contains a variable",
        ),
        (MACHINE, "  nodeDrainTimeout: 1s\n  deletion: {nodeDrainTimeoutSeconds: 2}\n", "line 6 sets this too"),
        (MACHINE, "  a: [\n", "not valid YAML"),
        (MACHINE, CONFIG, "is a --- missing"),
        (
            CONFIG,
            "  joinConfiguration: ${JOIN}\n",
            "spec.joinConfiguration: cannot be converted while it contains a variable",
        ),
        (CONFIG, "  verbosity: 1\n${MORE}\n", "c.yaml:7: this variable stands for v1beta1 fields"),
        (CONFIG, "  clusterConfiguration: {scheduler: {extraArgs: [a]}}\n", "extraArgs: must be a mapping in v1beta1"),
        ("", " \n", "c.yaml is empty"),
        ("", "some prose\n", "there is no object to convert"),
    ] {
        let error = refusal(&format!("{head}{fields}"));
        assert!(error.contains(expected), "{fields}: {error}");
    }
}

#[test]
fn unknown_fields_stay_and_a_cluster_keeps_a_spec() {
    let deployment = MACHINE.replace("Machine", "MachineDeployment");
    let text = converted(&format!("{deployment}  replica: 1\n  strategy: {{tipe: OnDelete}}\n"));
    assert_eq!(objects(&text)[0]["spec"], json!({"replica": 1, "rollout": {"strategy": {"tipe": "OnDelete"}}}));
    let text = converted(&format!("{}  clusterNetwork: {{}}\n", MACHINE.replace("Machine", "Cluster")));
    assert_eq!(objects(&text)[0]["spec"], json!({"paused": false}));
}

#[test]
fn the_limit_on_aliases_holds_for_the_whole_file() {
    let large = format!("---\na: &a {}\nb: [{}]\n", "x".repeat(100_000), "*a,".repeat(400));
    assert!(refusal(&large.repeat(2)).contains("exceeds the limit"));
}

//! `convert`, `generate yaml`, other people's templates, and `completion`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rudderpost_tests::{Management, Run, Server, rudderpost};
use serde_json::{Value, json};
use tempfile::TempDir;

const OLD: &str = include_str!("served.v1beta1.yaml");
const NEW: &str = include_str!("served.v1beta2.yaml");

const TEMPLATE: &str = "apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineHealthCheck
metadata:
  name: ${CLUSTER_NAME}
spec:
  clusterName: ${CLUSTER_NAME}
  selector: {matchLabels: {size: ${SIZE:=small}}}
  maxUnhealthy: ${WORKER_MACHINE_COUNT}
  nodeStartupTimeout: ${STARTUP:=10m}
";

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[tokio::test]
async fn the_api_server_takes_what_was_converted() {
    let management = Management::start().await;
    let refusal = management.rudderpost(["up", "--dry-run", "-f", "-"]).stdin(OLD).fails();
    assert!(refusal.contains("`rudderpost convert FILE`"), "{refusal}");

    let create = |text: String| {
        let created = management.kubectl(["create", "--dry-run=server", "--validate=strict", "-o=name", "-f", "-"]);
        created.stdin(text).ok().lines().count()
    };
    assert_eq!(create(rudderpost(["convert"]).stdin(OLD).ok()), 9);

    management.kubectl(["create", "configmap", "mine", &format!("--from-literal=template={TEMPLATE}")]).ok();
    let from = |name| management.rudderpost(["generate", "cluster", "123", "--from-config-map", name]);
    assert_eq!(create(rudderpost(["convert"]).stdin(from("mine").ok()).ok()), 1);
    assert!(from("yours").fails().contains("no ConfigMap yours in namespace default"));
    assert!(from("mine").arg("--from-config-map-key=other").fails().contains("has no key other"));
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    let folder = TempDir::new().unwrap();
    let (file, copy) = (folder.path().join("cluster.yaml"), folder.path().join("copy.yaml"));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let convert_to = |path| rudderpost(["convert", "--to-version=v1beta2"]).arg(&file).arg("-o").arg(path).run();

    let broken = OLD.replace("10m", "soon");
    fs::write(&file, &broken).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    assert!(convert_to(&file).fails().contains("MachineHealthCheck pool: spec.nodeStartupTimeout: must be a duration"));
    assert_eq!(fs::read_to_string(&file).unwrap(), broken);

    fs::write(&file, OLD).unwrap();
    let first = convert_to(&file);
    assert!(first.stderr.contains("spec.revisionHistoryLimit: dropped"), "{}", first.stderr);
    assert!(first.stderr.contains("no need of them: status, spec.clusterNetwork.apiServerPort"), "{}", first.stderr);
    assert_eq!(first.ok(), "");
    assert_eq!(convert_to(&copy).stderr, "Converted 0 objects to v1beta2, and left 9 unchanged.\n");
    assert_eq!(fs::read_to_string(&copy).unwrap(), NEW);
    assert_eq!([mode(&file), mode(&copy)], [0o640, 0o600]);
    assert!(rudderpost(["convert", "-o", "yaml"]).stdin(OLD).fails().contains("not a format"));
}

#[test]
fn a_template_gives_the_same_whether_it_is_filled_or_converted_first() {
    let fill = |template: &str| {
        let command = rudderpost(["generate", "yaml"]).env("CLUSTER_NAME", "007").env("WORKER_MACHINE_COUNT", "2");
        command.stdin(template).ok()
    };
    let convert = |text: &str| rudderpost(["convert"]).stdin(text).ok();
    let object = yaml(&fill(&convert(TEMPLATE)));
    assert_eq!(object, yaml(&convert(&fill(TEMPLATE))));
    assert_eq!(
        json!([object["spec"]["clusterName"], object["spec"]["checks"]]),
        json!(["007", {"nodeStartupTimeoutSeconds": 600}])
    );
    assert_eq!(
        rudderpost(["generate", "yaml", "--list-variables"]).stdin(TEMPLATE).ok(),
        "Variables:\n  - CLUSTER_NAME\n  - SIZE\n  - STARTUP\n  - WORKER_MACHINE_COUNT\n"
    );
}

#[test]
fn a_flavor_is_found_in_a_folder_and_behind_a_url() {
    let folder = TempDir::new().unwrap();
    let config = folder.path().join("clusterctl.yaml");
    fs::write(&config, "WORKER_MACHINE_COUNT: 4\nSTARTUP: 1m\n").unwrap();
    fs::write(folder.path().join("cluster-template.yaml"), TEMPLATE).unwrap();
    fs::write(folder.path().join("cluster-template-big.yaml"), TEMPLATE.replace("small", "big")).unwrap();
    fs::write(folder.path().join("cluster-template-huge.yaml"), "#".repeat(17 << 20)).unwrap();
    let server = Server::files(folder.path());
    let (path, url) = (folder.path().to_str().unwrap(), format!("http://me:hunter2@{}/", server.address));
    let generate = |from: &str| {
        rudderpost(["generate", "cluster", "c", "--from", from, "--config"]).arg(&config).env("STARTUP", "2m")
    };
    for from in [path, &url] {
        assert_eq!(yaml(&generate(from).ok())["spec"]["selector"]["matchLabels"]["size"], "small");
        let spec = &yaml(&generate(from).arg("--flavor=big").ok())["spec"];
        let found = json!([spec["selector"]["matchLabels"]["size"], spec["maxUnhealthy"], spec["nodeStartupTimeout"]]);
        assert_eq!(found, json!(["big", 4, "2m"]));
        assert!(generate(from).arg("--flavor=huge").fails().contains("limit of 16 MiB"));
    }
    assert!(generate(path).arg("--flavor=tiny").fails().contains("its flavors are big, huge"));
    let missing = generate(&url).arg("--flavor=tiny").fails();
    assert!(missing.contains("/cluster-template-tiny.yaml") && missing.contains("404"), "{missing}");
    assert!(!missing.contains("hunter2"), "{missing}");

    let built_in = || rudderpost(["generate", "cluster", "c", "--kubernetes-version=1.33.4", "--flavor=kube-vip"]);
    assert!(built_in().arg("--list-variables").ok().contains("KUBE_VIP_IMAGE"));
    assert!(built_in().arg("--control-plane-endpoint=192.0.2.1").fails().contains("pass --virtual-ip"));
}

#[test]
fn bash_completes_a_command_and_a_flag() {
    let script = rudderpost(["completion", "bash"]).ok();
    let complete = |words: &str, last: &str, before: &str| {
        let call = format!(
            "COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _rudderpost rudderpost {last} {before}; echo \"${{COMPREPLY[*]}}\""
        );
        Run::new("bash", ["-s"]).stdin(format!("{script}\n{call}")).ok()
    };
    assert_eq!(complete("rudderpost", "conv", "rudderpost"), "convert\n");
    assert_eq!(complete("rudderpost generate yaml", "--list", "yaml"), "--list-variables\n");
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(rudderpost(["completion", shell]).ok().contains("list-variables"), "{shell}");
    }
}

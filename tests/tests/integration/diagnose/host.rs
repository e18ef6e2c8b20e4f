//! A step that fails on a real host, under the local manager with `-v=10`.

use rudderpost_tests::{Lab, Server, artifacts};

use super::*;
use crate::core::world::{core, reference};

const DATA: &str = "#cloud-config
write_files: [{path: /root/mine, content: PLANTED}]
runcmd:
- test -n PLANTED; echo API_TOKEN=PLANTED; echo disk $((40 + 2)) is missing; (exit 7)
";

#[tokio::test]
async fn a_failed_step_is_named_and_its_trace_and_bundle_hold_no_secret() {
    let lab = Lab::start(1);
    let (management, mirror) = (Management::unstarted(), Server::files(artifacts()));
    let source = format!("--artifacts=http://me:PLANTED@{}", mirror.address);
    management.rudderpost(["local", "start", "--controllers=core,ssh", "-v=10", &source]).ok();
    let logs = |flags: &[&str]| management.rudderpost(["logs", "manager"]).args(flags);
    let mut follower = logs(&["--machine", "m", "-f"]).spawn();

    let key = lab.private_key();
    let host = json!({"address": lab.address(1), "credentialsRef": {"name": "key"}, "hostKeys": [lab.host_key(1)]});
    let machine = json!({
        "clusterName": "c", "version": "v1.33.4", "bootstrap": {"dataSecretName": "data"},
        "infrastructureRef": reference("SSHMachine", "m"),
    });
    let items = [
        secret("key", "ssh-privatekey", &key),
        secret("data", "value", DATA),
        ssh("SSHHost", "h", host),
        ssh("SSHCluster", "c", json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 1}})),
        ssh("SSHMachine", "m", json!({})),
        core("Cluster", "c", json!({"infrastructureRef": reference("SSHCluster", "c")})),
        core("Machine", "m", machine),
    ];
    management.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    let said = ["exit code 7", "disk 42 is missing", "rudderpost logs machine m"];
    let diagnosis = names(&management, "cluster c", BROKEN, "StepFailed", &said).await;
    assert_eq!(diagnosis["unchecked"], json!([]));
    follower.wait_for_output("exit code 7");
    assert_lacks(&follower.stdout(), &["holding the lease", "kind=\"SSHCluster\""]);

    let bundle = management.scratch().join("bundle.tar.gz");
    diagnose(&management, &format!("machine m --bundle {}", bundle.display()));
    assert_says(&unpacked(&bundle, "manager.log"), &["exit code 7"]);
    let visible = management.kubectl(["get", "clusters,machines,sshmachines,sshhosts,events", "-o", "json"]).ok();
    assert_lacks(&visible, &["disk 42"]);

    let (viewer, kinds) =
        (kubeconfig_as(&management, Some("viewer")), "*.cluster.x-k8s.io,*.infrastructure.cluster.x-k8s.io");
    let kinds = format!("--resource={kinds},*.apiextensions.k8s.io");
    management.kubectl(["create", "clusterrole", "viewer", "--verb=get,list", &kinds]).ok();
    management.kubectl(["create", "clusterrolebinding", "viewer", "--clusterrole=viewer", "--user=viewer"]).ok();
    let words = format!("cluster c --kubeconfig={}", viewer.display());
    let diagnosis = names(&management, &words, BROKEN, "StepFailed", &["exit code 7"]).await;
    assert_says(&diagnosis["unchecked"].to_string(), &["The bootstrap log of SSHHost h cannot be read"]);
    assert_lacks(&diagnosis.to_string(), &["disk 42"]);
    management.rudderpost(["local", "stop"]).ok();
    let log = logs(&[]).ok();
    let peer = format!("SSH root@{}:22: ", lab.address(1));
    for parts in [
        [&peer, "login after"],
        [&peer, "starts SCRIPT as a transient unit"],
        ["machine=\"m\"}: HTTP PATCH https://127.0.0.1:", "/sshmachines/m/status"],
        ["/secrets/data: 200 after", "HTTP GET"],
        [&format!("HTTP GET {}/manifest.json: 200", mirror.url()), ""],
    ] {
        assert!(log.lines().any(|line| parts.iter().all(|part| line.contains(part))), "no {parts:?} in:\n{log}");
    }
    // A Secret's data would come in base64, in which the marker has three spellings.
    let secrets = ["disk 42", "PLANTED", "UExBTlRF", "BMQU5URU", "QTEFOVEVE", key.lines().nth(3).unwrap()];
    assert_lacks(&(log + &unpacked(&bundle, "*")), &secrets);
}

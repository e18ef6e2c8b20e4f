use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use rudderpost_api::operation::Update;
use rudderpost_pki::{Algorithm, Authority, EtcdKeys, PrivateKey, Request, ServiceAccountKeys};
use serde_json::Value;

use super::*;

const TOKEN: &str = "abcdef.0123456789abcdef";

static KEYS: LazyLock<ClusterKeys> = LazyLock::new(|| {
    let authority = || Authority::generate("kubernetes", Algorithm::EcdsaP256, 1, Timestamp::UNIX_EPOCH).unwrap();
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    let service_account = ServiceAccountKeys { public: key.public_pem(), key };
    ClusterKeys {
        cluster: authority(),
        front_proxy: authority(),
        service_account,
        etcd: EtcdKeys::Stacked(authority()),
    }
});

fn worker() -> Role<'static> {
    Role::JoinWorker(KEYS.cluster.certificates())
}

fn try_render(spec: Value, version: &str, role: Role) -> Result<Value, Error> {
    let cluster = Cluster::new(
        "prod",
        serde_json::from_value(json!({
            "controlPlaneEndpoint": {"host": "2001:db8::1", "port": 6443},
            "clusterNetwork": {"pods": {"cidrBlocks": ["10.244.0.0/16", "fd00::/48"]}, "serviceDomain": "prod.local"},
        }))
        .unwrap(),
    );
    let values = [("text", b"$6$hash\n".to_vec()), ("bytes", vec![0x1f, 0x8b, 0xff]), ("large", vec![b'a'; 600_000])];
    let secrets = values.map(|(key, value)| (SecretKey { name: "mine".into(), key: key.into() }, value.into())).into();
    let document = cloud_config(&Input {
        spec: &serde_json::from_value(spec).unwrap(),
        cluster: &cluster,
        version: &version.parse().unwrap(),
        control_plane_version: Some(&"1.35.0".parse().unwrap()),
        role,
        token: Some(&TOKEN.into()),
        secrets: &secrets,
    })?;
    assert!(document.expose_secret().starts_with("## template: jinja\n#cloud-config\n"));
    Ok(serde_saphyr::from_str(document.expose_secret()).unwrap())
}

fn render(spec: Value, role: Role) -> Value {
    try_render(spec, "1.34.3", role).unwrap()
}

fn file<'a>(document: &'a Value, path: &str) -> &'a Value {
    document["write_files"].as_array().unwrap().iter().find(|file| file["path"] == path).expect(path)
}

fn documents(document: &Value, path: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(file(document, path)["content"].as_str().unwrap()).unwrap()
}

fn from(key: &str) -> Value {
    json!({"secret": {"name": "mine", "key": key}})
}

#[test]
fn init_takes_name_version_endpoint_and_networks_from_outside_the_spec() {
    let document = render(json!({"clusterConfiguration": {"certificateValidityPeriodDays": 30}}), Role::Init(&KEYS));
    let expected = json!([
        {
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "ClusterConfiguration",
            "clusterName": "prod",
            "kubernetesVersion": "v1.34.3",
            "controlPlaneEndpoint": "[2001:db8::1]:6443",
            "networking": {"podSubnet": "10.244.0.0/16,fd00::/48", "dnsDomain": "prod.local"},
            "certificateValidityPeriod": "720h0m0s",
        },
        {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration"},
    ]);
    assert_eq!(json!(documents(&document, INIT_CONFIG)), expected);
}

#[test]
fn kubeadm_runs_between_the_users_commands_and_leaves_the_sentinel() {
    let spec = json!({"preKubeadmCommands": ["a: b"], "postKubeadmCommands": ["true"], "verbosity": 5});
    let kubeadm = format!("kubeadm init --config {INIT_CONFIG} --v 5 && echo success > {SENTINEL}");
    assert_eq!(render(spec, Role::Init(&KEYS))["runcmd"], json!(["a: b", kubeadm, "true"]));
}

#[test]
fn only_control_planes_get_keys() {
    let spec = json!({"clusterConfiguration": {"certificatesDir": "/pki/"}});
    for role in [Role::Init(&KEYS), Role::JoinControlPlane(&KEYS)] {
        let document = render(spec.clone(), role);
        assert_eq!(file(&document, "/pki/ca.key")["content"], KEYS.cluster.key().expose_pem());
        for name in ["ca", "sa", "front-proxy-ca", "etcd/ca"] {
            assert_eq!(file(&document, &format!("/pki/{name}.key"))["permissions"], "0600");
        }
    }
    assert!(!render(spec, worker()).to_string().contains("PRIVATE KEY"));
}

#[test]
fn external_etcd_gets_its_files_where_the_spec_says() {
    let request = Request::client("apiserver", None);
    let client = KEYS.front_proxy.issue(&request, Algorithm::EcdsaP256, Timestamp::UNIX_EPOCH).unwrap();
    let trusted = KEYS.front_proxy.certificates().clone();
    let keys = ClusterKeys { etcd: EtcdKeys::External { trusted, client: client.clone() }, ..KEYS.clone() };
    let external = json!({"endpoints": ["https://etcd:2379"], "caFile": "/a", "certFile": "/b", "keyFile": "/c"});
    let document = render(json!({"clusterConfiguration": {"etcd": {"external": external}}}), Role::Init(&keys));
    assert_eq!(file(&document, "/a")["content"], KEYS.front_proxy.certificates().pem());
    assert_eq!(file(&document, "/c")["content"], client.key.expose_pem());
    assert!(!document.to_string().contains("etcd/ca.key"));
}

#[test]
fn a_worker_gets_discovery_and_the_start_up_taint() {
    let join = &documents(&render(json!({}), worker()), JOIN_CONFIG)[0];
    let hashes = KEYS.cluster.certificates().ca_cert_hashes();
    let discovery = json!({"token": TOKEN, "apiServerEndpoint": "[2001:db8::1]:6443", "caCertHashes": hashes});
    assert_eq!(join["discovery"]["bootstrapToken"], discovery);
    assert_eq!(join["nodeRegistration"]["taints"][0]["key"], "node.cluster.x-k8s.io/uninitialized");
    assert_eq!(join.get("controlPlane"), None);
}

#[test]
fn the_users_own_discovery_is_kept() {
    let own = json!({"token": "zzzzzz.zzzzzzzzzzzzzzzz", "apiServerEndpoint": "lb:1", "caCertHashes": ["sha256:00"]});
    let spec = json!({"joinConfiguration": {"discovery": {"bootstrapToken": own}}});
    assert!(!needs_token(&serde_json::from_value(spec.clone()).unwrap()));
    assert_eq!(documents(&render(spec, worker()), JOIN_CONFIG)[0]["discovery"]["bootstrapToken"], own);
}

#[test]
fn file_discovery_has_a_kubeconfig_and_no_token() {
    let discovery = json!({"file": {"kubeConfigPath": "/d", "kubeConfig": {"user": {"exec": {"command": "login"}}}}});
    let document = render(json!({"joinConfiguration": {"discovery": discovery}}), worker());
    assert_eq!(documents(&document, JOIN_CONFIG)[0]["discovery"], json!({"file": {"kubeConfigPath": "/d"}}));
    let kubeconfig = &documents(&document, "/d")[0];
    assert_eq!(kubeconfig["clusters"][0]["cluster"]["server"], "https://[2001:db8::1]:6443");
    assert_eq!(kubeconfig["users"][0]["user"]["exec"]["command"], "login");
}

#[test]
fn no_taints_differs_from_the_default_taints() {
    let join = |node: Value| {
        let document = render(json!({"joinConfiguration": {"nodeRegistration": node}}), Role::JoinControlPlane(&KEYS));
        documents(&document, JOIN_CONFIG).remove(0)
    };
    assert_eq!(join(json!({"taints": []}))["nodeRegistration"], json!({"taints": []}));
    assert_eq!(join(json!({}))["nodeRegistration"], json!({}));
    assert_eq!(join(json!({}))["controlPlane"], json!({}));
}

#[test]
fn before_1_31_arguments_are_maps_and_what_is_dropped_is_named() {
    let arguments = json!([{"name": "v", "value": "2"}]);
    let node = json!({
        "nodeRegistration": {"kubeletExtraArgs": arguments},
        "timeouts": {"controlPlaneComponentHealthCheckSeconds": 240, "tlsBootstrapSeconds": 61},
    });
    let spec = json!({
        "clusterConfiguration": {"apiServer": {"extraArgs": arguments, "extraEnvs": [{"name": "A"}]}},
        "initConfiguration": node,
        "joinConfiguration": node,
    });
    let init = documents(&try_render(spec.clone(), "1.30.9", Role::Init(&KEYS)).unwrap(), INIT_CONFIG);
    assert_eq!(init[0]["apiServer"], json!({"extraArgs": {"v": "2"}, "timeoutForControlPlane": "4m0s"}));
    assert_eq!(init[1]["nodeRegistration"]["kubeletExtraArgs"], json!({"v": "2"}));
    let join = |version| documents(&try_render(spec.clone(), version, worker()).unwrap(), JOIN_CONFIG).remove(0);
    assert_eq!(join("1.30.9")["discovery"]["timeout"], "1m1s");
    assert_eq!(join("1.31.0-rc.0")["timeouts"]["tlsBootstrap"], "1m1s");

    let omitted =
        |version: &str| omitted_fields(&serde_json::from_value(spec.clone()).unwrap(), &version.parse().unwrap());
    assert_eq!(omitted("1.30.9"), ["clusterConfiguration.apiServer.extraEnvs"]);
    assert!(omitted("1.31.0").is_empty());
}

#[test]
fn file_contents_come_from_the_spec_secrets_and_templates() {
    let files = json!([
        {"path": "/plain", "content": "no line break", "append": false},
        {"path": "/encoded", "content": "YQ==", "encoding": "base64"},
        {"path": "/binary", "contentFrom": from("bytes")},
        {"path": "/gzip", "contentFrom": from("bytes"), "encoding": "gzip"},
        {"path": "/template", "content": "{{ .controlPlane.version }}\n", "contentFormat": "Template"},
    ]);
    let document = render(json!({"files": files}), worker());
    let bytes = BASE64_STANDARD.encode([0x1f, 0x8b, 0xff]);
    let expected = json!([
        {"path": "/plain", "content": "no line break\n", "append": false},
        {"path": "/encoded", "content": "YQ==", "encoding": "base64"},
        {"path": "/binary", "content": bytes, "encoding": "base64"},
        {"path": "/gzip", "content": bytes, "encoding": "gzip+base64"},
        {"path": "/template", "content": "v1.35.0\n"},
    ]);
    assert_eq!(json!(document["write_files"].as_array().unwrap()[..5]), expected);
}

#[test]
fn accounts_and_disks_get_cloud_inits_names_and_text_stays_text() {
    let sudo = "ALL=(ALL) ALL\nruncmd: [reboot]";
    let document = render(
        json!({
            "users": [{"name": "a", "passwdFrom": from("text"), "lockPassword": false, "inactive": true, "sudo": sudo}],
            "diskSetup": {
                "partitions": [{"device": "/dev/sdb", "diskLayout": [{"percentage": 30}, {"percentage": 70, "partitionType": "NTFS"}]}],
                "filesystems": [{"device": "/dev/sdb", "filesystem": "ext4", "partition": "1"}],
            },
        }),
        worker(),
    );
    let user =
        json!({"name": "a", "passwd": "$6$hash", "lock_passwd": false, "expiredate": "1970-01-02", "sudo": sudo});
    assert_eq!(document["users"], json!([user]));
    assert_eq!(document["disk_setup"], json!({"/dev/sdb": {"layout": [30, [70, "07"]]}}));
    assert_eq!(document["fs_setup"], json!([{"device": "/dev/sdb", "filesystem": "ext4", "partition": 1}]));
}

#[test]
fn refusals_name_the_cause() {
    let large = |path| json!({"path": path, "contentFrom": from("large")});
    for (spec, version, words) in [
        (json!({"format": "ignition"}), "1.34.3", "Ignition is not supported"),
        (json!({}), "1.21.0", "v1.21.0 is not supported"),
        (json!({"joinConfiguration": {"controlPlane": {}}}), "1.34.3", "is set for a worker"),
        (json!({"files": [{"path": "/a", "contentFrom": from("typo")}]}), "1.34.3", "Secret mine has no key typo"),
        (json!({"users": [{"name": "a", "passwdFrom": from("bytes")}]}), "1.34.3", "not UTF-8"),
        (json!({"files": [{"path": JOIN_CONFIG}]}), "1.34.3", "would be overwritten"),
        (json!({"files": [large("/a"), large("/b")]}), "1.34.3", "larger than 1000000 bytes"),
        (json!({"bootCommands": vec!["a".repeat(10240); 100]}), "1.34.3", "larger than 1000000 bytes"),
    ] {
        let message = try_render(spec, version, worker()).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_file_waits_for_an_owner_that_users_creates() {
    let owners = [("/user", "app:root"), ("/group", "root:web"), ("/root", "root:root"), ("/other", "daemon:adm")];
    let files = owners.map(|(path, owner)| json!({"path": path, "owner": owner}));
    let document =
        render(json!({"files": files, "users": [{"name": "app", "groups": "a, web"}, {"name": "root"}]}), worker());
    assert_eq!(owners.map(|(path, _)| file(&document, path)["defer"] == true), [true, true, false, false]);
}

/// The commands between the first two and the last.
fn update_steps(old: Value, new: Value, is_control_plane: bool, upgrades: bool) -> Vec<String> {
    let (version, config) = ("1.34.3".parse().unwrap(), Default::default());
    let update = Update { version, config, upgrades, ..Default::default() };
    let [old, new] = [old, new].map(|spec| serde_json::from_value(spec).unwrap());
    let (cluster, secrets) = (Cluster::default(), BTreeMap::new());
    let input = Input {
        spec: &new,
        cluster: &cluster,
        version: &update.version,
        control_plane_version: None,
        role: worker(),
        token: None,
        secrets: &secrets,
    };
    let server = update::UpdateTarget {
        adopted_manifests: &[],
        id: "i",
        update: &update,
        node: "n",
        is_control_plane,
        spec: &old,
        version: &update.version,
        leftovers: &[],
        outdated_files: &[],
        outdated_passwords: &BTreeMap::new(),
    };
    let document = update::steps(&input, &server).unwrap().document;
    let document: Value = serde_saphyr::from_str(document.expose_secret()).unwrap();
    let commands: Vec<String> = serde_json::from_value(document["runcmd"].clone()).unwrap();
    assert_eq!(commands[1], if upgrades { "begin i n 240" } else { "begin i n 240 86" });
    commands[2..commands.len() - 1].to_vec()
}

#[test]
fn an_update_touches_only_what_has_changed() {
    let flag = json!({"clusterConfiguration": {"scheduler": {"extraArgs": [{"name": "v", "value": "2"}]}}});
    assert_eq!(update_steps(json!({}), flag, true, false), ["write_manifest kube-scheduler", "restart kube-scheduler"]);

    let files = |paths: &[&str]| json!({"files": paths.iter().map(|path| json!({"path": path})).collect::<Vec<_>>()});
    let (old, new) = (files(&["/same", "/etc/hosts", "/etc/kubernetes/old"]), files(&["/same", "/a b; $(reboot)"]));
    assert_eq!(
        update_steps(old, new, false, false),
        ["write_file 0 '/a b; $(reboot)'", "remove_file /etc/kubernetes/old", "restart_kubelet"]
    );
}

#[test]
fn an_upgrade_takes_a_snapshot_first_and_keeps_the_patches_but_not_the_add_ons() {
    let spec = json!({"joinConfiguration": {"patches": {"directory": "/p"}}});
    let upgrade = "retry_while_unreachable kubeadm upgrade node '--skip-phases=addon' '--patches=/p'";
    assert_eq!(
        update_steps(spec.clone(), spec.clone(), false, true),
        ["check_programs v1.34.3", upgrade, "restart_kubelet"]
    );
    assert_eq!(
        update_steps(spec.clone(), spec, true, true)[2..],
        ["snapshot_etcd stacked v1.34.3", "renew_certificates /etc/kubernetes/pki", upgrade, "restart_kubelet"]
    );
}

#[test]
fn kubeadm_is_run_again_only_while_it_cannot_read_the_cluster() {
    let attempts = |seconds: u32, complaint: &str| {
        let kubeadm =
            r#"kubeadm() { echo >>"$WORK/runs"; [ "$(wc -l <"$WORK/runs")" = 3 ] || { echo "$1" >&2; return 7; }; }"#;
        let script = format!(
            "{}\n{kubeadm}\nsleep() {{ :; }}\nWORK=$(mktemp -d) PATIENCE={seconds}\n\
             trap 'wc -l <\"$WORK/runs\" >&2; rm -r \"$WORK\"' EXIT\nretry_while_unreachable kubeadm \"$0\"",
            include_str!("update.sh")
        );
        let ran = std::process::Command::new("sh").args(["-c", &script, complaint]).output().unwrap();
        (String::from_utf8(ran.stderr).unwrap().trim().to_owned(), ran.status.code().unwrap())
    };
    let unreachable = "error: unable to fetch the kubeadm-config ConfigMap: connection refused";
    assert_eq!(attempts(240, unreachable), ("3".into(), 0));
    assert_eq!(attempts(0, unreachable), ("1".into(), 7));
    assert_eq!(attempts(240, "could not convert patch"), ("1".into(), 7));
}

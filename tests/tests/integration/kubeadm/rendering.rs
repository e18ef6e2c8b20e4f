//! Real kubeadm and real cloud-init judge what is rendered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use rudderpost_api::KubernetesVersion;
use rudderpost_api::bootstrap::{KubeadmConfig, KubeadmConfigSpec, SecretKey};
use rudderpost_api::core::Cluster;
use rudderpost_bootstrap::render::{Input, Role, cloud_config};
use rudderpost_pki::{
    Algorithm, Authority, ClusterKeys, EtcdKeys, ExposeSecret, PrivateKey, Request, ServiceAccountKeys,
};
use rudderpost_releases::RELEASES;
use rudderpost_tests::{Lab, artifacts};
use serde_json::{Value, json};

const VERSION: &str = "v1.34.3";

/// Every kubeadm that `hack/tools` has, by its version. The oldest is the last to read only `v1beta3`.
fn kubeadms() -> BTreeMap<String, PathBuf> {
    let versions = std::fs::read_dir(artifacts().join("kubeadm")).unwrap().map(|entry| entry.unwrap());
    let program = format!("linux-{}/kubeadm", rudderpost_artifacts::this_architecture());
    versions.map(|it| (it.file_name().into_string().unwrap(), it.path().join(&program))).collect()
}

pub fn specs() -> Vec<Value> {
    serde_saphyr::from_multiple(include_str!("every-field.yaml")).unwrap()
}

/// Without the variables whose source the table gives to a later version. The control plane refuses those.
fn known_to(version: &str, mut spec: Value) -> Value {
    let minor = version.parse::<KubernetesVersion>().unwrap().minor();
    let later = || RELEASES.iter().filter(|it| it.minor > minor).flat_map(|it| it.new_settings);
    for component in ["apiServer", "controllerManager", "scheduler", "etcd/local"] {
        if let Some(Value::Array(all)) = spec.pointer_mut(&format!("/clusterConfiguration/{component}/extraEnvs")) {
            all.retain(|variable| later().all(|source| variable["valueFrom"][source].is_null()));
        }
    }
    spec
}

fn keys(external_etcd: bool) -> ClusterKeys {
    let ca = Authority::generate("kubernetes", Algorithm::EcdsaP256, 1, Timestamp::now()).unwrap();
    let client = ca.issue(&Request::client("etcd", None), Algorithm::EcdsaP256, Timestamp::now()).unwrap();
    let external = EtcdKeys::External { trusted: ca.certificates().clone(), client };
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    ClusterKeys {
        etcd: if external_etcd { external } else { EtcdKeys::Stacked(ca.clone()) },
        service_account: ServiceAccountKeys { public: key.public_pem(), key },
        front_proxy: ca.clone(),
        cluster: ca,
    }
}

fn render(spec: &KubeadmConfigSpec, version: &str, role: Role) -> String {
    let cluster = json!({
        "controlPlaneEndpoint": {"host": "2001:db8::1", "port": 6443},
        "clusterNetwork": {
            "pods": {"cidrBlocks": ["10.244.0.0/16"]},
            "services": {"cidrBlocks": ["10.96.0.0/12"]},
            "serviceDomain": "prod.local",
        },
    });
    let secrets = [("file", vec![0xff, 0]), ("hash", b"$6$salt$other".to_vec())];
    let input = Input {
        spec,
        cluster: &Cluster::new("prod", serde_json::from_value(cluster).unwrap()),
        version: &version.parse().unwrap(),
        control_plane_version: Some(&VERSION.parse().unwrap()),
        role,
        token: Some(&"abcdef.0123456789abcdef".into()),
        secrets: &secrets.map(|(key, value)| (SecretKey { name: "mine".into(), key: key.into() }, value.into())).into(),
    };
    cloud_config(&input).unwrap().expose_secret().to_owned()
}

/// Expands and checks a document on the host, and returns what cloud-init would act on.
fn judge(lab: &Lab, version: &str, document: &str) -> Value {
    lab.put(1, "/root/user-data", document);
    let parsed = lab.ssh(
        1,
        "cd /root && cloud-init devel render -i instance-data.json user-data > expanded \
         && cloud-init schema -c expanded >&2 && python3 expand.py < expanded",
    );
    let parsed: Value = serde_json::from_str(&parsed).unwrap();
    let mut files = parsed["write_files"].as_array().unwrap().iter();
    let config = files.find(|file| file["path"].as_str().unwrap().starts_with("/run/kubeadm/")).unwrap();
    lab.put(1, "/root/kubeadm.yaml", config["content"].as_str().unwrap());
    let said = lab.ssh(1, &format!("/root/kubeadm-{version} config validate --config /root/kubeadm.yaml 2>&1"));
    assert!(!said.contains("unknown field"), "kubeadm {version}: {said}");
    parsed
}

#[test]
fn kubeadm_and_cloud_init_accept_init_and_both_joins() {
    let lab = Lab::start(1);
    let kubeadms = kubeadms();
    assert!(kubeadms.len() >= 5, "{kubeadms:?}");
    for (version, program) in &kubeadms {
        lab.put(1, &format!("/root/kubeadm-{version}"), std::fs::read(program).unwrap());
    }
    lab.ssh(1, "chmod +x /root/kubeadm-*");
    let facts = json!({"ds": {"meta_data": {"local-hostname": "node1", "instance-id": "i-1"}}, "v1": {"local_hostname": "node1"}});
    lab.put(1, "/root/instance-data.json", facts.to_string());
    lab.put(1, "/root/expand.py", include_str!("expand.py"));
    // kubeadm wants the discovery file to exist even when it only validates.
    lab.put(1, "/etc/kubernetes/discovery.conf", "");

    // A checker that only warned would pass anything.
    lab.put(1, "/root/bad", "#cloud-config\nusers: [{name: a, home_dir: /a}]\n");
    lab.try_ssh(1, "cloud-init schema -c /root/bad").fails();

    let mut full_init = None;
    for spec in specs().into_iter().chain([json!({})]) {
        for version in kubeadms.keys().rev() {
            let spec: KubeadmConfigSpec = serde_json::from_value(known_to(version, spec.clone())).unwrap();
            let mut for_worker = spec.clone();
            for_worker.join_configuration.iter_mut().for_each(|join| join.control_plane = None);
            let keys = keys(spec.external_etcd().is_some());
            let init = judge(&lab, version, &render(&spec, version, Role::Init(&keys)));
            judge(&lab, version, &render(&spec, version, Role::JoinControlPlane(&keys)));
            judge(&lab, version, &render(&for_worker, version, Role::JoinWorker(keys.cluster.certificates())));
            full_init.get_or_insert(init);
        }
    }

    let (parsed, spec) = (full_init.unwrap(), specs().remove(0));
    let content = |path: &str| {
        parsed["write_files"].as_array().unwrap().iter().find(|file| file["path"] == path).unwrap()["content"].clone()
    };
    assert_eq!(content("/etc/motd"), spec["files"][0]["content"]);
    assert_eq!(content("/etc/awkward"), spec["files"][1]["content"]);
    assert_eq!(content("/etc/branch"), "node1\n");
    assert_eq!(parsed["runcmd"][0], "hostnamectl set-hostname \"node1\"");
    assert_eq!(parsed["runcmd"][1], spec["preKubeadmCommands"][1]);
    let kubeadm: Vec<Value> =
        serde_saphyr::from_multiple(content("/run/kubeadm/kubeadm.yaml").as_str().unwrap()).unwrap();
    assert_eq!(kubeadm[1]["nodeRegistration"]["name"], "node1");
    assert_eq!(kubeadm[1]["nodeRegistration"]["kubeletExtraArgs"][0]["value"], "example:///'i-1'");
}

#[test]
fn those_specs_set_every_field() {
    fn fields(schema: &Value, path: &str, found: &mut BTreeSet<String>) {
        for (name, child) in schema["properties"].as_object().into_iter().flatten() {
            found.insert(format!("{path}/{name}"));
            fields(child.get("items").unwrap_or(child), &format!("{path}/{name}"), found);
        }
    }
    fn remove_set(value: &Value, path: &str, unset: &mut BTreeSet<String>) {
        unset.remove(path);
        value.as_array().into_iter().flatten().for_each(|item| remove_set(item, path, unset));
        for (name, member) in value.as_object().into_iter().flatten() {
            remove_set(member, &format!("{path}/{name}"), unset);
        }
    }
    let (crd, mut unset) = (json!(rudderpost_api::crd::of::<KubeadmConfig>()), BTreeSet::new());
    fields(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"], "", &mut unset);
    specs().iter().for_each(|spec| remove_set(spec, "", &mut unset));
    assert!(unset.remove("/ignition") && unset.remove("/initConfiguration/bootstrapTokens/expires"));
    unset.retain(|path| !path.starts_with("/ignition/"));
    assert_eq!(unset, BTreeSet::new());
}

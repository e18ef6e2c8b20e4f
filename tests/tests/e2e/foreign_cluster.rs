//! Clusters that are given the CAs and the endpoint of a running cluster, in each way that could lead to acting on it.

use rudderpost_api::controlplane::INITIALIZED_ANNOTATION;
use rudderpost_tests::{Lab, eventually};
use serde_json::json;

use crate::world::{KUBERNETES, World, assert_says};

const STRANGER: u32 = 3;

#[tokio::test]
async fn foreign_cluster() {
    let world = World::in_lab(Lab::start(3), 2);
    let mut init = world.start_kubeadm_by_hand(STRANGER);
    world.add_hosts();
    init.wait().ok();
    // What the SSH provider would take for a Node that is left from its host 1, and delete.
    let spec = json!({"providerID": format!("ssh://{}/earlier00", world.host_name(1))});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "host1"}, "spec": spec});
    world.on_stranger(&format!("create -f - <<'END'\n{node}\nEND"));
    let before = world.state_of_stranger();

    world.step("the cluster is away until the first Machine is about to run kubeadm init");
    world.cut_stranger_off(true);
    let hold =
        "  kubeadmConfigSpec:\n    preKubeadmCommands: ['touch /run/held; until [ -e /run/go ]; do sleep 1; done']\n";
    world.import("late", &world.manifest_at_stranger("late").replace("  kubeadmConfigSpec:\n", hold));
    eventually("its run", async || world.lab.try_console(1, "test -e /run/held").succeeded().then_some(())).await;
    world.cut_stranger_off(false);
    world.stalls_with("kcp late-control-plane", "another cluster answers").await;
    world.lab.console(1, "touch /run/go");
    world.stalls_with("machines -l cluster.x-k8s.io/control-plane", "exit code").await;
    let machine = world.get("machines -l cluster.x-k8s.io/control-plane", "{..metadata.name}");
    assert_says(&world.rudderpost(&format!("logs machine {machine}")).ok(), "kubeadm init is not run");
    world.lab.console(1, "test ! -e /etc/kubernetes/admin.conf");

    world.step("a new Cluster, one without a control-plane object, and a copy of one that was initialized");
    world.import("new", &world.with_cni(&world.manifest_at_stranger("new")));
    world.import("bare", &include_str!("standalone.yaml").replace("ENDPOINT_HOST", &world.lab.address(STRANGER)));
    let kind = "kind: KubeadmControlPlane\nmetadata:\n";
    let copy = format!("{kind}  annotations: {{{INITIALIZED_ANNOTATION}: 'true'}}\n");
    world.import("copy", &world.manifest_at_stranger("copy").replace(kind, &copy));
    let configs = |cluster: &str| format!("kubeadmconfigs -l cluster.x-k8s.io/cluster-name={cluster}");
    for object in ["kcp new-control-plane", "kcp copy-control-plane", &configs("new"), "machine head"] {
        world.stalls_with(object, "nother cluster").await;
    }
    world.kubectl("annotate md copy-md-0 machineset.cluster.x-k8s.io/skip-preflight-checks=All").ok();
    world.waits_for(&configs("copy"), "The bootstrap token cannot be stored").await;
    let snapshot = world.management.scratch().join("stranger.db");
    world.save_with_etcdctl(STRANGER, &snapshot);
    assert_says(&world.rudderpost("etcd restore copy --yes --from").arg(snapshot).fails(), "has a quorum");

    world.step("an outage of that cluster is no opening");
    world.cut_stranger_off(true);
    world.patch("kubeadmconfig head", json!({"verbosity": 1}));
    let has_looked = || world.get("kubeadmconfig head", "{.status.observedGeneration}") == "2";
    eventually("another pass", async || has_looked().then_some(())).await;
    world.stalls_with("kubeadmconfig head", "nother cluster").await;
    assert_eq!(world.get("machines", "{..dataSecretName}"), machine);
    world.cut_stranger_off(false);

    world.step("a Cluster with CAs of its own, and that cluster's address as its virtual IP");
    let flags = format!("--kubernetes-version {KUBERNETES} --virtual-ip {}", world.lab.address(STRANGER));
    let manifest = world.rudderpost(&format!("generate cluster rival {flags} --flavor no-cni")).ok();
    world.kubectl("apply -f -").stdin(manifest.replace("role: control-plane", "role: worker")).ok();
    world.stalls_with("sshcluster rival", "is the address of SSHCluster").await;

    world.step("deleting the others, so that only the host can tell");
    world.kubectl("delete clusters late new bare copy --timeout 2m").ok();
    world.stalls_with("sshmachines -l cluster.x-k8s.io/cluster-name=rival", "answers already").await;
    world.kubectl("delete clusters --all --timeout 2m").ok();
    assert_eq!(world.state_of_stranger(), before);
    world.step("done");
}

impl World {
    fn on_stranger(&self, arguments: &str) -> String {
        self.lab.console(STRANGER, &format!("kubectl --kubeconfig /etc/kubernetes/admin.conf {arguments}"))
    }

    /// All that kubeadm, a control plane, a join or an add-on would change.
    fn state_of_stranger(&self) -> [String; 5] {
        let each = |fields: &str| format!("-o jsonpath='{{range .items[*]}}{{.metadata.name}} {fields} {{end}}'");
        [
            self.on_stranger(&format!(
                "get nodes {}",
                each("{.metadata.uid} {.spec.providerID} {.spec.unschedulable}")
            )),
            self.on_stranger(&format!("get -A daemonsets,deployments {}", each("{.metadata.generation}"))),
            self.on_stranger(&format!("get -A secrets {}", each("{.metadata.resourceVersion}"))),
            self.on_stranger("get -n kube-system configmaps kubeadm-config kubelet-config kube-proxy coredns -o yaml"),
            self.listed_by_etcd(STRANGER),
        ]
    }

    fn cut_stranger_off(&self, is_cut_off: bool) {
        let reject = "nft -f - <<'END'\ntable inet outage {\n chain input {\n  type filter hook input priority 0\n  \
                      iifname != lo tcp dport 6443 reject with tcp reset\n }\n}\nEND";
        self.lab.console(STRANGER, if is_cut_off { reject } else { "nft delete table inet outage" });
    }

    fn manifest_at_stranger(&self, name: &str) -> String {
        let endpoint = self.lab.address(STRANGER);
        let flags =
            format!("--kubernetes-version {KUBERNETES} --worker-machine-count 1 --control-plane-endpoint {endpoint}");
        self.rudderpost(&format!("generate cluster {name} {flags} --flavor no-cni")).ok()
    }

    /// Gives a Cluster the stranger's keys, and applies its manifest.
    fn import(&self, name: &str, manifest: &str) {
        let read = |file: String| self.lab.console(STRANGER, &format!("cat /etc/kubernetes/pki/{file}"));
        for (purpose, stem, public) in
            [("ca", "ca", "crt"), ("etcd", "etcd/ca", "crt"), ("proxy", "front-proxy-ca", "crt"), ("sa", "sa", "pub")]
        {
            let data = json!({"tls.crt": read(format!("{stem}.{public}")), "tls.key": read(format!("{stem}.key"))});
            let metadata = json!({"name": format!("{name}-{purpose}")});
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data});
            self.kubectl("create -f -").stdin(secret.to_string()).ok();
        }
        self.kubectl("apply -f -").stdin(manifest).ok();
    }
}

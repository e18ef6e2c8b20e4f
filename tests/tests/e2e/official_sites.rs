//! No artifact source: programs come from the projects' own sites, and hosts pull their images.

use rudderpost_pki::{Algorithm, Authority};
use rudderpost_releases::{CNI_PLUGINS, CONTAINERD, RUNC};
use rudderpost_tests::{Access, Lab, Registry, Run, Sites, System};
use serde_json::json;

use crate::checks;
use crate::world::{KUBERNETES, NEXT, World};

const GATEWAY: &str = "10.77.0.1";

#[tokio::test]
async fn official_sites() {
    let mut world = World::in_lab(Lab::start_with(3, System::Debian13), 3);
    for host in 1..=3 {
        world.lab.adapt_bare_host(host);
        // The lab's guard against pulls. Here they go to a proxy that connects to nothing.
        world.lab.console(host, "rm -r /etc/containerd/certs.d");
    }
    let authority = Authority::generate("sites", Algorithm::EcdsaP256, 1, jiff::Timestamp::now()).unwrap();
    let [backend, private] =
        [Access::Anonymous, Access::Tokens].map(|access| Registry::start_at(GATEWAY, &authority, access));
    [&backend, &private].iter().for_each(|registry| registry.add_layout(&world.lab.images()));
    let sites = Sites::start(&world.lab, &authority, &world.management.scratch().join("sites"), &backend.address);
    sites.publish_kubernetes(KUBERNETES, &["kubeadm", "kubelet", "kubectl"]);
    sites.publish_kubernetes(NEXT, &["kube-apiserver", "kube-controller-manager"]);
    for (name, version) in [("containerd", CONTAINERD), ("runc", RUNC), ("cni-plugins", CNI_PLUGINS)] {
        sites.publish(name, &version.to_string());
    }
    for (name, version) in [("etcd", "3.5.21"), ("helm", "4.2.0"), ("kustomize", "5.8.1")] {
        sites.publish(name, version);
    }
    let online = |command: Run| {
        let direct = "127.0.0.1,localhost,10.77.0.0/24";
        command.env("HTTPS_PROXY", &sites.proxy).env("NO_PROXY", direct).env("SSL_CERT_FILE", backend.ca_file())
    };

    world.step("starting the management cluster from the official downloads");
    world.artifacts = Default::default();
    online(world.rudderpost("local start")).ok();
    world.add_hosts();
    let login = format!("--from-literal username={} --from-literal password={}", Registry::USER, Registry::PASSWORD);
    world.kubectl(&format!("create secret generic login {login}")).ok();
    let settings = json!({
        "proxy": {"httpsProxy": sites.proxy, "noProxy": [GATEWAY]},
        "extraCAs": [authority.certificates().pem()],
        "registryMirrors": [{"registry": "lab.invalid", "url": format!("https://{}/v2/lab.invalid", private.address), "credentialsRef": {"name": "login"}}],
    });
    let fields: String =
        settings.as_object().unwrap().iter().map(|(key, value)| format!("  {key}: {value}\n")).collect();
    let manifest =
        world.generate("first", 2).replace("  controlPlaneEndpoint:\n", &format!("{fields}  controlPlaneEndpoint:\n"));
    world.up(&world.with_cni(&manifest)).ok();
    checks::nodes_are_ready_already(&world, "first", 3).await;
    checks::a_pod_reaches_a_service_on_another_worker(&world).await;
    for file in ["/kubelet.sha256", "/runc.sha256sum", "/SHA256SUMS", "registry.k8s.io/v2/pause/manifests/3.10"] {
        assert!(sites.asked().iter().any(|url| url.ends_with(file)), "{file} is not in {:?}", sites.asked());
    }

    world.step("building a bundle from the same sites");
    let bundle =
        online(world.rudderpost(&format!("bundle --kubernetes-version {KUBERNETES} --image lab.invalid/busybox:1")));
    let built = private.mirroring(bundle.arg(world.management.scratch().join("bundle")), &["lab.invalid"]).run();
    assert!(built.succeeded() && built.stderr.contains("Pulling registry.k8s.io/etcd:"), "{built:?}");
    world.step("done");
}

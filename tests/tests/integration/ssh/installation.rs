//! Installing Kubernetes on a host, and a cluster's settings for it. No test here runs kubeadm init or join.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rudderpost_api::core::Machine;
use rudderpost_artifacts::Source;
use rudderpost_pki::{Algorithm, Authority};
use rudderpost_ssh::api::HostState;
use rudderpost_ssh::cloud_config::Options;
use rudderpost_ssh::install::{ArtifactCache, FileTransfer, InstallRequest};
use rudderpost_tests::tls::{server_config, server_identity};
use rudderpost_tests::{Management, System, artifacts};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::controllers::{cluster, data, host, host_shows, machine, manager, patch, shows};
use super::*;

const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
/// Where the test itself is, seen from a host.
const GATEWAY: &str = "10.77.0.1";
const PASSWORD: &str = "p@ss'w0rd";
/// `me:` and the password, in base64.
const BASIC: &str = "Basic bWU6cEBzcyd3MHJk";

/// Asks every request for a login, has nothing to give, and keeps what it was sent.
struct Server {
    port: u16,
    heard: Arc<Mutex<String>>,
}

impl Server {
    fn start(authority: Option<&Authority>) -> Self {
        let tls = authority.map(|authority| server_config(&server_identity(authority, GATEWAY)));
        let listener = TcpListener::bind((GATEWAY, 0)).unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), heard: Arc::default() };
        let heard = server.heard.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                match tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                    Some(tls) => Self::answer(rustls::StreamOwned::new(tls, socket), &heard),
                    None => Self::answer(socket, &heard),
                }
            }
        });
        server
    }

    fn answer(mut stream: impl Read + Write, heard: &Mutex<String>) {
        let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
        let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let status = if request.contains("Basic") { "404 Not Found" } else { "401 Unauthorized" };
        *heard.lock().unwrap() += &request;
        let headers = "WWW-Authenticate: Basic realm=\"lab\"\r\nContent-Length: 0\r\nConnection: close";
        let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n");
    }

    fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }
}

pub(super) fn machine_at(name: &str, version: &str) -> String {
    machine(name).replace(r#""clusterName""#, &format!(r#""version":"{version}","clusterName""#))
}

pub(super) async fn provisioned(management: &Management, name: &str) {
    management.wait_for::<Machine>(name, "a ProviderID", |machine| machine.spec.provider_id.is_some()).await;
}

#[tokio::test]
async fn a_host_gets_what_it_lacks_and_a_clusters_settings_and_gives_the_settings_back() {
    let lab = Lab::start_with(1, System::Debian12);
    lab.adapt_bare_host(1);
    // Its kubelet is v1.33.4, with a unit of its own.
    lab.install(2, System::Kubernetes);
    let management = Management::start().await;
    let mut manager = manager(&management);
    let authority = Authority::generate("ca", Algorithm::default(), 1, jiff::Timestamp::now()).unwrap();
    let (mirror, proxy) = (Server::start(Some(&authority)), Server::start(None));

    management.apply(&(cluster(&lab) + &host(&lab, 1) + &host(&lab, 2) + &data("runcmd: ['kubeadm version']")));
    let login = json!({"name": "login"});
    let settings = json!({
        "proxy": {"httpsProxy": format!("http://{GATEWAY}:{}", proxy.port), "noProxy": [GATEWAY], "credentialsRef": login},
        "extraCAs": [authority.certificates().pem()],
        "registryMirrors": [
            {"registry": "lab.invalid", "url": format!("https://{GATEWAY}:{}/v2/hub", mirror.port), "credentialsRef": login},
        ],
        "sandboxImage": "lab.invalid/pause:1",
    });
    let with_login = json!({"spec": {"proxy": {"httpProxy": "http://me:secret@[::1]:1"}}}).to_string();
    let refusal = management.kubectl(["patch", "sshcluster/c", "--type=merge", "--patch", &with_login]).fails();
    assert!(refusal.contains("credentialsRef"), "{refusal}");
    patch(&management, "sshcluster/c", json!({"proxy": {"httpProxy": "http://[::1]:1"}}));
    patch(&management, "sshcluster/c", settings);
    management.apply(&(machine_at("a", "v1.34.3") + &machine_at("b", "v1.34.3")));
    shows(&management, "a", "InvalidNodeSettings", "Secret login").await;
    let password = format!("--from-literal=password={PASSWORD}");
    management.kubectl(["create", "secret", "generic", "login", "--from-literal=username=me", &password]).ok();
    provisioned(&management, "a").await;
    provisioned(&management, "b").await;

    assert_eq!(lab.ssh(2, "ls /usr/local/bin | grep -v udevadm"), "kubeadm\nkubelet\n");
    let unit = lab.ssh(2, "systemctl show -p ExecStart kubelet");
    assert!(unit.contains("/usr/local/bin/kubelet --config=") && unit.contains("--config-dir="), "{unit}");
    lab.ssh(1, "runc --version && test -x /opt/cni/bin/portmap && systemctl is-enabled kubelet containerd");
    for number in [1, 2] {
        assert_eq!(lab.ssh(number, "kubelet --version; kubeadm version -o short"), "Kubernetes v1.34.3\nv1.34.3\n");
        let config = lab.ssh(number, "containerd config dump").replace('\'', "\"");
        for line in ["SystemdCgroup = true", "restrict_oom_score_adj = true", "\"/opt/cni/bin\"", "lab.invalid/pause:1"]
        {
            assert!(config.contains(line), "{line} in {config}");
        }
        // The mirror lacks the image, so containerd goes on to the registry, through the proxy.
        let pull =
            format!("kubeadm config images pull --kubernetes-version v1.34.3 --image-repository lab.invalid/h{number}");
        lab.try_ssh(number, &pull).fails();
        assert!(mirror.heard().contains(&format!("/v2/hub/h{number}/kube-apiserver/")), "{}", mirror.heard());
        assert!(std::mem::take(&mut *mirror.heard.lock().unwrap()).contains(BASIC));
        let heard = std::mem::take(&mut *proxy.heard.lock().unwrap());
        assert!(heard.starts_with("CONNECT lab.invalid:443") && heard.contains(BASIC), "{heard}");
        assert_eq!(lab.ssh(number, &format!("{} | xargs -r stat -c %a", files_with_the_password())), "600\n600\n");
    }

    management.kubectl(["delete", "machine", "a", "b"]).ok();
    for number in [1, 2] {
        host_shows(&management, &format!("h{number}"), HostState::Available, "Available").await;
        assert_eq!(lab.ssh(number, &files_with_the_password()), "");
        let left = "find /etc /usr/local/share -name '*rudderpost-[0-9p]*' -o -name lab.invalid; \
                    containerd config dump | grep lab.invalid; grep -i proxy /proc/$(pgrep -x containerd)/environ; true";
        assert_eq!(lab.ssh(number, left), "");
    }

    // Nothing is sent or rewritten for a second Machine at that version.
    let stamps = "stat -c '%n %i %y' /usr/local/bin/* /etc/containerd/config.toml; pgrep -x containerd";
    let before = [1, 2].map(|number| lab.ssh(number, stamps));
    patch(
        &management,
        "sshcluster/c",
        json!({"proxy": null, "extraCAs": null, "registryMirrors": null, "sandboxImage": null}),
    );
    management.apply(&(machine_at("c", "v1.34.3") + &machine_at("d", "v1.34.99")));
    provisioned(&management, "c").await;
    shows(&management, "d", "ArtifactUnavailable", "lists no kubelet v1.34.99").await;
    assert_eq!([1, 2].map(|number| lab.ssh(number, stamps)), before);

    let said = manager.kill().stderr + &management.kubectl(["get", "events,sshmachines", "-o", "yaml"]).ok();
    assert!(!said.contains("w0rd") && !said.contains(&BASIC[6..]));
}

fn files_with_the_password() -> String {
    format!("grep -rlsF -e w0rd -e {} /etc /var/lib/rudderpost /var/log /run/rudderpost | sort", &BASIC[6..])
}

#[tokio::test]
async fn a_transfer_resumes_and_only_whole_files_under_the_claim_are_installed() {
    let lab = Lab::start_with(1, System::Debian13);
    // As Docker's package leaves it, with a drop-in that replaces the CRI's whole table.
    let imports =
        "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\nimports = [\"/etc/containerd/own.toml\"]\n";
    lab.put(1, "/etc/containerd/config.toml", imports);
    lab.put(
        1,
        "/etc/containerd/own.toml",
        "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\nstats_collect_period = 7\n",
    );
    let cache = tempfile::tempdir().unwrap();
    let supply = ArtifactCache::new(Source::mirror(artifacts().to_str().unwrap()).unwrap(), cache.path().into());
    let (version, image_repository) = ("v1.33.4".parse().ok(), Some("mirror.invalid/k8s".into()));
    let order = InstallRequest { version, image_repository, architecture: ARCHITECTURE.into(), ..Default::default() };
    let (mut host, patience) = (connect(&lab, 1).await, Duration::from_secs(120));

    let mut delivery = FileTransfer::prepare(&mut host, &order, &supply).await.unwrap();
    let refusal = delivery.send(&mut host, "claim0001", &supply, patience).await.unwrap_err().to_string();
    assert!(refusal.contains("marker"), "{refusal}");
    lab.ssh(1, "test ! -e /var/lib/rudderpost");

    host.mark("default", &claim("claim0001")).await.unwrap();
    delivery.send(&mut host, "claim0001", &supply, patience).await.unwrap();
    // What a cut connection leaves of two files, the second of them damaged.
    let cut = "cd /var/lib/rudderpost/files && set -- $(ls -Sr) && mv $1 $1.part && mv $2 $2.part && \
               truncate -s 100000 *.part && printf damage | dd of=$2.part conv=notrunc";
    lab.ssh(1, cut);
    let mut delivery = FileTransfer::prepare(&mut host, &order, &supply).await.unwrap();
    assert_eq!((delivery.files.len(), delivery.outstanding().count()), (5, 2));
    let refusal = delivery.send(&mut host, "claim0001", &supply, patience).await.unwrap_err().to_string();
    assert!(refusal.contains("another SHA-256 sum"), "{refusal}");
    let mut delivery = FileTransfer::prepare(&mut host, &order, &supply).await.unwrap();
    delivery.send(&mut host, "claim0001", &supply, patience).await.unwrap();

    let options = Options { installation: delivery.script(&order), ..Default::default() };
    host.start("claim0001", &compile(b"#cloud-config\n", &Variables::default(), &options).unwrap()).await.unwrap();
    assert_eq!(outcome(&mut host, "claim0001").await, Run::Succeeded);
    let config = lab.ssh(1, "containerd config dump").replace('\'', "\"");
    for line in [
        "SystemdCgroup = true",
        "stats_collect_period = 7",
        "mirror.invalid/k8s/pause:3.10\"",
        "/etc/containerd/certs.d",
    ] {
        assert!(config.contains(line), "{line} in {config}");
    }
    assert_eq!(lab.ssh(1, "cat /etc/containerd/config.toml.before-rudderpost"), imports);
    lab.ssh(1, "test ! -e /var/lib/rudderpost/files");
    assert_eq!(FileTransfer::prepare(&mut host, &order, &supply).await.unwrap().files.len(), 0);

    let newer = with_newer_containerd(cache.path());
    let mut steps = async |keeps_runtime| {
        let order = InstallRequest { keeps_runtime, ..order.clone() };
        let script = FileTransfer::prepare(&mut host, &order, &newer).await.unwrap().script(&order);
        let has = |call| script.expose_secret().lines().any(|line| line.starts_with("'step'") && line.contains(call));
        ["replace_runtime", "install_containerd"].map(has)
    };
    assert_eq!([steps(false).await, steps(true).await], [[true, false], [false, false]]);
    lab.ssh(1, "cd /etc/containerd && cp config.toml.before-rudderpost config.toml && systemctl restart containerd");
    assert_eq!(steps(false).await, [false, true]);
}

#[tokio::test]
async fn containerd_is_set_up_on_a_host_that_has_no_configuration_for_it() {
    let lab = Lab::start_with(1, System::Debian13);
    let cache = tempfile::tempdir().unwrap();
    let supply = ArtifactCache::new(Source::mirror(artifacts().to_str().unwrap()).unwrap(), cache.path().into());
    let order =
        InstallRequest { version: "v1.33.4".parse().ok(), architecture: ARCHITECTURE.into(), ..Default::default() };
    let mut host = connect(&lab, 1).await;
    host.mark("default", &claim("claim0001")).await.unwrap();
    let mut delivery = FileTransfer::prepare(&mut host, &order, &supply).await.unwrap();
    delivery.send(&mut host, "claim0001", &supply, Duration::from_secs(120)).await.unwrap();

    let options = Options { installation: delivery.script(&order), ..Default::default() };
    host.start("claim0001", &compile(b"#cloud-config\n", &Variables::default(), &options).unwrap()).await.unwrap();
    assert_eq!(outcome(&mut host, "claim0001").await, Run::Succeeded);
    lab.ssh(1, "containerd config dump | grep 'SystemdCgroup = true' && systemctl is-active containerd");
}

/// A source that lists the same programs, with a later version for containerd.
fn with_newer_containerd(folder: &std::path::Path) -> ArtifactCache {
    let mut manifest: Value =
        serde_json::from_slice(&std::fs::read(artifacts().join("manifest.json")).unwrap()).unwrap();
    for entry in manifest["artifacts"].as_array_mut().unwrap().iter_mut().filter(|it| it["name"] == "containerd") {
        entry["version"] = json!("v2.3.99");
    }
    std::fs::write(folder.join("manifest.json"), manifest.to_string()).unwrap();
    ArtifactCache::new(Source::mirror(folder.to_str().unwrap()).unwrap(), folder.into())
}

#[test]
fn a_prepared_host_leaves_its_identity_to_cloud_init_if_asked() {
    let lab = Lab::start(1);
    lab.put_rudderpost(1);
    lab.put(1, "/root/source/manifest.json", r#"{"formatVersion": 1, "artifacts": []}"#);
    let prepare = "rudderpost host prepare --kubernetes-version v1.33.4 --artifacts /root/source --keep-cloud --yes";
    lab.put(1, "/etc/kubernetes/admin.conf", "theirs");
    let refusal = lab.try_console(1, prepare).fails();
    assert!(refusal.contains("carries Kubernetes"), "{refusal}");

    lab.console(1, "rm /etc/kubernetes/admin.conf && mkdir -p /var/lib/cloud/instances/old");
    // containerd would refuse a folder of registries beside this.
    lab.console(1, r#"sed -i 's/registry.config_path.*/registry.configs."r".tls.insecure_skip_verify = true/' /etc/containerd/config.toml"#);
    lab.console(1, prepare);
    let left = "cat /etc/machine-id; ls -d /etc/ssh/ssh_host_* /etc/cloud/cloud-init.disabled /var/lib/cloud/instances/* \
                /etc/systemd/system/rudderpost-* /var/lib/rudderpost 2>/dev/null; true";
    assert_eq!(lab.console(1, left), "");
}

//! What a cluster leaves on a host, and who gets that host next.

use rudderpost_api::Conditioned;
use rudderpost_api::condition::REMOTE_CONNECTION_PROBE;
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_ssh::api::LeftoverKind::{self, *};
use rudderpost_ssh::api::{HostState, Leftover, SSHHost};
use rudderpost_tests::{Management, Run as Command};
use serde_json::json;

use super::access::says;
use super::controllers::{
    CORE, INFRASTRUCTURE, cluster, data, host, host_shows, machine, object, reference, secret, shows,
};
use super::*;

async fn found(host: &mut Host) -> Vec<(LeftoverKind, String)> {
    let leftovers = host.inspect(None).await.unwrap().leftovers;
    let mut items: Vec<_> = leftovers.into_iter().flat_map(|it| it.items).map(|it| (it.kind, it.path)).collect();
    items.sort();
    items
}

fn owned(items: &[(LeftoverKind, &str)]) -> Vec<(LeftoverKind, String)> {
    items.iter().map(|(kind, path)| (*kind, (*path).to_owned())).collect()
}

#[tokio::test]
async fn cleaning_finds_data_and_credentials_wherever_they_lie_and_only_their_cluster_may_return() {
    let lab = Lab::start(1);
    let disk = lab.add_disk(1);
    let older = "mkdir -p /srv/shared && echo own >/srv/shared/older";
    lab.ssh(1, &format!("{older} && mkfs.ext4 -q -d /srv/shared {disk}"));
    let mut host = connect(&lab, 1).await;
    let expected = [(Volume, "/srv/named"), (SecretFile, "/etc/from-a-secret")];
    let informed = |id| HostClaim {
        expected_leftovers: expected.map(|(kind, path)| Leftover { kind, path: path.into() }).into(),
        cluster_volume_paths: vec!["/srv/shared".into()],
        ..claim(id)
    };
    let mounts = format!("mounts: [[{disk}, /srv/disk]]");

    assert_eq!(run(&mut host, "claim0001", &mounts).await, Run::Succeeded);
    lab.ssh(1, include_str!("leftovers/ordinary.sh"));
    host.release(&informed("claim0001")).await.unwrap();
    assert_eq!(found(&mut host).await, []);
    lab.ssh(1, "test ! -e /var/lib/rudderpost");

    assert_eq!(run(&mut host, "claim0002", &mounts).await, Run::Succeeded);
    lab.ssh(1, include_str!("leftovers/ordinary.sh"));
    lab.ssh(1, include_str!("leftovers/careless.sh"));
    // The first attempt removes the keys and the Pods' mounts, and a boot then clears /run.
    lab.ssh(1, "systemd-run --unit=busy --service-type=exec --working-directory=/srv/disk sleep 600");
    host.release(&informed("claim0002")).await.unwrap_err();
    lab.ssh(1, "test ! -e /etc/kubernetes/pki && systemctl stop busy && rm -r /run/rudderpost");
    host.release(&informed("claim0002")).await.unwrap();
    let all = owned(&[
        (Volume, "/opt/local-path-provisioner"),
        (Volume, "/srv/mounted"),
        (Volume, "/srv/named"),
        (Volume, "/srv/shared"),
        (DataDisk, "/srv/disk"),
        (SecretFile, "/etc/from-a-secret"),
        (Credentials, "/home/ops/with-token"),
        (Credentials, "/root/.kube/config"),
        (Credentials, "/root/backup.tgz"),
        (Credentials, "/srv/a b/renamed"),
        (Credentials, "/tmp/secret.yaml"),
    ]);
    assert_eq!(found(&mut host).await, all);

    let namesake = |id| HostClaim { cluster_id: Some("later".into()), ..claim(id) };
    for accepted in [None, Some("claim0001")] {
        let refusal = host.mark_accepting("default", &namesake("claim0003"), accepted).await.unwrap_err();
        assert_eq!(refusal.to_string(), "the host holds leftovers of another cluster");
    }
    host.mark("default", &claim("claim0004")).await.unwrap();
    host.release(&claim("claim0004")).await.unwrap();
    assert_eq!(found(&mut host).await, all);

    lab.ssh(1, "rm -r /opt/local-path-provisioner/* /srv/*/rows /srv/a* /etc/from-* /home/ops/* /root/.kube /root/b*");
    assert_eq!(found(&mut host).await, owned(&[(DataDisk, "/srv/disk"), (Credentials, "/tmp/secret.yaml")]));
    lab.ssh(1, &format!("wipefs -qa {disk}"));
    assert_eq!(found(&mut host).await, owned(&[(Credentials, "/tmp/secret.yaml")]));
    host.mark_accepting("default", &namesake("claim0005"), Some("claim0004")).await.unwrap();
    host.release(&namesake("claim0005")).await.unwrap();
    assert_eq!(found(&mut host).await, []);

    // As on a host that was released before there was a record.
    lab.put(1, "/var/lib/longhorn/replicas/pvc-1/volume-head-000.img", "data");
    assert_eq!(found(&mut host).await, owned(&[(Volume, "/var/lib/longhorn")]));
    host.mark("default", &claim("claim0006")).await.unwrap_err();
}

/// The management cluster's API server stands in for the workload cluster's, and its etcd gives the snapshot.
#[tokio::test]
async fn a_retained_host_goes_back_to_its_cluster_and_to_a_namesake_only_once_it_is_accepted() {
    let lab = Lab::start(1);
    let management = Management::start().await;
    let mut manager = management.spawn_manager(&["--controllers=core,ssh", "--leader-elect=true"]);
    let kubeconfig = management.kubectl(["config", "view", "--raw", "--flatten"]).ok();
    let volume =
        json!({"capacity": {"storage": "1Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data/db"}});
    let files = json!([{"path": "/etc/login", "contentFrom": {"secret": {"name": "key", "key": "x"}}}]);
    let config = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": "m"});
    let bootstrap = json!({"dataSecretName": "data", "configRef": config});
    let spec = json!({"clusterName": "c", "bootstrap": bootstrap, "infrastructureRef": reference("SSHMachine", "m")});
    management.apply(
        &[
            cluster(&lab),
            host(&lab, 1),
            data("write_files: [{path: /data/db/rows, content: a}, {path: /etc/login, content: b}]"),
            secret("c-kubeconfig", "value", &kubeconfig),
            object("v1", "PersistentVolume", "db", volume),
            object("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfig", "m", json!({"files": files})),
        ]
        .concat(),
    );
    management.kubectl(["label", "secret", "c-kubeconfig", "cluster.x-k8s.io/cluster-name=c"]).ok();
    management.wait_for::<Cluster>("c", "a connection", |cluster| cluster.is_true(REMOTE_CONNECTION_PROBE)).await;
    management.apply(&(object(CORE, "Machine", "m", spec) + &object(INFRASTRUCTURE, "SSHMachine", "m", json!({}))));
    let gets_host =
        async |name| management.wait_for::<Machine>(name, "a host", |it| it.spec.provider_id.is_some()).await;
    gets_host("m").await;
    let database = Command::new("find", [management.state_dir()]).args(["-path", "*/member/snap/db"]).ok();
    lab.put(1, "/var/backups/nightly", std::fs::read(database.trim()).unwrap());
    let accept = || management.rudderpost(["host", "accept", "h1"]);
    says(&accept().arg("--yes").fails(), &["Cluster c still has SSHHost h1"]);

    management.kubectl(["delete", "machine", "m"]).ok();
    let retained = management.wait_for::<SSHHost>("h1", "Retained", |host| host.state() == HostState::Retained).await;
    let items: Vec<_> = retained.leftovers().unwrap().items.iter().map(|it| (it.kind, it.path.as_str())).collect();
    assert_eq!(items, [(Volume, "/data/db"), (SecretFile, "/etc/login"), (EtcdSnapshot, "/var/backups/nightly")]);
    management.apply(&(data("runcmd: []") + &machine("again")));
    gets_host("again").await;

    let said = management.rudderpost(["down", "c", "--yes"]).ok();
    assert!(!said.contains("are clean"), "{said}");
    says(&said, &["volume data in /data/db", "rudderpost host accept h1"]);
    // The record is on the server, so adding it again changes nothing.
    management.kubectl(["delete", "sshhost", "h1"]).ok();
    management.apply(&(cluster(&lab) + &host(&lab, 1) + &data("runcmd: []") + &machine("stranger")));
    shows(&management, "stranger", "HoldsLeftovers", "holds leftovers of Cluster default/c: volume data in").await;
    says(&management.rudderpost(["host", "list"]).ok(), &["Retained", "volume data in /data/db"]);
    says(&accept().fails(), &["an etcd snapshot in /var/backups/nightly", "--yes"]);
    accept().arg("--yes").ok();
    gets_host("stranger").await;
    assert_eq!(lab.ssh(1, "cat /data/db/rows"), "a");

    // The acceptance stays in the spec, and does not cover the next cluster's data. Removing that is enough.
    lab.put(1, "/var/lib/rook/mon-a/keyring", "data");
    management.kubectl(["delete", "machine", "stranger"]).ok();
    host_shows(&management, "h1", HostState::Retained, "HoldsLeftovers").await;
    lab.ssh(1, "rm -r /var/lib/rook");
    host_shows(&management, "h1", HostState::Available, "Available").await;
    manager.terminate();
}

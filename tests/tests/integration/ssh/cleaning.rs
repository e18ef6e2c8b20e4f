use super::*;

const VOLUME: &str = "/var/lib/kubelet/pods/a b/1 volume";

#[tokio::test]
async fn what_is_not_ours_is_never_marked_or_wiped() {
    let lab = Lab::start(1);
    let mut host = connect(&lab, 1).await;

    lab.put(1, "/var/lib/etcd/member/db", "theirs");
    assert_eq!(
        marker(&mut host, "claim0001").await,
        Marker::Occupied { evidence: "/var/lib/etcd/member/db exists".into() }
    );
    assert!(host.mark("default", &claim("claim0001")).await.is_err());
    host.clean("claim0001").await.unwrap();
    assert_eq!(lab.ssh(1, "cat /var/lib/etcd/member/db; rm -r /var/lib/etcd/member"), "theirs");
    // As a request would that was delayed until after its claim's release.
    assert!(host.mark("default", &claim("claim0001")).await.is_err());
    assert_eq!(marker(&mut host, "claim0001").await, Marker::Released);

    let document = "write_files: [{path: /etc/kubernetes/admin.conf, content: theirs}]";
    assert_eq!(run(&mut host, "claim0002", document).await, Run::Succeeded);
    assert_eq!(marker(&mut host, "claim0003").await, Marker::Foreign { holder: "default/m".into() });
    assert!(host.mark("default", &claim("claim0003")).await.is_err());
    assert!(host.read_log("claim0003", 0).await.is_err());
    host.clean("claim0003").await.unwrap();

    lab.ssh(1, "sed -i 's/^format 1$/format 2/' /var/lib/rudderpost/claim");
    host.clean("claim0002").await.unwrap();
    assert_eq!(lab.ssh(1, "cat /etc/kubernetes/admin.conf"), "theirs");
}

#[tokio::test]
async fn cleaning_never_deletes_through_a_mount_or_link_and_undoes_only_what_came_with_the_claim() {
    let lab = Lab::start(1);
    let mut host = connect(&lab, 1).await;
    lab.put(1, "/etc/cni/net.d/10-before.conf", "before");
    lab.put(1, "/var/log/containers/before", "precious");
    lab.ssh(1, "mkdir -p /var/lib/etcd && mount -t tmpfs etcd-disk /var/lib/etcd && iptables -A INPUT -p udp --dport 9 -j DROP");
    let document = format!(
        r#"
write_files:
- {{path: /srv/volume/data, content: precious}}
- {{path: /srv/shared/data, content: precious}}
- {{path: /var/lib/etcd/member/db}}
- {{path: /var/lib/kubelet/config.yaml}}
- {{path: /run/kubeadm/kubeadm.yaml}}
- {{path: /etc/cni/net.d/00-since.conf}}
runcmd:
- mkdir -p '{VOLUME}' && mount --bind /srv/volume '{VOLUME}'
- rm -rf /etc/kubernetes && ln -s /srv/shared /etc/kubernetes
- iptables -N KUBE-A && iptables -N KUBE-B && iptables -A KUBE-A -j KUBE-B
- iptables -A INPUT -m comment --comment 'a b' -j KUBE-A
- sleep 601 &
"#
    );
    assert_eq!(run(&mut host, "claim0001", &document).await, Run::Succeeded);
    lab.ssh(1, "pgrep -fx 'sleep 601'");

    lab.ssh(1, &format!("systemd-run --unit=busy --service-type=exec --working-directory='{VOLUME}' sleep 600"));
    assert_eq!(host.clean("claim0001").await.unwrap_err().to_string(), format!("{VOLUME} is still mounted"));
    lab.ssh(1, "test ! -e /var/lib/etcd/member && systemctl stop busy");
    assert_eq!(host.clean("claim0001").await.unwrap_err().to_string(), "/etc/kubernetes/data exists");
    assert!(matches!(marker(&mut host, "claim0001").await, Marker::Ours(_)));
    lab.ssh(1, "rm /etc/kubernetes");
    host.clean("claim0001").await.unwrap();

    assert_eq!(host.inspect(None).await.unwrap().marker, Marker::Clean);
    assert_eq!(lab.ssh(1, "cat /srv/volume/data /srv/shared/data /var/log/containers/before"), "precious".repeat(3));
    assert_eq!(
        lab.ssh(1, "find /etc/cni /run/kubeadm /var/lib/etcd /var/lib/kubelet -type f"),
        "/etc/cni/net.d/10-before.conf\n"
    );
    assert_eq!(lab.ssh(1, "iptables -S | grep -v '^-P'"), "-A INPUT -p udp -m udp --dport 9 -j DROP\n");
    lab.ssh(1, "mountpoint /var/lib/etcd && test ! -e /var/lib/rudderpost && ! pgrep -fx 'sleep 601'");
}

/// Host 2 gets the same changes from its owner, but never a cluster.
#[tokio::test]
async fn cleaning_takes_back_the_virtual_ip_and_the_pod_network_and_leaves_the_hosts_own() {
    let lab = Lab::start(2);
    let mut host = connect(&lab, 1).await;
    let on_both = |script| [1, 2].map(|number| lab.ssh(number, script));
    on_both(include_str!("cleaning/before.sh"));
    host.mark("default", &claim("claim0001")).await.unwrap();
    lab.ssh(1, include_str!("cleaning/cluster.sh"));
    on_both(include_str!("cleaning/meanwhile.sh"));
    let has_the_address = || lab.ssh(1, "ip address").contains("10.77.0.5/");
    eventually("keepalived to take its address", async || has_the_address().then_some(())).await;
    host.clean("claim0001").await.unwrap();
    let [cleaned, untouched] = on_both(include_str!("cleaning/state.sh"));
    assert_eq!(cleaned, untouched);

    // A keepalived of the host's own that gains the endpoint under the claim, and a host with nft but no iptables.
    let own = "vrrp_instance own {\ninterface own0\nvirtual_router_id 9\npriority 255\nvirtual_ipaddress {\n10.77.0.5\n}\n}\n";
    lab.put(1, "/etc/keepalived/keepalived.conf", own);
    lab.ssh(
        1,
        "ip link add own0 type veth peer own1 && ip address add 10.5.0.1/24 dev own0 && systemctl start keepalived",
    );
    host.mark("default", &claim("claim0002")).await.unwrap();
    lab.put(1, "/etc/kubernetes/admin.conf", "server: https://10.77.0.5:6443");
    lab.ssh(1, "ip link set own0 up && ip link set own1 up && iptables -N KUBE-A && iptables -I FORWARD -j KUBE-A");
    eventually("the host's keepalived to take the address", async || has_the_address().then_some(())).await;
    lab.ssh(1, "mv /usr/sbin/xtables-nft-multi /root");
    host.clean("claim0002").await.unwrap();
    lab.ssh(1, "mv /root/xtables-nft-multi /usr/sbin && systemctl is-active keepalived");
    assert!(has_the_address());
    assert_eq!(lab.ssh(1, "iptables -S"), lab.ssh(2, "iptables -S"));

    // One that starts under a claim is the owner's, unless the bootstrap data mentions it.
    for (claim_id, document, left) in
        [("claim0003", "runcmd: []", "active\n1\n"), ("claim0004", "runcmd: [': keepalived']", "inactive\n0\n")]
    {
        lab.ssh(1, "systemctl stop keepalived");
        assert_eq!(run(&mut host, claim_id, document).await, Run::Succeeded);
        lab.ssh(1, &format!("echo '# {claim_id}' >>/etc/keepalived/keepalived.conf && systemctl start keepalived"));
        host.clean(claim_id).await.unwrap();
        let state = format!("systemctl is-active keepalived; grep -c {claim_id} /etc/keepalived/keepalived.conf; true");
        assert_eq!(lab.ssh(1, &state), left);
    }
}

#[tokio::test]
async fn a_disk_is_known_by_its_file_system_and_not_by_its_device_name() {
    let lab = Lab::start(1);
    let disk = lab.add_disk(1);
    let mut host = connect(&lab, 1).await;
    let mount_as = |name: &str| {
        let node = format!("[ -e {name} ] || mknod {name} b $(stat -Lc '%Hr %Lr' {disk})");
        lab.ssh(1, &format!("{node}; mkdir -p /var/lib/etcd && mount {name} /var/lib/etcd"))
    };
    lab.ssh(1, &format!("mkfs.ext4 -q {disk}"));
    mount_as("/dev/first");
    host.mark("default", &claim("claim0001")).await.unwrap();
    lab.ssh(1, "touch /var/lib/etcd/db && umount /var/lib/etcd");
    mount_as("/dev/second");
    host.clean("claim0001").await.unwrap();
    lab.ssh(1, "mountpoint /var/lib/etcd && test ! -e /var/lib/etcd/db");

    host.mark("default", &claim("claim0002")).await.unwrap();
    lab.ssh(1, &format!("umount /var/lib/etcd && mkfs.ext4 -qF {disk}"));
    mount_as("/dev/second");
    lab.put(1, "/var/lib/etcd/data", "precious");
    host.clean("claim0002").await.unwrap();
    assert_eq!(lab.ssh(1, "! mountpoint -q /var/lib/etcd && mount /dev/second /mnt && cat /mnt/data"), "precious");
    let leftovers = host.inspect(None).await.unwrap().leftovers.unwrap();
    assert_eq!(leftovers.items[0].to_string(), "files on the disk that was mounted on /var/lib/etcd");
}

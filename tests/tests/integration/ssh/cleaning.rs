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
    lab.ssh(1, "systemctl stop busy");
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

use rudderpost_tests::System;

use super::*;

const HASH: &str = "$6$pepper$0123456789abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqrstuvwxyz0123456789abcd";
const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGNsdXN0ZXI cluster";

async fn run_as(host: &mut Host, login: &str, claim_id: &str, document: &str) -> Run {
    let options = Options { login: Some(login.into()), ..Default::default() };
    let script = script(&format!("#cloud-config\n{document}"), &Variables::default(), &options).unwrap();
    host.mark("default", &claim(claim_id)).await.unwrap();
    host.start(claim_id, &script.into()).await.unwrap();
    outcome(host, claim_id).await
}

#[tokio::test]
async fn release_takes_back_access_swap_and_ntp_and_the_next_claim_gets_them_again() {
    let lab = Lab::start(1);
    let own_key = lab.console(1, "cat /root/.ssh/authorized_keys").trim().to_owned();
    // The stand-ins note what a process list would show, and keep swap out of the kernel.
    lab.console(
        1,
        r#"set -e
        useradd -m ops; useradd -m old; printf 'ops:secret\nold:secret\n' | chpasswd
        cp -r /root/.ssh ~ops; chown -R ops: ~ops
        echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/90-cloud-init-users
        for tool in useradd usermod chpasswd; do
          printf '#!/bin/sh\necho "$@" >>/run/arguments; exec /usr/sbin/%s "$@"\n' $tool >/usr/local/sbin/$tool
        done
        printf '#!/bin/sh\necho "$3 file 1 0 -2" >>/run/fake-swaps\n' >/usr/local/sbin/swapon
        printf '#!/bin/sh\nhead -n 1 /run/fake-swaps >/run/head; cat /run/head >/run/fake-swaps\n' >/usr/local/sbin/swapoff
        chmod 755 /usr/local/sbin/*"#,
    );
    let files =
        "cd /etc; tail -v fstab sudoers.d/* /proc/swaps /home/o*/.ssh/*; cksum chrony/*.conf*; grep '^o' shadow";
    let before = lab.console(1, files);
    let mut login = target(&lab, 1);
    login.user = "ops".into();
    let credentials = Credentials { sudo_password: Some("secret".into()), ..key(&lab.private_key()) };
    let mut app = target(&lab, 1);
    app.user = "app".into();
    let app_is_root = async || match Host::connect(&app, &key(&lab.private_key())).await {
        Ok(mut host) => host.inspect(None).await.is_ok(),
        Err(_) => false,
    };

    let document = format!(
        r#"
write_files: [{{path: /home/app/notes, owner: "app:app", content: "line\n", append: true}}]
users:
- {{name: app, passwd: "{HASH}", lock_passwd: false, groups: adm, sudo: "ALL=(ALL) NOPASSWD:ALL", ssh_authorized_keys: ["{own_key}"]}}
- {{name: ops, sudo: "ALL=(ALL) !ALL", ssh_authorized_keys: ['command="false" {own_key}', "{KEY}"]}}
- {{name: old, sudo: "ALL=(ALL) ALL", ssh_authorized_keys: ["{KEY}"]}}
mounts: [[/no-such-swap, none, swap, sw]]
ntp: {{servers: [ntp.invalid]}}
"#
    );
    for (claim_id, notes) in [("claim0001", "line\n"), ("claim0002", "line\nline\n")] {
        let mut host = Host::connect(&login, &credentials).await.unwrap();
        assert_eq!(run_as(&mut host, "ops", claim_id, &document).await, Run::Succeeded);
        assert!(app_is_root().await);
        let granted =
            lab.console(1, &format!("{files}; grep ^app shadow; id -Gn app; grep ^server chrony/chrony.conf"));
        for expected in
            [HASH, "\nold:!$", "\nops:$", "\napp adm\n", "\n/no-such-swap file", "server ntp.invalid iburst"]
        {
            assert!(granted.contains(expected), "{expected} is not in {granted}");
        }
        assert_eq!(granted.matches(KEY).count(), 2, "{granted}");
        let exposed = lab.console(1, "cat /run/arguments; journalctl; grep -r '' /var/lib/rudderpost");
        assert!(exposed.contains("--encrypted") && !exposed.contains("pepper"), "{exposed}");
        assert_eq!(lab.console(1, "find /var/lib/rudderpost/runs -perm /077"), "");

        lab.console(1, "cp -p /home/app/.ssh/authorized_keys /home/app/.ssh/authorized_keys2");
        Host::connect(&login, &credentials).await.unwrap().clean(claim_id).await.unwrap();
        assert_eq!(lab.console(1, &files.replace("/home/o*/", "/home/ops/")), before);
        assert!(!app_is_root().await);
        let left = lab.console(1, "grep -c pepper /etc/shadow; id -Gn app; find /home/app/.ssh /home/old/.ssh -type f");
        assert_eq!(left, "0\napp\n");
        assert_eq!(lab.console(1, "su ops -c true; test -O /home/app || cat /home/app/notes"), notes);
    }
}

#[tokio::test]
async fn release_removes_the_clusters_data_from_its_disks_and_nothing_that_was_there_before() {
    let lab = Lab::start(1);
    let disk = lab.add_disk(1);
    // Each mount and unmount restarts containerd, which on a fast host meets systemd's limit of five starts in 10 s.
    lab.put(
        1,
        "/etc/systemd/system/containerd.service.d/limit.conf",
        "[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=1\n",
    );
    let setup = format!(
        "disk_setup: {{{disk}: {{table_type: gpt, layout: [30, 30, 40]}}}}
fs_setup:
- {{device: {disk}, partition: auto, filesystem: ext4, label: etcd}}
- {{device: {disk}, partition: 2, filesystem: ext4, label: kubelet}}
- {{device: {disk}, partition: auto, filesystem: xfs, label: images}}
"
    );
    attempt(&lab, &setup).unwrap();
    let on_disks = |script: &str| {
        let each = format!("for n in 1 2; do mount {disk}-part$n /mnt; (cd /mnt; {script}); umount /mnt; done");
        lab.console(1, &format!("set -e; {each}"))
    };
    let contents = || on_disks("find . -type f | sort");
    on_disks("mkdir -p older/member; touch older/member/db .hidden");
    let (before, fstab) = (contents(), lab.console(1, "cat /etc/fstab"));
    let document = |mount_point: &str, data_dir: &str| {
        format!(
            "{setup}mounts:
- [LABEL=etcd, {mount_point}]
- [{disk}.2, /var/lib/kubelet]
- [LABEL=images, /var/lib/containerd]
runcmd:
- mkdir -p {data_dir}/member /etc/kubernetes/manifests /var/lib/kubelet/pods/volume /srv/volume
- touch {data_dir}/member/db /var/lib/kubelet/config.yaml /srv/volume/precious
- mount --bind /srv/volume /var/lib/kubelet/pods/volume
- echo '    - --data-dir={data_dir}' >/etc/kubernetes/manifests/etcd.yaml
- ctr version
"
        )
    };

    for (claim_id, mount_point, data_dir, reboot) in [
        ("claim0001", "/var/lib/etcddisk", "/var/lib/etcddisk/etcd", true),
        ("claim0002", "/var/lib/etcd", "/var/lib/etcd", false),
        // Etcd data that was there first is not this cluster's, though the cluster has used it.
        ("claim0003", "/var/lib/etcddisk", "/var/lib/etcddisk/older", false),
    ] {
        let mut host = connect(&lab, 1).await;
        assert_eq!(run(&mut host, claim_id, &document(mount_point, data_dir)).await, Run::Succeeded);
        if reboot {
            lab.console(1, "sync -f /var/lib/etcddisk; sync -f /var/lib/kubelet");
            lab.power_off(1);
            lab.power_on(1);
            host = connect(&lab, 1).await;
            lab.console(1, "systemctl start /var/lib/kubelet; mount -a; umount /var/lib/etcddisk");
            lab.console(1, "mount -t tmpfs other /var/lib/etcddisk");
            let refusal = host.clean(claim_id).await.unwrap_err().to_string();
            assert!(refusal.contains("the cluster's data is not on /var/lib/etcddisk"), "{refusal}");
            lab.console(1, "umount /var/lib/etcddisk");
        }
        host.release(&claim(claim_id)).await.unwrap();
        let holds_data = host.inspect(None).await.unwrap().leftovers.is_some();
        assert_eq!(holds_data, data_dir.ends_with("older"), "{claim_id}");
        let state = "cat /etc/fstab; grep /dev/loop.*p /proc/mounts; systemctl is-active containerd; ls /srv/volume";
        assert_eq!(lab.console(1, state), format!("{fstab}active\nprecious\n"), "{claim_id}");
        assert_eq!(contents(), before, "{claim_id}");
    }

    on_disks("mv older/member .");
    let before = contents();
    let mut host = connect(&lab, 1).await;
    run(&mut host, "claim0004", &document("/var/lib/etcd", "/var/lib/etcd")).await;
    let log = host.log_tail(Some("claim0004"), "bootstrap").await.unwrap();
    assert!(log.contains("holds files in /var/lib/etcd/member"), "{log}");
    lab.console(1, "echo 'format 2' >/var/lib/rudderpost/runs/bootstrap/undo/format");
    assert!(host.clean("claim0004").await.unwrap_err().to_string().contains("cannot read"));
    lab.console(1, "echo 'format 1' >/var/lib/rudderpost/runs/bootstrap/undo/format");
    host.clean("claim0004").await.unwrap();
    assert_eq!(contents(), before);
}

#[tokio::test]
async fn a_bare_debian_12_with_settings_of_its_own_is_put_back_once_its_mount_is_free() {
    let lab = Lab::start_with(1, System::Debian12);
    // A real time client would set this machine's clock.
    lab.put(1, "/etc/systemd/system/systemd-timesyncd.service", "[Service]\nExecStart=sleep 600\n");
    lab.put(1, "/etc/ssh/sshd_config.d/keys.conf", "Match User app\nAuthorizedKeysFile /etc/ssh/keys/%u\n");
    lab.console(1, "useradd -m sly && ln -s /root/.ssh /home/sly/.ssh && systemctl daemon-reload");
    assert_fails(&lab, "disk_setup: {/dev/absent: {layout: true}}", "sfdisk is not installed");
    assert_fails(&lab, &format!("users: [{{name: sly, ssh_authorized_keys: ['{KEY}']}}]"), "through a symbolic link");

    let state = "grep -rs '' /etc/fstab /etc/ssh/keys /etc/sudoers.d/9* /etc/systemd/timesyncd.conf.d /root/.ssh
        systemctl is-active systemd-timesyncd; findmnt -no TARGET /srv/data; true";
    let before = lab.console(1, state);
    let document = format!(
        "users: [{{name: app, sudo: ALL=ALL, ssh_authorized_keys: ['{KEY}']}}]
mounts: [[tmpfs, /srv/data, tmpfs]]
ntp: {{servers: [a.invalid], pools: [b.invalid]}}"
    );
    let mut host = connect(&lab, 1).await;
    assert_eq!(run(&mut host, "claim0001", &document).await, Run::Succeeded);
    let during = lab.console(1, state);
    for expected in
        ["/etc/ssh/keys/app:ssh-ed25519", ":app ALL=ALL", ":NTP=a.invalid b.invalid\n", "\nactive\n/srv/data"]
    {
        assert!(during.contains(expected), "{expected} is not in {during}");
    }

    lab.console(1, "systemd-run --unit=busy --service-type=exec --working-directory=/srv/data sleep 600");
    assert_eq!(host.clean("claim0001").await.unwrap_err().to_string(), "/srv/data is still mounted");
    assert_eq!(lab.console(1, state), format!("{before}/srv/data\n"));
    lab.console(1, "systemctl stop busy");
    host.clean("claim0001").await.unwrap();
    assert_eq!(lab.console(1, state), before);
}

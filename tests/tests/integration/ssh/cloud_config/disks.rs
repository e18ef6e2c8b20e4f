use super::*;

#[test]
fn what_is_on_a_disk_is_lost_only_with_overwrite_and_never_while_in_use() {
    let lab = Lab::start(1);
    let disk = lab.add_disk(1);
    let sh = |script: &str| lab.console(1, &format!("set -e; D={disk}; {script}"));
    let fingerprint = || sh("head -c 8M $D | cksum");
    let filesystem = |more: &str| format!("fs_setup: [{{device: {disk}, filesystem: ext4, label: new, {more}}}]");
    let table = |more: &str| format!("disk_setup: {{{disk}: {{layout: [50, 50], {more}}}}}\n");

    // The LUKS and RAID headers are the least that blkid knows them by.
    for (make, signature) in [
        ("mkfs.xfs -q $D", "xfs"),
        ("echo 'label: gpt' | sfdisk -q $D", "PMBR,gpt"),
        (r"printf 'LUKS\272\276\0\1' | dd of=$D conv=fsync status=none", "crypto_LUKS"),
        (
            r"{ printf '\374\116\053\251\1'; head -c 139 /dev/zero; printf '\10'; } | dd of=$D bs=4096 seek=1 status=none",
            "linux_raid_member",
        ),
    ] {
        sh(&format!("wipefs -qa $D; {make}"));
        let before = fingerprint();
        assert_fails(&lab, &(table("") + &filesystem("replace_fs: xfs")), &format!("holds {signature}, and is left"));
        assert_fails(&lab, &filesystem("partition: none"), &format!("holds {signature}, and is left"));
        assert_eq!(fingerprint(), before, "{signature}");
    }

    sh("wipefs -qa $D; printf '#!/bin/sh\\nexit 1\\n' | install /dev/stdin /usr/local/sbin/wipefs");
    assert_fails(&lab, &filesystem("overwrite: true"), "not known to be empty");
    sh("rm /usr/local/sbin/wipefs; echo ,,L | sfdisk -q $D; udevadm settle");
    assert_fails(&lab, &(table("") + &filesystem("")), "a disk that disk_setup found in another use");

    sh("mkfs.ext4 -qL old $D-part1; mount $D-part1 /mnt; echo precious >/mnt/data");
    assert_fails(&lab, &filesystem("partition: 1"), "holds ext4, and is left");
    assert_fails(&lab, &filesystem("partition: auto, replace_fs: ext4"), "holds something else");
    assert_fails(&lab, &filesystem("partition: 2"), "has no partition 2");
    for document in [table("overwrite: true"), filesystem("partition: 1, overwrite: true")] {
        assert_fails(&lab, &document, "is in use");
    }
    sh("umount /mnt; mount $D-part1 /boot");
    assert_fails(&lab, &table("overwrite: true"), "the system's disk");
    // Only another mount namespace has it now, as a container would.
    sh("umount /boot; systemd-run -q --unit=holder --service-type=exec -p PrivateMounts=yes \
        sh -c \"mount $D-part1 /mnt; touch /run/held; sleep 600\"; until [ -e /run/held ]; do sleep 0.1; done");
    assert_fails(&lab, &filesystem("partition: none, overwrite: true"), "is in use");
    sh("systemctl stop holder");
    let missing = filesystem("partition: 1, overwrite: true").replace("ext4", "nilfs2");
    assert_fails(&lab, &missing, "mkfs.nilfs2 is not installed");
    assert_eq!(sh("mount $D-part1 /mnt; cat /mnt/data; umount /mnt"), "precious\n");

    let labels = || sh("for part in $D-part*; do blkid -p -o value -s LABEL -s TYPE $part; done | xargs");
    attempt(&lab, &filesystem("partition: auto, replace_fs: ext4, overwrite: true")).unwrap();
    assert_eq!(labels(), "new ext4\n");
    let swap = format!("fs_setup: [{{device: {disk}.2, filesystem: swap, label: s}}]");
    attempt(&lab, &(table("overwrite: true, table_type: gpt") + &swap)).unwrap();
    assert_eq!(labels(), "s swap\n");

    assert_fails(&lab, "mounts: [[LABEL=absent, /srv/a]]", "LABEL=absent cannot be mounted on /srv/a");
    assert_fails(&lab, "mounts: [[tmpfs, /root, tmpfs]]", "would hide /root/.ssh");
    sh("mount -t tmpfs theirs /mnt");
    assert_fails(&lab, "mounts: [[ours, /mnt, tmpfs]]", "something else is mounted on /mnt");
    assert_fails(&lab, "users: [{name: app, sudo: 'ALL ALL'}]", "the sudo rule of app is not valid");
    sh("systemctl mask -q chrony");
    assert_fails(&lab, "ntp: {}", "neither chrony nor systemd-timesyncd is installed");
    sh("! grep cloudconfig /etc/fstab && test ! -e /etc/sudoers.d/90-cloud-init-users");
}

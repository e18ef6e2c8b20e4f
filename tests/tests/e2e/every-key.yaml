## template: jinja
#cloud-config
bootcmd:
  - mkdir -p /srv/shared; echo "bootcmd $INSTANCE_ID" >>/srv/order
  - [sh, -c, 'echo "$0" >>/srv/order', "it's $HOME"]
write_files:
  - {path: /srv/order, append: true, content: "write_files\n"}
  - {path: /srv/plain/a b, owner: "daemon:adm", permissions: "0440", content: "{{ ds.meta_data.local_hostname }} {{ v1.instance_id }} {{ local_hostname }}"}
  - {path: /srv/encoded/base64, encoding: base64, permissions: "0751", content: AAEC/wo=}
  - {path: /srv/encoded/both, encoding: gzip+base64, content: H4sIAAAAAAAAA6vKLChITeECAKwAOscHAAAA}
  - {path: /srv/encoded/gzip, encoding: gzip, content: !!binary H4sIAAAAAAAAA6vKLChITeECAKwAOscHAAAA}
  - {path: /srv/encoded/empty}
  - {path: /srv/etcd/hidden, content: under the mount}
  - {path: /srv/etcd/deferred, defer: true, content: on the disk}
  - {path: /opt/app/.config/app/settings, owner: "app:web", permissions: "0600", defer: true, content: mine}
disk_setup:
  /dev/disk/by-id/lab-1: {table_type: gpt, layout: true, overwrite: false}
  /dev/disk/by-id/lab-2: {table_type: mbr, layout: [50, [25, 82], [25, 8e]]}
  /dev/disk/by-id/lab-3: {table_type: gpt, layout: [[25, fd], [75, 0FC63DAF-8483-4772-8E79-3D69D8477DE4]], overwrite: true}
  /dev/disk/by-id/lab-4: {layout: false}
fs_setup:
  - {device: /dev/disk/by-id/lab-1, filesystem: ext4, label: etcd_disk, extra_opts: [-E, "lazy_itable_init=1,lazy_journal_init=1", -b, "2048"]}
  - {device: /dev/disk/by-id/lab-2, partition: auto, filesystem: xfs, label: data}
  - {device: /dev/disk/by-id/lab-2, partition: 2, filesystem: swap, label: spare}
  - {device: /dev/disk/by-id/lab-3, partition: 2, filesystem: ext3, label: second, overwrite: true}
  - {device: /dev/disk/by-id/lab-4, partition: none, filesystem: ext4, label: whole}
  - {device: /dev/disk/by-id/lab-5, partition: any, filesystem: ext4, label: replaced, replace_fs: ext2, overwrite: true}
mounts:
  - [LABEL=etcd_disk, /srv/etcd]
  - [/dev/disk/by-id/lab-2, /srv/data, xfs, "noatime,nodev", "0", "0"]
  - [/dev/disk/by-id/lab-3.2, /srv/second, ext3]
  - [/dev/disk/by-id/lab-4, /srv/later, ext4, noauto]
  - [tmpfs, /srv/memory, tmpfs, "size=1m,mode=750"]
  - [/srv/shared, /srv/bound, none, bind]
users:
  - name: app
    gecos: The app, on call
    groups: adm, web
    homedir: /opt/app
    shell: /bin/bash
    passwd: $6$pepper$0123456789abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqrstuvwxyz0123456789abcd
    lock_passwd: false
    sudo: ALL=(ALL) NOPASSWD:ALL
    ssh_authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIG9uZQ== one, 'no-pty ssh-rsa AAAAB3NzaC1yc2E= two words']
  - name: robot
    primary_group: users
    passwd: $6$salt$0123456789abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqrstuvwxyz0123456789abcd
    expiredate: "1970-01-02"
    inactive: "5"
    sudo: ["ALL=(root) /usr/bin/true", "ALL=(app) ALL"]
  - {name: bare}
  - {name: old, shell: /bin/false, ssh_authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIG9uZQ== one]}
ntp: {enabled: true, servers: [ntp.invalid, 10.77.0.9], pools: [pool.invalid]}
runcmd:
  - export WHO=$(id -un app); cd /srv
  - echo "runcmd $WHO $(umask) $(ls etcd | xargs)" >>order

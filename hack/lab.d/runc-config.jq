# A host's runc configuration, from $disk, $cgroup, and the lines of $devices and $denied (see disks.sh).
def mount($to; $type; $options): {destination: $to, type: $type, source: $type, options: $options};
def deny: split(":") | map(tonumber? // null) | {allow: false, type: "b", access: "rw", major: .[0], minor: .[1]};

("CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP SETFCAP MKNOD
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER LEASE AUDIT_WRITE BPF
  SYS_CHROOT SYS_PTRACE SYS_ADMIN SYS_BOOT SYS_NICE SYSLOG" | [scan("\\S+") | "CAP_" + .]) as $capabilities
| {
  ociVersion: "1.0.2",
  hostname: "localhost",
  root: {path: "root"},
  process: {
    args: ["/usr/local/sbin/lab-init"],
    cwd: "/",
    user: {uid: 0, gid: 0},
    env: ["container=lab", "PATH=/usr/sbin:/usr/bin", "LAB_DISKS=" + $devices],
    capabilities: {bounding: $capabilities, effective: $capabilities, permitted: $capabilities}
  },
  mounts: [
    mount("/proc"; "proc"; []),
    mount("/sys"; "sysfs"; ["ro"]),
    mount("/sys/fs/cgroup"; "cgroup"; ["rw"]),
    mount("/dev"; "tmpfs"; ["mode=755"]),
    mount("/dev/pts"; "devpts"; ["newinstance", "ptmxmode=0666", "mode=620", "gid=5"]),
    mount("/dev/shm"; "tmpfs"; []),
    mount("/run"; "tmpfs"; ["mode=755"]),
    {destination: "/var", type: "bind", source: ($disk + "/var"), options: ["bind"]}
  ],
  linux: {
    # Relative, so that a host stays under the caller's limits.
    cgroupsPath: $cgroup,
    # Privileged pods need a policy that allows by default; the machine's disks are taken out of it.
    resources: {devices: [{allow: true, access: "rwm"}, ($denied | splits("\n") | deny)]},
    sysctl: {"net.ipv4.ip_forward": "1"},
    namespaces: [{type: ("pid", "network", "ipc", "uts", "mount", "cgroup")}]
  }
}

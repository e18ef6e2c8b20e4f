# KubeadmConfig specs that between them set every field that is supported. The second holds the fields that
# exclude one in the first.
format: cloud-config
verbosity: 2
clusterConfiguration:
  controlPlaneEndpoint: api.example.com:6443
  certificatesDir: /etc/kubernetes/pki
  imageRepository: registry.example.com/kubernetes
  featureGates: {RootlessControlPlane: false}
  certificateValidityPeriodDays: 90
  caCertificateValidityPeriodDays: 1000
  encryptionAlgorithm: ECDSA-P256
  dns: {imageRepository: registry.example.com/dns, imageTag: v1.12.0}
  apiServer:
    certSANs: [api.example.com, 192.0.2.10]
    extraArgs: &args [{name: v, value: "2"}, {name: vmodule, value: ""}]
    extraVolumes: &volumes
      - {name: audit, hostPath: /var/log/audit, mountPath: /audit, readOnly: false, pathType: DirectoryOrCreate}
    extraEnvs: &envs
      - {name: PLAIN, value: "no"}
      - {name: FIELD, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.hostIP}}}
      - {name: LIMIT, valueFrom: {resourceFieldRef: {containerName: main, resource: limits.memory, divisor: 1Mi}}}
      - {name: MAP, valueFrom: {configMapKeyRef: {name: settings, key: a, optional: true}}}
      - {name: SECRET, valueFrom: {secretKeyRef: {name: settings, key: a, optional: true}}}
      - {name: FILE, valueFrom: {fileKeyRef: {volumeName: audit, path: env, key: A, optional: true}}}
  controllerManager: {extraArgs: *args, extraVolumes: *volumes, extraEnvs: *envs}
  scheduler: {extraArgs: *args, extraVolumes: *volumes, extraEnvs: *envs}
  etcd:
    local:
      imageRepository: registry.example.com/etcd
      imageTag: 3.5.16-0
      dataDir: /srv/etcd
      extraArgs: [{name: quota-backend-bytes, value: "8589934592"}]
      extraEnvs: *envs
      serverCertSANs: [etcd.example.com]
      peerCertSANs: [peer.example.com]
initConfiguration:
  bootstrapTokens:
    - token: abcdef.0123456789abcdef
      description: "for: people"
      ttlSeconds: 3600
      usages: [signing, authentication]
      groups: ["system:bootstrappers:people"]
  nodeRegistration: &node
    name: "{{ ds.meta_data['local-hostname'] }}"
    criSocket: unix:///run/containerd/containerd.sock
    taints: [{key: example.com/new, value: "true", effect: NoExecute, timeAdded: "2030-01-01T00:00:00Z"}]
    kubeletExtraArgs: [{name: provider-id, value: "example:///'{{ ds.meta_data[\"instance-id\"] }}'"}]
    ignorePreflightErrors: [Swap]
    imagePullPolicy: Never
    imagePullSerial: false
  localAPIEndpoint: &endpoint {advertiseAddress: 192.0.2.11, bindPort: 6444}
  skipPhases: [addon/kube-proxy]
  patches: &patches {directory: /etc/kubernetes/patches}
  timeouts: &timeouts
    controlPlaneComponentHealthCheckSeconds: 240
    kubeletHealthCheckSeconds: 61
    kubernetesAPICallSeconds: 30
    etcdAPICallSeconds: 3601
    tlsBootstrapSeconds: 300
    discoverySeconds: 0
joinConfiguration:
  nodeRegistration: *node
  caCertPath: /etc/kubernetes/pki/ca.crt
  controlPlane: {localAPIEndpoint: *endpoint}
  discovery:
    tlsBootstrapToken: abcdef.0123456789abcdef
    bootstrapToken:
      token: abcdef.0123456789abcdef
      apiServerEndpoint: api.example.com:6443
      caCertHashes: ["sha256:0000000000000000000000000000000000000000000000000000000000000000"]
      unsafeSkipCAVerification: false
  skipPhases: [preflight]
  patches: *patches
  timeouts: *timeouts
files:
  - {path: /etc/motd, owner: "root:adm", permissions: "0644", append: true, content: "  indented: 'first'\n\n\n"}
  - {path: /etc/awkward, content: "\ttab\r\n\u0085\u2028 yes # \"é\" \\\n"}
  - {path: /etc/branch, content: "{% if v1.local_hostname %}{{ v1.local_hostname }}{% endif %}"}
  - {path: /etc/encoded, encoding: base64, content: e3sgbm90IGppbmphIH19}
  - {path: /etc/version, contentFormat: Template, content: "{{ if .controlPlane }}{{ .controlPlane.version }}{{ end }}"}
  - {path: /etc/private, contentFrom: {secret: {name: mine, key: file}}}
bootCommands: ["echo early: 'yes'"]
preKubeadmCommands: ['hostnamectl set-hostname "{{ ds.meta_data["local-hostname"] }}"', "if true; then\n  echo 0644\nfi"]
postKubeadmCommands: ["true"]
users:
  - name: operator
    gecos: "Operator: on call"
    groups: adm, sudo
    homeDir: /home/operator
    inactive: true
    shell: /bin/bash
    passwd: $6$salt$hash
    primaryGroup: users
    lockPassword: false
    sudo: ALL=(ALL) NOPASSWD:ALL
    sshAuthorizedKeys: [ssh-ed25519 AAAA operator]
  - {name: robot, passwdFrom: {secret: {name: mine, key: hash}}}
ntp: {enabled: true, servers: [ntp.example.com]}
diskSetup:
  partitions:
    - {device: /dev/sdb, layout: true, overwrite: false, tableType: gpt}
    - {device: /dev/sdc, diskLayout: [{percentage: 40}, {percentage: 60, partitionType: LinuxSwap}]}
  filesystems:
    - {device: /dev/sdb, filesystem: ext4, label: etcd, partition: auto, overwrite: false, replaceFS: ntfs, extraOpts: [-F]}
mounts: [[LABEL=etcd, /srv/etcd, ext4, defaults, "0", "2"]]
---
clusterConfiguration:
  etcd:
    external:
      endpoints: ["https://etcd.example.com:2379"]
      caFile: /etc/etcd/ca.crt
      certFile: /etc/etcd/client.crt
      keyFile: /etc/etcd/client.key
joinConfiguration:
  controlPlane: {localAPIEndpoint: {advertiseAddress: 192.0.2.11}}
  nodeRegistration: &node {criSocket: "unix:///run/containerd/containerd.sock"}
  discovery:
    file:
      kubeConfigPath: /etc/kubernetes/discovery.conf
      kubeConfig:
        cluster:
          server: https://api.example.com:6443
          tlsServerName: kubernetes
          insecureSkipTLSVerify: false
          certificateAuthorityData: Y2E=
          proxyURL: http://proxy.example.com:3128
        user:
          authProvider: {name: oidc, config: {client-id: nodes}}
          exec:
            apiVersion: client.authentication.k8s.io/v1
            command: /usr/local/bin/login
            args: [--node]
            env: [{name: ROLE, value: node}]
            provideClusterInfo: true
initConfiguration:
  localAPIEndpoint: {advertiseAddress: 192.0.2.11}
  nodeRegistration: *node

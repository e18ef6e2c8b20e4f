# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    clusterctl.cluster.x-k8s.io: ""
    pod-security.kubernetes.io/enforce: restricted
  name: rudderpost-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: sshhosts.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHHost
    plural: sshhosts
    shortNames:
    - sshh
    singular: sshhost
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.claim.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.claim.machine
      name: Machine
      type: string
    - jsonPath: .spec.reservedFor
      name: Reserved For
      type: string
    - jsonPath: .spec.unclaimable
      name: Unclaimable
      type: boolean
    - jsonPath: .spec.failureDomain
      name: Failure Domain
      priority: 1
      type: string
    - jsonPath: .status.facts.os
      name: OS
      priority: 1
      type: string
    - jsonPath: .status.facts.cpus
      name: CPUs
      priority: 1
      type: integer
    - jsonPath: .status.facts.memoryMiB
      name: Memory MiB
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          A Linux server in the namespace's pool. An SSHMachine claims it, and it is
          cleaned and returns to the pool when that machine is deleted.
        properties:
          spec:
            description: How to reach the host, and who holds it.
            properties:
              acceptLeftovers:
                description: >-
                  Lets any cluster claim the host although the data or credentials of its last
                  one are still on it. Give `status.leftovers.id`, which covers that one release, or
                  `Always` for a pool whose clusters may read each other's data.
                maxLength: 64
                pattern: ^(Always|[a-z0-9]{8,64})$
                type: string
              address:
                description: The IP address or DNS name that sshd answers at, without a port or brackets.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: give an IP address or DNS name alone; the user and port have fields of their own
                  rule: isIP(self) || self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
              bastion:
                description: >-
                  The SSH server to go through, if the manager cannot reach the host itself. It
                  carries SSH only.
                properties:
                  address:
                    description: The IP address or DNS name that its sshd answers at, without a port or brackets.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: give an IP address or DNS name alone; the user and port have fields of their own
                      rule: isIP(self) || self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                  hostKeys:
                    description: >-
                      The bastion's public keys, as in `/etc/ssh/ssh_host_*_key.pub`; at least one.
                      Nothing is sent to a bastion that has none of them.
                    items:
                      maxLength: 4096
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-validations:
                    - message: "write each key as in /etc/ssh/ssh_host_ed25519_key.pub: its type, a space and its data"
                      rule: >-
                        self.all(key, key.matches('^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521))
                        AAAA'))
                  port:
                    description: Its sshd's port. The default is 22.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                  user:
                    description: The user to log in to the bastion as. The default is the host's user.
                    maxLength: 256
                    minLength: 1
                    pattern: ^[^\x00-\x20]+$
                    type: string
                  via:
                    description: >-
                      Further bastions on the way to this one, the first of which the manager reaches
                      directly. The same key logs in to all; no password is used in a chain.
                    items:
                      description: One of a chain of bastions.
                      properties:
                        address:
                          description: The IP address or DNS name that its sshd answers at, without a port or brackets.
                          maxLength: 253
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: give an IP address or DNS name alone; the user and port have fields of their own
                            rule: isIP(self) || self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                        hostKeys:
                          description: >-
                            The bastion's public keys, as in `/etc/ssh/ssh_host_*_key.pub`; at least one.
                            Nothing is sent to a bastion that has none of them.
                          items:
                            maxLength: 4096
                            type: string
                          maxItems: 8
                          type: array
                          x-kubernetes-validations:
                          - message: "write each key as in /etc/ssh/ssh_host_ed25519_key.pub: its type, a space and its data"
                            rule: >-
                              self.all(key, key.matches('^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521))
                              AAAA'))
                        port:
                          description: Its sshd's port. The default is 22.
                          format: int32
                          maximum: 65535.0
                          minimum: 1.0
                          type: integer
                        user:
                          description: The user to log in to the bastion as. The default is the host's user.
                          maxLength: 256
                          minLength: 1
                          pattern: ^[^\x00-\x20]+$
                          type: string
                      required:
                      - address
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .hostKeys
                        message: give the bastion's public key in hostKeys; it is never trusted on first use
                        rule: has(self.hostKeys) && size(self.hostKeys) > 0
                    maxItems: 4
                    type: array
                required:
                - address
                type: object
                x-kubernetes-validations:
                - fieldPath: .hostKeys
                  message: give the bastion's public key in hostKeys; it is never trusted on first use
                  rule: has(self.hostKeys) && size(self.hostKeys) > 0
              bmc:
                description: The server's management controller, for `rudderpost host power` and for repairs.
                properties:
                  address:
                    description: "Such as `https://192.0.2.211`. If the BMC manages several servers, add this one's path: `https://192.0.2.211/redfish/v1/Systems/1`."
                    maxLength: 512
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        give an https:// URL without a user or a query; the password goes into the
                        Secret in credentialsRef
                      rule: self.matches('^https://[^/@?# ]+(/[^?# ]*)?$')
                  caBundle:
                    description: >-
                      The authorities, as PEM, that its certificate must come from. The default is
                      the system's.
                    maxLength: 65536
                    minLength: 1
                    type: string
                  certificateSHA256:
                    description: >-
                      The SHA-256 fingerprint of the one certificate to accept, whatever its issuer,
                      names and dates. For the self-signed one that most BMCs come with.
                    maxLength: 95
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        give 64 hexadecimal digits, as `openssl x509 -noout -fingerprint -sha256`
                        prints them
                      rule: self.matches('^[0-9A-Fa-f]{2}(:?[0-9A-Fa-f]{2}){31}$')
                  credentialsRef:
                    description: The Secret that holds `username` and `password`.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - address
                - credentialsRef
                type: object
                x-kubernetes-validations:
                - message: set caBundle or certificateSHA256, not both
                  rule: "!has(self.caBundle) || !has(self.certificateSHA256)"
              claim:
                description: Who holds the host. The controllers write it; leave it out of manifests.
                properties:
                  cluster:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  clusterID:
                    description: The Cluster's first UID, which a later Cluster of the same name does not have.
                    maxLength: 64
                    pattern: ^[-A-Za-z0-9]+$
                    type: string
                  clusterVolumePaths:
                    description: >-
                      The paths of all local and hostPath PersistentVolumes of the cluster. Cleaning
                      reports those that have been written to since the claim.
                    items:
                      maxLength: 4096
                      type: string
                    maxItems: 500
                    type: array
                  expectedLeftovers:
                    description: >-
                      The machine's volumes and the files that it has from Secrets. Cleaning reports
                      those that hold something.
                    items:
                      description: One place on a host that holds something of a cluster.
                      properties:
                        kind:
                          description: "`Volume` is a local or hostPath PersistentVolume, or the folder of a storage system. `CSIVolume` is one that a CSI driver keeps on the host. `DataDisk` is a disk that the cloud-config has mounted. `SecretFile` was written from `contentFrom`. `Credentials` is a copy of a key or kubeconfig, and `EtcdSnapshot` a copy of etcd's data. `Unsearched` means that the search for such copies could not be finished."
                          enum:
                          - Volume
                          - CSIVolume
                          - DataDisk
                          - SecretFile
                          - Credentials
                          - EtcdSnapshot
                          - Unsearched
                          type: string
                        path:
                          description: >-
                            The file, folder or device. For a `DataDisk` it is the former mount point, and
                            for a `CSIVolume` the PersistentVolume's name.
                          maxLength: 4096
                          minLength: 1
                          type: string
                      required:
                      - kind
                      - path
                      type: object
                    maxItems: 500
                    type: array
                  id:
                    description: A random value that is also on the SSHMachine and in the marker on the host.
                    maxLength: 64
                    pattern: ^[a-z0-9]{8,64}$
                    type: string
                  machine:
                    description: The SSHMachine's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  phase:
                    description: "`Held` while the machine uses the host. `Releasing` has the host cleaned."
                    enum:
                    - Held
                    - Releasing
                    type: string
                required:
                - cluster
                - id
                - machine
                - phase
                type: object
                x-kubernetes-validations:
                - message: the host is claimed already
                  rule: self.id == oldSelf.id
                - message: a release cannot be undone
                  rule: self.phase == 'Releasing' || oldSelf.phase == 'Held'
              credentialsRef:
                description: >-
                  The Secret that holds `ssh-privatekey` or `password`, and if needed
                  `passphrase` and `sudo-password`.
                properties:
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              failureDomain:
                description: The group of hosts that this one can fail with, such as its rack.
                maxLength: 63
                minLength: 1
                pattern: ^([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                type: string
              hostKeyPolicy:
                description: "`Pinned` (the default) needs `hostKeys`. `TrustOnFirstUse` records the first key that the host presents in `hostKeys`, if that is empty."
                enum:
                - Pinned
                - TrustOnFirstUse
                type: string
              hostKeys:
                description: >-
                  The host's public keys, as in `/etc/ssh/ssh_host_*_key.pub`. Nothing is sent to
                  a host that has none of them.
                items:
                  maxLength: 4096
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-validations:
                - message: "write each key as in /etc/ssh/ssh_host_ed25519_key.pub: its type, a space and its data"
                  rule: >-
                    self.all(key, key.matches('^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521))
                    AAAA'))
              maintenance:
                description: >-
                  Takes the host out of service for a time. Its Node is drained, no health check
                  looks at it, and it keeps its claim. A host without one is not offered meanwhile.
                properties:
                  reason:
                    description: What is being done.
                    maxLength: 256
                    minLength: 1
                    type: string
                  until:
                    description: When it ends, unless it is removed earlier. After that the field has no effect.
                    format: date-time
                    type: string
                    x-kubernetes-validations:
                    - message: give a time before the year 9999, or leave the field out
                      rule: self < timestamp('9999-01-01T00:00:00Z')
                required:
                - until
                type: object
              nodeAddress:
                description: >-
                  The IP address for cluster traffic, if it is not the one that SSH arrives at.
                  Bootstrap data reads it as `{{ ds.meta_data.node_address }}`.
                maxLength: 45
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: nodeAddress must be an IP address
                  rule: isIP(self)
              port:
                description: sshd's port. The default is 22.
                format: int32
                maximum: 65535.0
                minimum: 1.0
                type: integer
              releaseTimeoutSeconds:
                description: >-
                  How long a deleted machine waits for this host while it is quarantined, before
                  it goes without it. The default is 300.
                format: int32
                maximum: 86400.0
                minimum: 0.0
                type: integer
              reservedFor:
                description: >-
                  The only Cluster that may claim the host. That Cluster takes it before hosts
                  that are not reserved. A machine that holds the host already keeps it.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              unclaimable:
                description: >-
                  No machine may claim the host, as before its retirement. A machine that holds
                  it already keeps it.
                type: boolean
              user:
                description: The user to log in as. The default is `root`; any other user goes through sudo.
                maxLength: 256
                minLength: 1
                pattern: ^[^\x00-\x20]+$
                type: string
              waivedChecks:
                description: >-
                  The preflight checks whose findings do not keep the host from being claimed.
                  `ForeignKubernetes` cannot be one.
                items:
                  enum:
                  - ForeignKubernetes
                  - OS
                  - Architecture
                  - Programs
                  - CPU
                  - Memory
                  - Disk
                  - Swap
                  - Cgroups
                  - Clock
                  - Ports
                  - SELinux
                  - Firewall
                  - NodeAddress
                  - Hostname
                  - DuplicateHostname
                  - DuplicateMachineID
                  - VirtualIP
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: >-
                    ForeignKubernetes cannot be waived; if nobody needs that Kubernetes, remove it
                    from the host
                  rule: self.all(check, check != 'ForeignKubernetes')
            required:
            - address
            - credentialsRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .hostKeys
              message: give the host's public key in hostKeys, or set hostKeyPolicy to TrustOnFirstUse
              rule: >-
                (has(self.hostKeys) && size(self.hostKeys) > 0) || (has(self.hostKeyPolicy) &&
                self.hostKeyPolicy == 'TrustOnFirstUse')
            - fieldPath: .claim
              message: a held claim cannot be removed; delete its Machine to release the host
              rule: has(self.claim) || !has(oldSelf.claim) || oldSelf.claim.phase == 'Releasing'
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Ready` says whether the host is in good order, and if not, what to do."
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the next step, for people. May be empty.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What was observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              facts:
                description: What the host said about itself when it last answered.
                properties:
                  address:
                    description: >-
                      The host's address that SSH arrives at. It serves for cluster traffic unless
                      `spec.nodeAddress` is set.
                    type: string
                  architecture:
                    description: Such as `amd64`.
                    type: string
                  bootID:
                    description: Differs after each boot.
                    type: string
                  cpus:
                    description: The number of logical processors.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  diskGiB:
                    description: The size of the file system that holds `/var/lib/kubelet`, in whole GiB.
                    format: int64
                    type: integer
                  hostname:
                    description: The kernel's host name in lower case, which is the Node's name by default.
                    type: string
                  kernel:
                    description: The kernel's release.
                    type: string
                  machineID:
                    description: The content of `/etc/machine-id`.
                    type: string
                  memoryMiB:
                    description: The memory that the kernel can use, in MiB.
                    format: int64
                    type: integer
                  os:
                    description: The distribution's name and release.
                    type: string
                required:
                - architecture
                - bootID
                - hostname
                - machineID
                - os
                type: object
              findings:
                description: What preflight found when the host last answered, the gravest first.
                items:
                  description: One thing that makes a host less than fit to be a Node.
                  properties:
                    check:
                      description: The check's name, as `spec.waivedChecks` takes it.
                      enum:
                      - ForeignKubernetes
                      - OS
                      - Architecture
                      - Programs
                      - CPU
                      - Memory
                      - Disk
                      - Swap
                      - Cgroups
                      - Clock
                      - Ports
                      - SELinux
                      - Firewall
                      - NodeAddress
                      - Hostname
                      - DuplicateHostname
                      - DuplicateMachineID
                      - VirtualIP
                      type: string
                    fix:
                      description: What to do about it.
                      type: string
                    message:
                      description: What was found.
                      type: string
                    severity:
                      description: >-
                        An `Error` keeps every machine from claiming the host, and a
                        `ControlPlaneError` those of a control plane. A `Warning` keeps none, nor does a finding that is
                        `Waived`.
                      enum:
                      - Error
                      - ControlPlaneError
                      - Warning
                      - Waived
                      type: string
                  required:
                  - check
                  - fix
                  - message
                  - severity
                  type: object
                maxItems: 64
                type: array
              leftovers:
                description: >-
                  The volume data and credentials of its last cluster that are still on a
                  released host.
                properties:
                  cluster:
                    description: The namespace and name of the Cluster that has left them, if that is known.
                    type: string
                  clusterID:
                    description: That Cluster's first UID. Only a Cluster with the same may claim the host.
                    type: string
                  id:
                    description: The value for `spec.acceptLeftovers`. It differs after each release.
                    type: string
                  items:
                    description: The first 20. Once those are removed from the host, any others show here.
                    items:
                      description: One place on a host that holds something of a cluster.
                      properties:
                        kind:
                          description: "`Volume` is a local or hostPath PersistentVolume, or the folder of a storage system. `CSIVolume` is one that a CSI driver keeps on the host. `DataDisk` is a disk that the cloud-config has mounted. `SecretFile` was written from `contentFrom`. `Credentials` is a copy of a key or kubeconfig, and `EtcdSnapshot` a copy of etcd's data. `Unsearched` means that the search for such copies could not be finished."
                          enum:
                          - Volume
                          - CSIVolume
                          - DataDisk
                          - SecretFile
                          - Credentials
                          - EtcdSnapshot
                          - Unsearched
                          type: string
                        path:
                          description: >-
                            The file, folder or device. For a `DataDisk` it is the former mount point, and
                            for a `CSIVolume` the PersistentVolume's name.
                          maxLength: 4096
                          minLength: 1
                          type: string
                      required:
                      - kind
                      - path
                      type: object
                    maxItems: 20
                    type: array
                required:
                - id
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              state:
                description: "`Checking` until a check passes, then `Available`, `Claimed` and `Cleaning` in turn. A host is `Quarantined` while it holds something that is not ours to remove, or cleaning it fails. It is in `Maintenance` once it may be switched off. It is `Retained` in place of `Available` while it has leftovers that nobody has accepted."
                enum:
                - Checking
                - Available
                - Claimed
                - Cleaning
                - Quarantined
                - Maintenance
                - Retained
                type: string
            type: object
        required:
        - spec
        title: SSHHost
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
  name: sshclusters.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHCluster
    plural: sshclusters
    shortNames:
    - sshc
    singular: sshcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: Endpoint
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: The infrastructure of a Cluster whose Machines run on SSHHosts.
        properties:
          spec:
            default: {}
            description: What a cluster's hosts share.
            properties:
              controlPlaneEndpoint:
                description: "Where the API server is reached: a virtual IP, a load balancer of yours, or a host's own address, which pins the only control-plane Machine to that host. It cannot change. Leave it out if the Cluster has its own."
                properties:
                  host:
                    description: A DNS name or an IP address, without brackets.
                    maxLength: 512
                    minLength: 1
                    type: string
                  port:
                    description: The TCP port.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: give both host and port; the API server's port is 6443 by default
                  rule: has(self.host) && has(self.port)
                - message: host must be an IP address or DNS name, without a scheme, port or brackets
                  rule: "!has(self.host) || isIP(self.host) || self.host.matches('^[A-Za-z0-9][-A-Za-z0-9.]*$')"
                - message: >-
                    the endpoint is in the cluster's certificates and cannot change; create a new
                    cluster
                  rule: self == oldSelf
              extraCAs:
                description: >-
                  Certificate authorities in PEM, for the hosts to trust besides their own. An
                  entry may hold several.
                items:
                  maxLength: 65536
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: give certificates only, without a private key
                  rule: self.all(text, !text.contains('PRIVATE KEY'))
              proxy:
                description: >-
                  The HTTP proxy of containerd and the kubelet. This and the fields below apply
                  to a host when it is claimed, and are taken back when it is released.
                properties:
                  credentialsRef:
                    description: A Secret with the keys `username` and `password`.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  httpProxy:
                    description: The proxy for `http` URLs, such as `http://proxy.example.com:3128`.
                    maxLength: 512
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: give an http or https URL without credentials; those go into credentialsRef
                      rule: self.matches('^https?://[-A-Za-z0-9._:\\[\\]]+(/[-A-Za-z0-9._/~+]*)?$')
                  httpsProxy:
                    description: The proxy for `https` URLs, which is what registries have.
                    maxLength: 512
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: give an http or https URL without credentials; those go into credentialsRef
                      rule: self.matches('^https?://[-A-Za-z0-9._:\\[\\]]+(/[-A-Za-z0-9._/~+]*)?$')
                  noProxy:
                    description: >-
                      Further names, domains (`.example.com`), addresses and ranges to reach
                      directly. Loopback, the host itself, the endpoint, and the cluster's Pod and Service
                      ranges and domain are always among them.
                    items:
                      maxLength: 253
                      minLength: 1
                      pattern: ^[-A-Za-z0-9._:/*]+$
                      type: string
                    maxItems: 256
                    type: array
                type: object
                x-kubernetes-validations:
                - message: give httpsProxy, httpProxy or both
                  rule: has(self.httpProxy) || has(self.httpsProxy)
              registryMirrors:
                description: >-
                  Where containerd pulls images from. It tries a registry's mirrors in this
                  order, and then the registry itself.
                items:
                  description: A server that has a registry's images.
                  properties:
                    credentialsRef:
                      description: A Secret with the keys `username` and `password`.
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    registry:
                      description: >-
                        The registry as images name it, such as `docker.io`; or `*` for all that have
                        no entry of their own.
                      maxLength: 260
                      minLength: 1
                      pattern: ^(\*|[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?)$
                      type: string
                    url:
                      description: >-
                        Such as `https://mirror.example.com`, or `https://mirror.example.com/v2/hub`
                        for a project within it.
                      maxLength: 512
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: give an http or https URL without credentials; those go into credentialsRef
                        rule: self.matches('^https?://[-A-Za-z0-9._:\\[\\]]+(/[-A-Za-z0-9._/~+]*)?$')
                  required:
                  - registry
                  - url
                  type: object
                maxItems: 64
                type: array
              sandboxImage:
                description: >-
                  The image that holds each Pod's namespaces. The default is the artifact
                  source's pause image, or else the one that the host's containerd names, or else
                  kubeadm's.
                maxLength: 512
                minLength: 1
                pattern: ^[A-Za-z0-9][-A-Za-z0-9._:/@]*$
                type: string
              virtualIP:
                description: >-
                  Makes the endpoint a virtual IP, which one control-plane host with a ready API
                  server holds. Leave it out if you bring a load balancer or kube-vip. It cannot
                  change.
                properties:
                  provider:
                    description: "`Keepalived`, the only one, uses VRRP."
                    enum:
                    - Keepalived
                    type: string
                  routerID:
                    description: >-
                      The VRRP router ID, which no other virtual router on that network may have. The
                      default is the last byte of the address, or 255 if that is 0.
                    format: int32
                    maximum: 255.0
                    minimum: 1.0
                    type: integer
                required:
                - provider
                type: object
            type: object
            x-kubernetes-validations:
            - fieldPath: .virtualIP
              message: with virtualIP, give the virtual address itself as controlPlaneEndpoint.host
              rule: "!has(self.virtualIP) || has(self.controlPlaneEndpoint) && has(self.controlPlaneEndpoint.host) && isIP(self.controlPlaneEndpoint.host)"
            - fieldPath: .virtualIP
              message: "virtualIP cannot change: hosts with different settings would each take the address"
              rule: >-
                has(self.virtualIP) == has(oldSelf.virtualIP) && (!has(self.virtualIP) ||
                self.virtualIP == oldSelf.virtualIP)
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Ready` says whether Machines can be provisioned."
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the next step, for people. May be empty.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What was observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failureDomains:
                description: The failure domains of the namespace's hosts; the first 100 by name.
                items:
                  description: A group of machines that can fail together, such as a rack or a zone.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: Free-form facts from the infrastructure provider.
                      type: object
                    controlPlane:
                      description: Whether control-plane Machines may be placed here.
                      type: boolean
                    name:
                      description: The name that Machines give in `spec.failureDomain`.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              initialization:
                description: Whether the endpoint is known.
                properties:
                  provisioned:
                    description: The provider has done its part.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
            type: object
        title: SSHCluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
  name: sshmachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHMachine
    plural: sshmachines
    shortNames:
    - sshm
    singular: sshmachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .spec.claim.host
      name: Host
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.providerID
      name: Provider ID
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          The server of one Machine. It claims an SSHHost, runs the Machine's bootstrap
          data there, and has the host cleaned when it is deleted.
        properties:
          spec:
            default: {}
            description: Which host to claim, and how to run the bootstrap data there.
            properties:
              claim:
                description: The host that the machine has chosen. The controller writes it.
                properties:
                  host:
                    description: The SSHHost's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  id:
                    description: A random value. The host is this machine's while its `spec.claim` has the same.
                    maxLength: 64
                    pattern: ^[a-z0-9]{8,64}$
                    type: string
                  started:
                    description: The bootstrap data may have begun to run on the host.
                    type: boolean
                required:
                - host
                - id
                type: object
              commandFailurePolicy:
                description: >-
                  What a failed `bootcmd` or `runcmd` entry does. `Fail` (the default) ends the
                  run. `Continue` carries on as cloud-init would, unless the entry runs kubeadm.
                enum:
                - Fail
                - Continue
                type: string
              hostSelector:
                description: The labels that a host needs. Without it, any host in the namespace will do.
                properties:
                  matchExpressions:
                    description: Further tests of an object's labels.
                    items:
                      description: A test of one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                          maxLength: 16
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: operator must be In, NotIn, Exists or DoesNotExist
                        rule: self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']
                      - message: give values with In and NotIn, and none with Exists and DoesNotExist
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels that an object must have, with these values.
                    maxProperties: 64
                    type: object
                type: object
              installPolicy:
                description: "`IfNeeded` (the default) installs what the host lacks to run the Machine's `version`. `Never` leaves programs, images and kernel settings to you."
                enum:
                - IfNeeded
                - Never
                type: string
              providerID:
                description: "`ssh://<SSHHost>/<claim ID>`. The controller writes it once the bootstrap data has run."
                maxLength: 512
                minLength: 1
                type: string
              retries:
                description: >-
                  How often a worker has begun anew after its run was interrupted. The controller
                  writes it.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
            type: object
            x-kubernetes-validations:
            - message: providerID and claim cannot change once the machine is provisioned
              rule: "!has(oldSelf.providerID) || (has(self.providerID) && self.providerID == oldSelf.providerID && (!has(oldSelf.claim) || (has(self.claim) && self.claim == oldSelf.claim)))"
          status:
            description: What the controller last observed.
            properties:
              addresses:
                description: The host's name and addresses.
                items:
                  description: One address of a server.
                  properties:
                    address:
                      description: The IP address or name.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: The sort of address.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                maxItems: 256
                type: array
              conditions:
                description: "`Ready` gives the current step, or what went wrong. `NodeLinked` says whether the Node has the ProviderID. `CapacityAvailable` is False while it waits for a host. `InMaintenance` is there while its host asks for that."
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the next step, for people. May be empty.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What was observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failureDomain:
                description: The host's failure domain.
                maxLength: 256
                minLength: 1
                type: string
              initialization:
                description: Whether the bootstrap data has run.
                properties:
                  provisioned:
                    description: The provider has done its part.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              operations:
                description: What can be done to the server where it stands.
                items:
                  enum:
                  - Update
                  - Repair
                  - Maintenance
                  - Roll
                  type: string
                maxItems: 16
                type: array
              update:
                description: How far the Machine's update in place has come.
                properties:
                  id:
                    description: The update's ID.
                    type: string
                  message:
                    description: The step, and after a failure the end of its log.
                    type: string
                  state:
                    description: "`Preparing` and `Prepared` leave the server as it is. `Running` ends in `Succeeded`, `RolledBack` or `Failed`."
                    enum:
                    - Preparing
                    - Prepared
                    - Running
                    - Succeeded
                    - RolledBack
                    - Failed
                    type: string
                required:
                - id
                - state
                type: object
            type: object
        title: SSHMachine
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
  name: sshmachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHMachineTemplate
    plural: sshmachinetemplates
    shortNames:
    - sshmt
    singular: sshmachinetemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.hostSelector.matchLabels
      name: Host Labels
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          The pattern from which a MachineDeployment or control plane makes its
          SSHMachines.
        properties:
          spec:
            description: The pattern for SSHMachines.
            properties:
              template:
                description: What each SSHMachine starts as.
                properties:
                  metadata:
                    description: Labels and annotations for each SSHMachine.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to put on each object.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels to put on each object.
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: "The spec of each SSHMachine. It cannot change: create another template and refer to that."
                    properties:
                      commandFailurePolicy:
                        description: >-
                          What a failed `bootcmd` or `runcmd` entry does. `Fail` (the default) ends the
                          run. `Continue` carries on as cloud-init would, unless the entry runs kubeadm.
                        enum:
                        - Fail
                        - Continue
                        type: string
                      hostSelector:
                        description: The labels that a host needs. Without it, any host in the namespace will do.
                        properties:
                          matchExpressions:
                            description: Further tests of an object's labels.
                            items:
                              description: A test of one label.
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  type: string
                                operator:
                                  description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                                  maxLength: 16
                                  type: string
                                values:
                                  description: The values for `In` and `NotIn`.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: operator must be In, NotIn, Exists or DoesNotExist
                                rule: self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']
                              - message: give values with In and NotIn, and none with Exists and DoesNotExist
                                rule: >-
                                  (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                  0)
                            maxItems: 64
                            type: array
                          matchLabels:
                            additionalProperties:
                              maxLength: 63
                              type: string
                            description: Labels that an object must have, with these values.
                            maxProperties: 64
                            type: object
                        type: object
                      installPolicy:
                        description: "`IfNeeded` (the default) installs what the host lacks to run the Machine's `version`. `Never` leaves programs, images and kernel settings to you."
                        enum:
                        - IfNeeded
                        - Never
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        a template's spec cannot change; create another SSHMachineTemplate and refer to
                        that
                      rule: self == oldSelf
                type: object
              unhealthyReplacement:
                default: AfterApproval
                description: >-
                  For a Machine that has had a Node and fails its health check. `AfterApproval`
                  (the default) keeps it until its host is back or it has the annotation
                  `rudderpost.cluster.x-k8s.io/approve-replacement`. `Automatic` deletes it, and its host is
                  wiped even if it was only switched off. It can change at any time.
                enum:
                - Automatic
                - AfterApproval
                type: string
              updatePolicy:
                description: >-
                  Whether its Machines are updated in place, and whether replacing one needs
                  approval. It can change at any time.
                properties:
                  inPlace:
                    description: "Whether a new version, new component or kubelet arguments, volumes, certSANs or files, and expiring certificates are seen to on the running server. The default is false: every change replaces the Machine."
                    type: boolean
                  replacement:
                    description: >-
                      For the other changes. `Automatic` (the default) replaces the Machine.
                      `AfterApproval` waits until it has the annotation
                      `rudderpost.cluster.x-k8s.io/approve-replacement`.
                    enum:
                    - Automatic
                    - AfterApproval
                    type: string
                type: object
            required:
            - template
            type: object
          status:
            description: >-
              What a Node from this template would be like, so that cluster-autoscaler can
              grow a group that has none.
            properties:
              capacity:
                additionalProperties:
                  type: string
                description: >-
                  The least `cpu`, `memory` and `ephemeral-storage` among the hosts that the
                  template selects, claimed or not.
                type: object
              conditions:
                description: "`Waiting` says why there is no capacity."
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the next step, for people. May be empty.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What was observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeInfo:
                description: What those hosts have in common.
                properties:
                  architecture:
                    description: Such as `amd64`. Unset if the hosts differ.
                    type: string
                  operatingSystem:
                    description: Always `linux`.
                    type: string
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
            type: object
        required:
        - spec
        title: SSHMachineTemplate
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
  name: sshhostrolls.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHHostRoll
    plural: sshhostrolls
    shortNames:
    - sshroll
    singular: sshhostroll
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.done
      name: Done
      type: integer
    - jsonPath: .status.hosts
      name: Hosts
      type: integer
    - jsonPath: .spec.progress.visit.host
      name: Host
      type: string
    - jsonPath: .status.conditions[?(@.type=="Complete")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          One round of patching. Host by host, it drains the Node, runs a script,
          reboots, and waits for the Node to serve again. It stops at the first failure, and ends
          when it is deleted.
        properties:
          spec:
            description: What to do on which hosts.
            properties:
              hostSelector:
                description: >-
                  The labels that a host needs, claimed or not. `{}` is every host in the
                  namespace.
                properties:
                  matchExpressions:
                    description: Further tests of an object's labels.
                    items:
                      description: A test of one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                          maxLength: 16
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: operator must be In, NotIn, Exists or DoesNotExist
                        rule: self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']
                      - message: give values with In and NotIn, and none with Exists and DoesNotExist
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels that an object must have, with these values.
                    maxProperties: 64
                    type: object
                type: object
              progress:
                description: How far it has come. The controller writes it; leave it out of manifests.
                properties:
                  complete:
                    description: It has been to every host, and takes no notice of those that come later.
                    type: boolean
                  done:
                    description: The SSHHosts that it is through with.
                    items:
                      type: string
                    maxItems: 10000
                    type: array
                  visit:
                    description: The host that it is at.
                    properties:
                      bootID:
                        description: The host's boot ID before the reboot.
                        type: string
                      claim:
                        description: The ID of the host's claim, if it has one.
                        type: string
                      cluster:
                        description: The Cluster that claims it, whose pause stops the roll.
                        type: string
                      host:
                        description: The SSHHost's name.
                        type: string
                      id:
                        description: Names the request on the Machine, and the runs on the host.
                        maxLength: 64
                        pattern: ^[a-z0-9]{8,64}$
                        type: string
                      machine:
                        description: The SSHMachine that holds it.
                        type: string
                      retries:
                        description: How often a step has been tried again.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 0.0
                        type: integer
                      since:
                        description: When the step began.
                        format: date-time
                        type: string
                        x-kubernetes-validations:
                        - message: give a time before the year 9999, or leave the field out
                          rule: self < timestamp('9999-01-01T00:00:00Z')
                      step:
                        description: "`Drain`, `Script`, `Reboot`, `Verify` and `Uncordon` in turn."
                        enum:
                        - Drain
                        - Script
                        - Reboot
                        - Verify
                        - Uncordon
                        type: string
                    required:
                    - host
                    - id
                    - step
                    type: object
                type: object
              reboot:
                description: Whether each host is rebooted, after the script.
                type: boolean
              script:
                description: >-
                  Runs as root. Without a `#!` line, `sh -e` reads it. A correction reaches the
                  hosts that have yet to run it.
                maxLength: 65536
                minLength: 1
                type: string
              timeoutSeconds:
                description: >-
                  How long the script may run, and how long a host may take to come back. The
                  default is 1800.
                format: int32
                maximum: 86400.0
                minimum: 1.0
                type: integer
            required:
            - hostSelector
            type: object
            x-kubernetes-validations:
            - message: there is nothing to do; set script, reboot or both
              rule: has(self.script) || (has(self.reboot) && self.reboot)
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Complete` is True at the end. Until then `Waiting` gives the step, and `Stalled` a failure."
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the next step, for people. May be empty.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What was observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              done:
                description: How many hosts it is through with.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              hosts:
                description: Those, and the ones that it has yet to visit.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
            type: object
        required:
        - spec
        title: SSHHostRoll
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
  name: sshremediations.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHRemediation
    plural: sshremediations
    shortNames:
    - sshr
    singular: sshremediation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.progress.host
      name: Host
      type: string
    - jsonPath: .spec.progress.action
      name: Step
      type: string
    - jsonPath: .status.conditions[?(@.type=="Waiting")].reason
      name: Waiting
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].reason
      name: Stalled
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          The repair of one Machine. A MachineHealthCheck creates it from an
          SSHRemediationTemplate, and deletes it once the Machine is healthy. Deleting it yourself
          makes the repair begin anew.
        properties:
          spec:
            default: {}
            description: What to try, and how far that has come.
            properties:
              progress:
                description: The last attempt. The controller writes it.
                properties:
                  action:
                    description: That step's action.
                    enum:
                    - RestartKubelet
                    - Reboot
                    - PowerCycle
                    type: string
                  attempt:
                    description: Counts from 1.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                  host:
                    description: The SSHHost's name.
                    type: string
                  notes:
                    description: Why earlier steps were skipped or failed.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                  ordered:
                    description: When the BMC was last given an order in this phase.
                    format: date-time
                    type: string
                    x-kubernetes-validations:
                    - message: give a time before the year 9999, or leave the field out
                      rule: self < timestamp('9999-01-01T00:00:00Z')
                  phase:
                    description: "`Acting` over SSH. A power cycle is `PoweringOff`, `Fenced` while the Node is marked out of service, `PoweringOn` and then `Booting`. `Failed` ends an attempt early, and `Skipped` its whole step."
                    enum:
                    - Acting
                    - PoweringOff
                    - Fenced
                    - PoweringOn
                    - Booting
                    - Failed
                    - Skipped
                    type: string
                  since:
                    description: When the phase began.
                    format: date-time
                    type: string
                    x-kubernetes-validations:
                    - message: give a time before the year 9999, or leave the field out
                      rule: self < timestamp('9999-01-01T00:00:00Z')
                  step:
                    description: The index in `steps`.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                required:
                - action
                - attempt
                - host
                - phase
                - step
                type: object
              steps:
                description: >-
                  What to try, in this order. The default is `RestartKubelet`, `Reboot` and
                  `PowerCycle`, once each.
                items:
                  description: One way to repair a host.
                  properties:
                    action:
                      description: "`RestartKubelet` and `Reboot` are skipped if SSH fails, and `PowerCycle` if the host has no `bmc` that answers."
                      enum:
                      - RestartKubelet
                      - Reboot
                      - PowerCycle
                      type: string
                    attempts:
                      description: How often it is tried. The default is 1.
                      format: int32
                      maximum: 10.0
                      minimum: 1.0
                      type: integer
                    timeoutSeconds:
                      description: >-
                        How long an attempt has to make the Machine healthy. The default is 120 for
                        `RestartKubelet`, and otherwise 600.
                      format: int32
                      maximum: 86400.0
                      minimum: 1.0
                      type: integer
                  required:
                  - action
                  type: object
                maxItems: 8
                minItems: 1
                type: array
              whenExhausted:
                description: "`Replace` (the default) then hands the Machine to its owner. `Stop` leaves it as it is, and stalls."
                enum:
                - Replace
                - Stop
                type: string
            type: object
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Waiting` gives the attempt. At the end there is `ReplacementRequested`, or `Stalled`."
                items:
                  description: One observation about an object.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the next step, for people. May be empty.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The object's generation when this was observed.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What was observed.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
            type: object
        title: SSHRemediation
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
  name: sshremediationtemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHRemediationTemplate
    plural: sshremediationtemplates
    shortNames:
    - sshrt
    singular: sshremediationtemplate
  scope: Namespaced
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          How a MachineHealthCheck repairs a host before its Machine is replaced. Name it
          in the check's `remediation.templateRef`. An edit reaches the repairs that begin
          after it.
        properties:
          spec:
            description: The pattern for SSHRemediations.
            properties:
              template:
                description: What each SSHRemediation starts as.
                properties:
                  spec:
                    default: {}
                    description: The spec of each SSHRemediation.
                    properties:
                      steps:
                        description: >-
                          What to try, in this order. The default is `RestartKubelet`, `Reboot` and
                          `PowerCycle`, once each.
                        items:
                          description: One way to repair a host.
                          properties:
                            action:
                              description: "`RestartKubelet` and `Reboot` are skipped if SSH fails, and `PowerCycle` if the host has no `bmc` that answers."
                              enum:
                              - RestartKubelet
                              - Reboot
                              - PowerCycle
                              type: string
                            attempts:
                              description: How often it is tried. The default is 1.
                              format: int32
                              maximum: 10.0
                              minimum: 1.0
                              type: integer
                            timeoutSeconds:
                              description: >-
                                How long an attempt has to make the Machine healthy. The default is 120 for
                                `RestartKubelet`, and otherwise 600.
                              format: int32
                              maximum: 86400.0
                              minimum: 1.0
                              type: integer
                          required:
                          - action
                          type: object
                        maxItems: 8
                        minItems: 1
                        type: array
                      whenExhausted:
                        description: "`Replace` (the default) then hands the Machine to its owner. `Stop` leaves it as it is, and stalls."
                        enum:
                        - Replace
                        - Stop
                        type: string
                    type: object
                type: object
            required:
            - template
            type: object
        required:
        - spec
        title: SSHRemediationTemplate
        type: object
    served: true
    storage: true
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: ssh
    app.kubernetes.io/name: rudderpost
    cluster.x-k8s.io/provider: infrastructure-ssh
    clusterctl.cluster.x-k8s.io: ""
  name: rudderpost-ssh
  namespace: rudderpost-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    clusterctl.cluster.x-k8s.io: ""
  name: rudderpost-system-ssh
rules:
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshclusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshclusters/status
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshhosts
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshhosts/status
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshmachines
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshmachines/status
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshhostrolls
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshhostrolls/status
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshremediations
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshremediations/status
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshmachinetemplates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - sshmachinetemplates/status
  verbs:
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - bootstrap.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - list
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - rudderpost-ssh
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    clusterctl.cluster.x-k8s.io: ""
  name: rudderpost-system-ssh
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rudderpost-system-ssh
subjects:
- kind: ServiceAccount
  name: rudderpost-ssh
  namespace: rudderpost-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    rudderpost.cluster.x-k8s.io/release: v0.1.0
  labels:
    app.kubernetes.io/component: ssh
    app.kubernetes.io/name: rudderpost
    cluster.x-k8s.io/provider: infrastructure-ssh
    clusterctl.cluster.x-k8s.io: ""
  name: rudderpost-ssh
  namespace: rudderpost-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: ssh
      app.kubernetes.io/name: rudderpost
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/component: ssh
        app.kubernetes.io/name: rudderpost
        rudderpost.cluster.x-k8s.io/manager: ""
    spec:
      containers:
      - args:
        - manager
        - --controllers=ssh
        - --health-addr=$(POD_IP):19444
        - --diagnostics-address=$(POD_IP):19454
        - --artifact-cache=/var/cache/rudderpost
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: status.podIP
        image: ${RUDDERPOST_IMAGE}
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
        name: manager
        ports:
        - containerPort: 19444
          name: health
          protocol: TCP
        - containerPort: 19454
          name: metrics
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/cache/rudderpost
          name: cache
        - mountPath: /tmp
          name: tmp
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: rudderpost-ssh
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/unschedulable
        operator: Exists
      - effect: NoExecute
        key: node.kubernetes.io/unreachable
        operator: Exists
        tolerationSeconds: 60
      - effect: NoExecute
        key: node.kubernetes.io/not-ready
        operator: Exists
        tolerationSeconds: 300
      volumes:
      - emptyDir: {}
        name: cache
      - emptyDir: {}
        name: tmp

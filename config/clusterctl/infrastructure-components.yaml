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
          A Linux server in the namespace's pool. An SSHMachine claims the host. When
          that SSHMachine is deleted, the host is cleaned and returns to the pool.
        properties:
          spec:
            description: How to reach the host, and which SSHMachine has claimed it.
            properties:
              acceptLeftovers:
                description: >-
                  Lets any cluster claim the host although data or credentials of the previous
                  cluster are still on the host. Give `status.leftovers.id`, which covers that one
                  release, or `Always` for a pool whose clusters may read each other's data.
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
                  The SSH server to go through, if the manager cannot reach the host directly.
                  Only SSH traffic goes through the bastion.
                properties:
                  address:
                    description: The IP address or DNS name of the bastion, without a port or brackets.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: give an IP address or DNS name alone; the user and port have fields of their own
                      rule: isIP(self) || self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                  hostKeys:
                    description: >-
                      The bastion's public keys, as in `/etc/ssh/ssh_host_*_key.pub`; at least one.
                      The manager sends nothing to a server that presents none of these keys.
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
                    description: The bastion's SSH port. The default is 22.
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
                      The bastions to pass through before this one, in order. The manager connects
                      directly to the first. The same key logs in to every bastion, and passwords are
                      never used in a chain.
                    items:
                      description: One of a chain of bastions.
                      properties:
                        address:
                          description: The IP address or DNS name of the bastion, without a port or brackets.
                          maxLength: 253
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: give an IP address or DNS name alone; the user and port have fields of their own
                            rule: isIP(self) || self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                        hostKeys:
                          description: >-
                            The bastion's public keys, as in `/etc/ssh/ssh_host_*_key.pub`; at least one.
                            The manager sends nothing to a server that presents none of these keys.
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
                          description: The bastion's SSH port. The default is 22.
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
                        message: >-
                          give the bastion's public key in hostKeys; a bastion is never trusted on first
                          use
                        rule: has(self.hostKeys) && size(self.hostKeys) > 0
                    maxItems: 4
                    type: array
                required:
                - address
                type: object
                x-kubernetes-validations:
                - fieldPath: .hostKeys
                  message: >-
                    give the bastion's public key in hostKeys; a bastion is never trusted on first
                    use
                  rule: has(self.hostKeys) && size(self.hostKeys) > 0
              bmc:
                description: The server's management controller, for `rudderpost host power` and for repairs.
                properties:
                  address:
                    description: "The BMC's URL, such as `https://192.0.2.211`. If the BMC manages several servers, add this server's path: `https://192.0.2.211/redfish/v1/Systems/1`."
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
                      The CA certificates, in PEM, that verify the BMC's certificate. The default is
                      the system's trust store.
                    maxLength: 65536
                    minLength: 1
                    type: string
                  certificateSHA256:
                    description: >-
                      The SHA-256 fingerprint of the one certificate to accept, whatever its issuer,
                      names and dates. Use it for the self-signed certificate that most BMCs come with.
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
                description: >-
                  The SSHMachine that has claimed the host. The controllers write this field;
                  leave it out of manifests.
                properties:
                  cluster:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  clusterID:
                    description: >-
                      The Cluster's original UID, from before any move or restore. It tells the
                      Cluster from a later Cluster of the same name.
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
                      The Machine's local volumes, and the files that were written from Secrets.
                      Cleaning reports those that still hold data as leftovers.
                    items:
                      description: A path on a host that still holds data or credentials of a cluster.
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
                    description: >-
                      A random value that is also on the SSHMachine and in the claim marker on the
                      host, the file `/var/lib/rudderpost/claim`.
                    maxLength: 64
                    pattern: ^[a-z0-9]{8,64}$
                    type: string
                  machine:
                    description: The SSHMachine's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  nodeAddresses:
                    description: >-
                      The host's `status.nodeAddresses` at the claim. The firewalls of the cluster's
                      hosts admit their networks.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 2
                    type: array
                  phase:
                    description: "`Held` while the SSHMachine uses the host. `Releasing` makes the controller clean the host."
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
                description: The host's failure domain, such as its rack.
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
                  The host's public keys, as in `/etc/ssh/ssh_host_*_key.pub`. The manager sends
                  nothing to a server that presents none of these keys.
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
                  Takes the host out of service for a time. Its Node is drained, health checks
                  skip its Machine, and the host keeps its claim. An unclaimed host cannot be claimed
                  during maintenance.
                properties:
                  reason:
                    description: The reason for the maintenance, shown in the `Ready` condition.
                    maxLength: 256
                    minLength: 1
                    type: string
                  until:
                    description: >-
                      When the maintenance ends, unless `spec.maintenance` is removed earlier. After
                      this time `spec.maintenance` has no effect.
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
                  The IP address for cluster traffic, if it differs from the address that SSH
                  connects to. Bootstrap data reads it as `{{ ds.meta_data.node_address }}`.
                maxLength: 45
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: nodeAddress must be an IP address
                  rule: isIP(self)
              port:
                description: The host's SSH port. The default is 22.
                format: int32
                maximum: 65535.0
                minimum: 1.0
                type: integer
              releaseTimeoutSeconds:
                description: >-
                  How many seconds the deletion of an SSHMachine waits for this host to be
                  cleaned, if the host is quarantined. After that the SSHMachine is removed and the host
                  stays quarantined. The default is 300 seconds.
                format: int32
                maximum: 86400.0
                minimum: 0.0
                type: integer
              reservedFor:
                description: >-
                  The only Cluster that may claim the host. That Cluster prefers this host to
                  hosts that are not reserved. An existing claim is not affected.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              unclaimable:
                description: >-
                  If true, no SSHMachine may claim the host, for example because it is to be
                  retired. An existing claim is not affected.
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
                  `ForeignKubernetes` cannot be waived.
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
                  - KernelModules
                  - ContainerRuntime
                  - NetworkManager
                  - DefaultRoute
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
                description: "`Ready` says whether the host is usable, and if not, what to do."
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
                description: The facts that the host reported at its last successful check.
                properties:
                  address:
                    description: >-
                      The host's own address on which it received the SSH connection. It is used for
                      cluster traffic unless `spec.nodeAddress` is set.
                    type: string
                  architecture:
                    description: The CPU architecture, such as `amd64`.
                    type: string
                  bootID:
                    description: The kernel's boot ID, which changes at each boot.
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
                description: The preflight findings of the last successful check, the most severe first.
                items:
                  description: What a preflight check found on a host.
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
                      - KernelModules
                      - ContainerRuntime
                      - NetworkManager
                      - DefaultRoute
                      type: string
                    fix:
                      description: What to do about it, or for a `Change`, what Rudderpost does.
                      type: string
                    kubernetes:
                      description: The Kubernetes versions that cannot run on the host as it is, such as `>=1.35`.
                      type: string
                    message:
                      description: What was found.
                      type: string
                    podNetwork:
                      description: The Pod network that cannot run on the host as it is.
                      enum:
                      - Flannel
                      - Calico
                      - Cilium
                      type: string
                    serviceFamily:
                      description: >-
                        The family of Service addresses that the host cannot reach. It concerns the
                        clusters whose first Service range is of that family, and whose SSHCluster names a
                        `podNetwork`.
                      enum:
                      - IPv4
                      - IPv6
                      type: string
                    severity:
                      description: "`Error` prevents every claim of the host. `ControlPlaneError` prevents claims by control-plane Machines. `Change` is something that Rudderpost changes on the host when a Machine claims it. `Warning` prevents only the claims that `kubernetes`, `podNetwork` or `serviceFamily` names, and `Waived` prevents none."
                      enum:
                      - Error
                      - ControlPlaneError
                      - Warning
                      - Change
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
                  The volume data and credentials of the previous cluster that are still on a
                  released host.
                properties:
                  cluster:
                    description: The namespace and name of the Cluster that the leftovers belong to, if known.
                    type: string
                  clusterID:
                    description: >-
                      That Cluster's original UID. Only a Cluster with the same original UID may
                      claim the host.
                    type: string
                  id:
                    description: The value for `spec.acceptLeftovers`. It differs after each release.
                    type: string
                  items:
                    description: >-
                      The first 20 leftovers. Once those are removed from the host, any others are
                      listed.
                    items:
                      description: A path on a host that still holds data or credentials of a cluster.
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
              nodeAddresses:
                description: >-
                  The address for cluster traffic, and then the address of the other IP family on
                  the same interface, each with its prefix length.
                items:
                  maxLength: 64
                  type: string
                maxItems: 2
                type: array
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              state:
                description: "`Checking` until a check passes, then `Available`, `Claimed` and `Cleaning` in turn. A host is `Quarantined` while it has a Kubernetes installation or a claim marker that this management cluster did not create, or while cleaning fails. The state is `Maintenance` once the host may be switched off. The state is `Retained` instead of `Available` while it has leftovers that nobody has accepted."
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
            description: >-
              The control-plane endpoint, and the settings that all of a cluster's hosts
              share.
            properties:
              controlPlaneEndpoint:
                description: "Where the API server is reached: a virtual IP, a load balancer of yours, or a host's own address, which pins the only control-plane Machine to that host. The endpoint cannot change. Leave it out if the Cluster sets `spec.controlPlaneEndpoint` itself."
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
              firewall:
                description: >-
                  Additions to what Rudderpost opens in firewalld or ufw. An edit reaches the
                  hosts at once.
                properties:
                  extraNodeRanges:
                    description: >-
                      Further ranges that count as the cluster's Nodes, such as `198.51.100.0/24`.
                      The networks of the cluster's own hosts always count.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: give each range as in 198.51.100.0/24
                      rule: self.all(range, isCIDR(range))
                  extraPorts:
                    description: >-
                      Further ports to open on every host, such as those of your own CNI or of a Pod
                      with `hostNetwork`.
                    items:
                      description: A port, or a range of ports.
                      properties:
                        endPort:
                          description: The last port of the range.
                          format: int32
                          maximum: 65535.0
                          minimum: 1.0
                          type: integer
                        from:
                          description: "`Cluster` (the default) admits the cluster's Nodes and Pods. `Anywhere` admits every address."
                          enum:
                          - Cluster
                          - Anywhere
                          type: string
                        port:
                          description: The port, or the first of the range.
                          format: int32
                          maximum: 65535.0
                          minimum: 1.0
                          type: integer
                        protocol:
                          description: "`TCP` (the default) or `UDP`."
                          enum:
                          - TCP
                          - UDP
                          type: string
                      required:
                      - port
                      type: object
                      x-kubernetes-validations:
                      - message: endPort must not be below port
                        rule: "!has(self.endPort) || self.endPort >= self.port"
                    maxItems: 64
                    type: array
                type: object
              podNetwork:
                description: >-
                  The cluster's CNI, if it is `Flannel`, `Calico` or `Cilium` over VXLAN. Its
                  ports are then opened in the hosts' firewalls, and no host is claimed on which it
                  cannot run. This field does not install the CNI.
                enum:
                - Flannel
                - Calico
                - Cilium
                type: string
              proxy:
                description: >-
                  The HTTP proxy of containerd and the kubelet. Like `extraCAs`,
                  `registryMirrors` and `sandboxImage`, it is applied to a host when the host is claimed, and
                  removed when the host is released.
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
                    description: The proxy for `https` URLs, which includes image registries.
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
                      ranges and domain are always reached directly.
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
                  The mirrors that containerd pulls images from. containerd tries a registry's
                  mirrors in this order, and then the registry itself.
                items:
                  description: A mirror of an image registry.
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
                        The registry as images name it, such as `docker.io`; or `*` for every registry
                        that has no entry of its own.
                      maxLength: 260
                      minLength: 1
                      pattern: ^(\*|[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?)$
                      type: string
                    url:
                      description: >-
                        The mirror's URL, such as `https://mirror.example.com`, or
                        `https://mirror.example.com/v2/hub` for a project within it.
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
                  The Pod sandbox (pause) image. The default is the artifact source's pause
                  image, or else the one that the host's containerd names, or else kubeadm's.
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
                    description: >-
                      The program that holds the virtual IP. The only value is `Keepalived`, which
                      uses VRRP.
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
                    description: True once the provider has provisioned the infrastructure.
                    type: boolean
                type: object
              nodeNetworks:
                description: >-
                  The networks of the cluster's hosts. Only these may reach the ports that Nodes
                  use among themselves.
                items:
                  type: string
                type: array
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
  name: sshclustertemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: SSHClusterTemplate
    plural: sshclustertemplates
    singular: sshclustertemplate
  scope: Namespaced
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: The template from which a ClusterClass makes each cluster's SSHCluster.
        properties:
          spec:
            description: The template.
            properties:
              template:
                description: A SSHCluster without a name.
                properties:
                  metadata:
                    description: Its labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to put on it.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels to put on it.
                        type: object
                    type: object
                  spec:
                    description: The spec of each SSHCluster, before the class's patches.
                    properties:
                      controlPlaneEndpoint:
                        description: "Where the API server is reached: a virtual IP, a load balancer of yours, or a host's own address, which pins the only control-plane Machine to that host. The endpoint cannot change. Leave it out if the Cluster sets `spec.controlPlaneEndpoint` itself."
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
                      firewall:
                        description: >-
                          Additions to what Rudderpost opens in firewalld or ufw. An edit reaches the
                          hosts at once.
                        properties:
                          extraNodeRanges:
                            description: >-
                              Further ranges that count as the cluster's Nodes, such as `198.51.100.0/24`.
                              The networks of the cluster's own hosts always count.
                            items:
                              maxLength: 64
                              type: string
                            maxItems: 64
                            type: array
                          extraPorts:
                            description: >-
                              Further ports to open on every host, such as those of your own CNI or of a Pod
                              with `hostNetwork`.
                            items:
                              description: A port, or a range of ports.
                              properties:
                                endPort:
                                  description: The last port of the range.
                                  format: int32
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                from:
                                  description: "`Cluster` (the default) admits the cluster's Nodes and Pods. `Anywhere` admits every address."
                                  enum:
                                  - Cluster
                                  - Anywhere
                                  type: string
                                port:
                                  description: The port, or the first of the range.
                                  format: int32
                                  maximum: 65535.0
                                  minimum: 1.0
                                  type: integer
                                protocol:
                                  description: "`TCP` (the default) or `UDP`."
                                  enum:
                                  - TCP
                                  - UDP
                                  type: string
                              required:
                              - port
                              type: object
                            maxItems: 64
                            type: array
                        type: object
                      podNetwork:
                        description: >-
                          The cluster's CNI, if it is `Flannel`, `Calico` or `Cilium` over VXLAN. Its
                          ports are then opened in the hosts' firewalls, and no host is claimed on which it
                          cannot run. This field does not install the CNI.
                        enum:
                        - Flannel
                        - Calico
                        - Cilium
                        type: string
                      proxy:
                        description: >-
                          The HTTP proxy of containerd and the kubelet. Like `extraCAs`,
                          `registryMirrors` and `sandboxImage`, it is applied to a host when the host is claimed, and
                          removed when the host is released.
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
                          httpsProxy:
                            description: The proxy for `https` URLs, which includes image registries.
                            maxLength: 512
                            minLength: 1
                            type: string
                          noProxy:
                            description: >-
                              Further names, domains (`.example.com`), addresses and ranges to reach
                              directly. Loopback, the host itself, the endpoint, and the cluster's Pod and Service
                              ranges and domain are always reached directly.
                            items:
                              maxLength: 253
                              minLength: 1
                              pattern: ^[-A-Za-z0-9._:/*]+$
                              type: string
                            maxItems: 256
                            type: array
                        type: object
                      registryMirrors:
                        description: >-
                          The mirrors that containerd pulls images from. containerd tries a registry's
                          mirrors in this order, and then the registry itself.
                        items:
                          description: A mirror of an image registry.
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
                                The registry as images name it, such as `docker.io`; or `*` for every registry
                                that has no entry of its own.
                              maxLength: 260
                              minLength: 1
                              pattern: ^(\*|[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?)$
                              type: string
                            url:
                              description: >-
                                The mirror's URL, such as `https://mirror.example.com`, or
                                `https://mirror.example.com/v2/hub` for a project within it.
                              maxLength: 512
                              minLength: 1
                              type: string
                          required:
                          - registry
                          - url
                          type: object
                        maxItems: 64
                        type: array
                      sandboxImage:
                        description: >-
                          The Pod sandbox (pause) image. The default is the artifact source's pause
                          image, or else the one that the host's containerd names, or else kubeadm's.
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
                            description: >-
                              The program that holds the virtual IP. The only value is `Keepalived`, which
                              uses VRRP.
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
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true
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
          The infrastructure of one Machine. An SSHMachine claims an SSHHost and runs the
          Machine's bootstrap data there. When the SSHMachine is deleted, the host is
          cleaned.
        properties:
          spec:
            default: {}
            description: Which host to claim, and how to run the bootstrap data there.
            properties:
              claim:
                description: The SSHHost that this SSHMachine has chosen. The controller writes this field.
                properties:
                  host:
                    description: The SSHHost's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  id:
                    description: >-
                      A random value. The SSHMachine holds the host while the SSHHost's
                      `spec.claim.id` has the same value.
                    maxLength: 64
                    pattern: ^[a-z0-9]{8,64}$
                    type: string
                  started:
                    description: True if the bootstrap data may have started to run on the host.
                    type: boolean
                required:
                - host
                - id
                type: object
              commandFailurePolicy:
                description: >-
                  What happens when a `bootcmd` or `runcmd` entry fails. `Fail` (the default)
                  ends the bootstrap. `Continue` carries on as cloud-init would, unless the entry runs
                  kubeadm.
                enum:
                - Fail
                - Continue
                type: string
              hostSelector:
                description: >-
                  Selects the SSHHosts that may be claimed, by their labels. If unset, every
                  SSHHost in the namespace matches.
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
                description: "`IfNeeded` (the default) installs what the host lacks to run the Machine's `version`. `Never` leaves programs, packages, images, kernel settings, swap and the firewall to you."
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
                  How many times a worker's bootstrap was restarted after an interruption. The
                  controller writes this field.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              swap:
                description: "`TurnOff` (the default) turns the host's swap off for good. `NoSwap` and `LimitedSwap` leave it on, and give the kubelet that `swapBehavior`: with `NoSwap` no Pod swaps, and with `LimitedSwap` Burstable Pods may."
                enum:
                - TurnOff
                - NoSwap
                - LimitedSwap
                type: string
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
                      description: The type of address.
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
                description: "`Ready` gives the current step, or what went wrong. `NodeLinked` says whether the Node has the ProviderID. `CapacityAvailable` is False while the SSHMachine waits for a host. `InMaintenance` is present while the SSHHost has an active `spec.maintenance`."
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
                    description: True once the provider has provisioned the infrastructure.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              operations:
                description: The in-place operations that the host supports.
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
                description: The progress of the Machine's in-place update.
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
              versionObstacles:
                description: Why the host cannot be upgraded in place to some Kubernetes versions.
                items:
                  description: A reason why a server cannot be upgraded to some Kubernetes versions.
                  properties:
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    versions:
                      description: The range of those versions, such as `>=1.35`.
                      type: string
                  required:
                  - message
                  - versions
                  type: object
                maxItems: 64
                type: array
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
          The template from which a MachineDeployment or control plane creates its
          SSHMachines.
        properties:
          spec:
            description: >-
              The template for SSHMachines, and the policies for updating and replacing their
              Machines.
            properties:
              template:
                description: The metadata and spec of each new SSHMachine.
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
                          What happens when a `bootcmd` or `runcmd` entry fails. `Fail` (the default)
                          ends the bootstrap. `Continue` carries on as cloud-init would, unless the entry runs
                          kubeadm.
                        enum:
                        - Fail
                        - Continue
                        type: string
                      hostSelector:
                        description: >-
                          Selects the SSHHosts that may be claimed, by their labels. If unset, every
                          SSHHost in the namespace matches.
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
                        description: "`IfNeeded` (the default) installs what the host lacks to run the Machine's `version`. `Never` leaves programs, packages, images, kernel settings, swap and the firewall to you."
                        enum:
                        - IfNeeded
                        - Never
                        type: string
                      swap:
                        description: "`TurnOff` (the default) turns the host's swap off for good. `NoSwap` and `LimitedSwap` leave it on, and give the kubelet that `swapBehavior`: with `NoSwap` no Pod swaps, and with `LimitedSwap` Burstable Pods may."
                        enum:
                        - TurnOff
                        - NoSwap
                        - LimitedSwap
                        type: string
                    type: object
                type: object
              unhealthyReplacement:
                default: AfterApproval
                description: >-
                  What happens to a Machine that has had a Node and fails its health check.
                  `AfterApproval` (the default) keeps the Machine until its host recovers or the Machine
                  has the annotation `rudderpost.cluster.x-k8s.io/approve-replacement`.
                  `Automatic` deletes the Machine, and its host is wiped even if the host was only switched
                  off. This field can be changed at any time.
                enum:
                - Automatic
                - AfterApproval
                type: string
              updatePolicy:
                description: >-
                  Whether Machines from this template are updated in place, and whether replacing
                  a Machine needs approval. This field can be changed at any time.
                properties:
                  inPlace:
                    description: "Whether a new version, new component or kubelet arguments, volumes, certSANs or files, and expiring certificates are applied to the running server. The default is false: every change replaces the Machine."
                    type: boolean
                  replacement:
                    description: >-
                      What happens on any other change. `Automatic` (the default) replaces the
                      Machine. `AfterApproval` waits until the Machine has the annotation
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
              scale a node group up from zero.
            properties:
              capacity:
                additionalProperties:
                  type: string
                description: >-
                  The smallest `cpu`, `memory` and `ephemeral-storage` among the hosts that the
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
                description: The architecture and operating system that the selected hosts have in common.
                properties:
                  architecture:
                    description: The CPU architecture, such as `amd64`. Unset if the hosts differ.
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
          reboots, and waits for the Node to be Ready again. The roll stops at the first failure.
          Delete the SSHHostRoll to cancel it.
        properties:
          spec:
            description: The hosts to patch, and what to run on them.
            properties:
              hostSelector:
                description: >-
                  Selects the SSHHosts to patch, claimed or not, by their labels. `{}` selects
                  every host in the namespace.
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
                description: >-
                  The progress of the roll. The controller writes this field; leave it out of
                  manifests.
                properties:
                  complete:
                    description: True once every selected host is done. Hosts that are added later are ignored.
                    type: boolean
                  done:
                    description: The names of the SSHHosts that are done.
                    items:
                      type: string
                    maxItems: 10000
                    type: array
                  visit:
                    description: The host that is being patched now.
                    properties:
                      bootID:
                        description: The host's boot ID before the reboot.
                        type: string
                      claim:
                        description: The ID of the host's claim, if it has one.
                        type: string
                      cluster:
                        description: The Cluster that has claimed the host. Pausing that Cluster pauses the roll.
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
                        description: The SSHMachine that has claimed the host.
                        type: string
                      retries:
                        description: How many times a step was retried on this host.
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
                        description: "The current step: `Drain`, `Script`, `Reboot`, `Verify` and `Uncordon`, in that order."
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
                  The script to run on each host, as root. A script without a `#!` line runs in
                  `sh -e`. An edit applies to the hosts that have not run the script yet.
                maxLength: 65536
                minLength: 1
                type: string
              timeoutSeconds:
                description: >-
                  How many seconds the script may run, and how many seconds a host may take to
                  come back. The default is 1800 seconds.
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
                description: The number of hosts that are done.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              hosts:
                description: The total number of hosts, done or not.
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
          SSHRemediationTemplate, and deletes it once the Machine is healthy. Deleting the
          SSHRemediation yourself restarts the repair.
        properties:
          spec:
            default: {}
            description: The repair steps to try, and the progress of the repair.
            properties:
              progress:
                description: The current or last attempt. The controller writes this field.
                properties:
                  action:
                    description: That step's action.
                    enum:
                    - RestartKubelet
                    - Reboot
                    - PowerCycle
                    type: string
                  attempt:
                    description: The number of the attempt within its step, starting at 1.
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
                    description: When the BMC was last sent a power command in this phase.
                    format: date-time
                    type: string
                    x-kubernetes-validations:
                    - message: give a time before the year 9999, or leave the field out
                      rule: self < timestamp('9999-01-01T00:00:00Z')
                  phase:
                    description: "`Acting` for an action over SSH. A power cycle goes through `PoweringOff`, `Fenced` while the Node is marked out of service, `PoweringOn` and then `Booting`. `Failed` ends an attempt early, and `Skipped` its whole step."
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
                    description: The index of the current step in `steps`.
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
                  The repair steps to try, in order. The default is `RestartKubelet`, `Reboot`
                  and `PowerCycle`, once each.
                items:
                  description: One way to repair a host.
                  properties:
                    action:
                      description: >-
                        The action to take. `RestartKubelet` and `Reboot` are skipped if SSH fails, and
                        `PowerCycle` if the host has no `bmc` that answers.
                      enum:
                      - RestartKubelet
                      - Reboot
                      - PowerCycle
                      type: string
                    attempts:
                      description: How many times the step is tried. The default is 1.
                      format: int32
                      maximum: 10.0
                      minimum: 1.0
                      type: integer
                    timeoutSeconds:
                      description: >-
                        How many seconds to wait for the Machine to become healthy after an attempt.
                        The default is 120 seconds for `RestartKubelet`, and otherwise 600 seconds.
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
                description: >-
                  What happens when every step has failed. `Replace` (the default) asks the
                  Machine's owner to replace the Machine. `Stop` leaves the Machine as it is, and sets
                  the `Stalled` condition.
                enum:
                - Replace
                - Stop
                type: string
            type: object
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Waiting` describes the current attempt. When every step has failed, `ReplacementRequested` or `Stalled` is set."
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
          in the check's `remediation.templateRef`. An edit applies only to repairs that
          start after the edit.
        properties:
          spec:
            description: The template for SSHRemediations.
            properties:
              template:
                description: The content of each new SSHRemediation.
                properties:
                  spec:
                    default: {}
                    description: The spec of each SSHRemediation.
                    properties:
                      steps:
                        description: >-
                          The repair steps to try, in order. The default is `RestartKubelet`, `Reboot`
                          and `PowerCycle`, once each.
                        items:
                          description: One way to repair a host.
                          properties:
                            action:
                              description: >-
                                The action to take. `RestartKubelet` and `Reboot` are skipped if SSH fails, and
                                `PowerCycle` if the host has no `bmc` that answers.
                              enum:
                              - RestartKubelet
                              - Reboot
                              - PowerCycle
                              type: string
                            attempts:
                              description: How many times the step is tried. The default is 1.
                              format: int32
                              maximum: 10.0
                              minimum: 1.0
                              type: integer
                            timeoutSeconds:
                              description: >-
                                How many seconds to wait for the Machine to become healthy after an attempt.
                                The default is 120 seconds for `RestartKubelet`, and otherwise 600 seconds.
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
                        description: >-
                          What happens when every step has failed. `Replace` (the default) asks the
                          Machine's owner to replace the Machine. `Stop` leaves the Machine as it is, and sets
                          the `Stalled` condition.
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
  - controlplane.cluster.x-k8s.io
  resources:
  - kubeadmcontrolplanes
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    clusterctl.cluster.x-k8s.io: ""
  name: rudderpost-system-ssh-templates
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - infrastructure.cluster.x-k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - sshmachinetemplates
      scope: "*"
  validations:
  - expression: >-
      (request.dryRun && has(object.metadata.annotations) &&
      'topology.cluster.x-k8s.io/dry-run' in object.metadata.annotations) || dyn(object).?spec.?template.?spec
      == dyn(oldObject).?spec.?template.?spec
    messageExpression: "'spec.template.spec cannot change; create another ' + request.kind.kind + ' and refer to that'"
    reason: Invalid
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    cluster.x-k8s.io/provider: infrastructure-ssh
    clusterctl.cluster.x-k8s.io: ""
  name: rudderpost-system-ssh-templates
spec:
  policyName: rudderpost-system-ssh-templates
  validationActions:
  - Deny

# Generated from the Rust types by hack/generate. Do not edit.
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
    rudderpost.cluster.x-k8s.io/owner: rudderpost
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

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
    rudderpost.cluster.x-k8s.io/owner: rudderpost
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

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

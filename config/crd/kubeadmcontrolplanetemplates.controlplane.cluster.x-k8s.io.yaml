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
    cluster.x-k8s.io/provider: control-plane-kubeadm
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: kubeadmcontrolplanetemplates.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: KubeadmControlPlaneTemplate
    plural: kubeadmcontrolplanetemplates
    singular: kubeadmcontrolplanetemplate
  scope: Namespaced
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: The template from which a ClusterClass makes each cluster's KubeadmControlPlane.
        properties:
          spec:
            description: The template.
            properties:
              template:
                description: A KubeadmControlPlane without a name.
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
                    description: The spec of each KubeadmControlPlane, before the class's patches.
                    properties:
                      kubeadmConfigSpec:
                        description: The spec of each Machine's KubeadmConfig. A change needs a rollout.
                        properties:
                          bootCommands:
                            description: Shell commands for cloud-init's `bootcmd`, which runs early in every boot.
                            items:
                              maxLength: 10240
                              minLength: 1
                              type: string
                            maxItems: 1000
                            minItems: 1
                            type: array
                          clusterConfiguration:
                            description: >-
                              Settings for the whole cluster. Only the Machine that runs `kubeadm init` is
                              given them; kubeadm stores them in the cluster for those that join.
                            properties:
                              apiServer:
                                description: Settings for kube-apiserver.
                                properties:
                                  certSANs:
                                    description: Further names and addresses for the serving certificate.
                                    items:
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                  extraArgs:
                                    description: Extra flags. They override kubeadm's flags of the same name.
                                    items:
                                      description: One command-line flag.
                                      properties:
                                        name:
                                          description: The flag's name, without dashes in front.
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        value:
                                          description: The flag's value, which may be empty.
                                          maxLength: 1024
                                          minLength: 0
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    - value
                                    x-kubernetes-list-type: map
                                  extraEnvs:
                                    description: Environment variables for the container. Needs Kubernetes 1.31 or later.
                                    items:
                                      description: An environment variable, as in a Pod.
                                      properties:
                                        name:
                                          description: The variable's name.
                                          type: string
                                        value:
                                          description: Its value.
                                          type: string
                                        valueFrom:
                                          description: Where the kubelet finds the value instead.
                                          properties:
                                            configMapKeyRef:
                                              description: A key of a ConfigMap. Kubernetes does not let a static Pod refer to one.
                                              properties:
                                                key:
                                                  description: The key.
                                                  type: string
                                                name:
                                                  default: ""
                                                  description: The object's name.
                                                  type: string
                                                optional:
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                              required:
                                              - key
                                              type: object
                                            fieldRef:
                                              description: A field of the Pod.
                                              properties:
                                                apiVersion:
                                                  description: The API version that the path is written for. The default is `v1`.
                                                  type: string
                                                fieldPath:
                                                  description: The field's path, such as `status.hostIP`.
                                                  type: string
                                              required:
                                              - fieldPath
                                              type: object
                                            fileKeyRef:
                                              description: An entry of an environment file in one of the Pod's volumes.
                                              properties:
                                                key:
                                                  description: The entry's name.
                                                  type: string
                                                optional:
                                                  default: false
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                                path:
                                                  description: The file's path within that volume.
                                                  type: string
                                                volumeName:
                                                  description: The volume that holds the file.
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              - volumeName
                                              type: object
                                            resourceFieldRef:
                                              description: A resource request or limit of a container.
                                              properties:
                                                containerName:
                                                  description: The container. The default is the one that has the variable.
                                                  type: string
                                                divisor:
                                                  description: The unit to express it in, such as `1Mi`. The default is 1.
                                                  pattern: >-
                                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                  x-kubernetes-int-or-string: true
                                                resource:
                                                  description: Which figure, such as `limits.memory`.
                                                  type: string
                                              required:
                                              - resource
                                              type: object
                                            secretKeyRef:
                                              description: A key of a Secret. Kubernetes does not let a static Pod refer to one.
                                              properties:
                                                key:
                                                  description: The key.
                                                  type: string
                                                name:
                                                  default: ""
                                                  description: The object's name.
                                                  type: string
                                                optional:
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                              required:
                                              - key
                                              type: object
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                  extraVolumes:
                                    description: Host paths to mount in the Pod.
                                    items:
                                      description: A path on the host that a static Pod sees.
                                      properties:
                                        hostPath:
                                          description: The path on the host.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        mountPath:
                                          description: The path in the container.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        name:
                                          description: The volume's name in the Pod.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        pathType:
                                          description: "What must be at the path, as in a Pod's `hostPath.type`: `File`, `DirectoryOrCreate` and so on."
                                          type: string
                                        readOnly:
                                          description: Whether the mount is read-only.
                                          type: boolean
                                      required:
                                      - hostPath
                                      - mountPath
                                      - name
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              caCertificateValidityPeriodDays:
                                description: How many days generated CAs are valid. The default is 3650.
                                format: int32
                                maximum: 36500.0
                                minimum: 1.0
                                type: integer
                              certificateValidityPeriodDays:
                                description: >-
                                  How many days kubeadm's certificates are valid. The default is 365. Needs
                                  Kubernetes 1.31 or later.
                                format: int32
                                maximum: 1095.0
                                minimum: 1.0
                                type: integer
                              certificatesDir:
                                description: >-
                                  The directory for certificates and keys on control-plane Machines. The default
                                  is `/etc/kubernetes/pki`.
                                maxLength: 512
                                minLength: 1
                                type: string
                              controlPlaneEndpoint:
                                description: >-
                                  The `host:port` that Nodes use for the API server. The default is the Cluster's
                                  `controlPlaneEndpoint`.
                                maxLength: 512
                                minLength: 1
                                type: string
                              controllerManager:
                                description: Settings for kube-controller-manager.
                                properties:
                                  extraArgs:
                                    description: Extra flags. They override kubeadm's flags of the same name.
                                    items:
                                      description: One command-line flag.
                                      properties:
                                        name:
                                          description: The flag's name, without dashes in front.
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        value:
                                          description: The flag's value, which may be empty.
                                          maxLength: 1024
                                          minLength: 0
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    - value
                                    x-kubernetes-list-type: map
                                  extraEnvs:
                                    description: Environment variables for the container. Needs Kubernetes 1.31 or later.
                                    items:
                                      description: An environment variable, as in a Pod.
                                      properties:
                                        name:
                                          description: The variable's name.
                                          type: string
                                        value:
                                          description: Its value.
                                          type: string
                                        valueFrom:
                                          description: Where the kubelet finds the value instead.
                                          properties:
                                            configMapKeyRef:
                                              description: A key of a ConfigMap. Kubernetes does not let a static Pod refer to one.
                                              properties:
                                                key:
                                                  description: The key.
                                                  type: string
                                                name:
                                                  default: ""
                                                  description: The object's name.
                                                  type: string
                                                optional:
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                              required:
                                              - key
                                              type: object
                                            fieldRef:
                                              description: A field of the Pod.
                                              properties:
                                                apiVersion:
                                                  description: The API version that the path is written for. The default is `v1`.
                                                  type: string
                                                fieldPath:
                                                  description: The field's path, such as `status.hostIP`.
                                                  type: string
                                              required:
                                              - fieldPath
                                              type: object
                                            fileKeyRef:
                                              description: An entry of an environment file in one of the Pod's volumes.
                                              properties:
                                                key:
                                                  description: The entry's name.
                                                  type: string
                                                optional:
                                                  default: false
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                                path:
                                                  description: The file's path within that volume.
                                                  type: string
                                                volumeName:
                                                  description: The volume that holds the file.
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              - volumeName
                                              type: object
                                            resourceFieldRef:
                                              description: A resource request or limit of a container.
                                              properties:
                                                containerName:
                                                  description: The container. The default is the one that has the variable.
                                                  type: string
                                                divisor:
                                                  description: The unit to express it in, such as `1Mi`. The default is 1.
                                                  pattern: >-
                                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                  x-kubernetes-int-or-string: true
                                                resource:
                                                  description: Which figure, such as `limits.memory`.
                                                  type: string
                                              required:
                                              - resource
                                              type: object
                                            secretKeyRef:
                                              description: A key of a Secret. Kubernetes does not let a static Pod refer to one.
                                              properties:
                                                key:
                                                  description: The key.
                                                  type: string
                                                name:
                                                  default: ""
                                                  description: The object's name.
                                                  type: string
                                                optional:
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                              required:
                                              - key
                                              type: object
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                  extraVolumes:
                                    description: Host paths to mount in the Pod.
                                    items:
                                      description: A path on the host that a static Pod sees.
                                      properties:
                                        hostPath:
                                          description: The path on the host.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        mountPath:
                                          description: The path in the container.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        name:
                                          description: The volume's name in the Pod.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        pathType:
                                          description: "What must be at the path, as in a Pod's `hostPath.type`: `File`, `DirectoryOrCreate` and so on."
                                          type: string
                                        readOnly:
                                          description: Whether the mount is read-only.
                                          type: boolean
                                      required:
                                      - hostPath
                                      - mountPath
                                      - name
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                              dns:
                                description: The image of CoreDNS.
                                properties:
                                  imageRepository:
                                    description: Overrides the cluster's `imageRepository` for this image.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  imageTag:
                                    description: Overrides the tag that kubeadm would choose.
                                    maxLength: 256
                                    minLength: 1
                                    type: string
                                type: object
                              encryptionAlgorithm:
                                description: >-
                                  The type of generated keys. The default is `RSA-2048`. Before Kubernetes 1.31
                                  it applies to the CAs and the kubeconfig, but not to the keys that kubeadm makes.
                                enum:
                                - RSA-2048
                                - RSA-3072
                                - RSA-4096
                                - ECDSA-P256
                                - ECDSA-P384
                                type: string
                              etcd:
                                description: >-
                                  Where the cluster keeps its state. The default is one etcd member on each
                                  control-plane Machine.
                                properties:
                                  external:
                                    description: >-
                                      An etcd cluster that you run. Put its CA certificate in the Secret
                                      `<cluster>-etcd`, and a client certificate with its key in `<cluster>-apiserver-etcd-client`.
                                    properties:
                                      caFile:
                                        description: Where on each control-plane Machine to write etcd's CA certificate.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                      certFile:
                                        description: Where to write the client certificate.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                      endpoints:
                                        description: The members' client URLs.
                                        items:
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        maxItems: 50
                                        minItems: 1
                                        type: array
                                      keyFile:
                                        description: Where to write the client certificate's key.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - caFile
                                    - certFile
                                    - endpoints
                                    - keyFile
                                    type: object
                                  local:
                                    description: A member on each control-plane Machine, run by kubeadm.
                                    properties:
                                      dataDir:
                                        description: The directory for the member's data. The default is `/var/lib/etcd`.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                      extraArgs:
                                        description: Extra flags. They override kubeadm's flags of the same name.
                                        items:
                                          description: One command-line flag.
                                          properties:
                                            name:
                                              description: The flag's name, without dashes in front.
                                              maxLength: 256
                                              minLength: 1
                                              type: string
                                            value:
                                              description: The flag's value, which may be empty.
                                              maxLength: 1024
                                              minLength: 0
                                              type: string
                                          required:
                                          - name
                                          - value
                                          type: object
                                        maxItems: 100
                                        minItems: 1
                                        type: array
                                        x-kubernetes-list-map-keys:
                                        - name
                                        - value
                                        x-kubernetes-list-type: map
                                      extraEnvs:
                                        description: Environment variables for the container. Needs Kubernetes 1.31 or later.
                                        items:
                                          description: An environment variable, as in a Pod.
                                          properties:
                                            name:
                                              description: The variable's name.
                                              type: string
                                            value:
                                              description: Its value.
                                              type: string
                                            valueFrom:
                                              description: Where the kubelet finds the value instead.
                                              properties:
                                                configMapKeyRef:
                                                  description: A key of a ConfigMap. Kubernetes does not let a static Pod refer to one.
                                                  properties:
                                                    key:
                                                      description: The key.
                                                      type: string
                                                    name:
                                                      default: ""
                                                      description: The object's name.
                                                      type: string
                                                    optional:
                                                      description: Whether the container may start without it.
                                                      type: boolean
                                                  required:
                                                  - key
                                                  type: object
                                                fieldRef:
                                                  description: A field of the Pod.
                                                  properties:
                                                    apiVersion:
                                                      description: The API version that the path is written for. The default is `v1`.
                                                      type: string
                                                    fieldPath:
                                                      description: The field's path, such as `status.hostIP`.
                                                      type: string
                                                  required:
                                                  - fieldPath
                                                  type: object
                                                fileKeyRef:
                                                  description: An entry of an environment file in one of the Pod's volumes.
                                                  properties:
                                                    key:
                                                      description: The entry's name.
                                                      type: string
                                                    optional:
                                                      default: false
                                                      description: Whether the container may start without it.
                                                      type: boolean
                                                    path:
                                                      description: The file's path within that volume.
                                                      type: string
                                                    volumeName:
                                                      description: The volume that holds the file.
                                                      type: string
                                                  required:
                                                  - key
                                                  - path
                                                  - volumeName
                                                  type: object
                                                resourceFieldRef:
                                                  description: A resource request or limit of a container.
                                                  properties:
                                                    containerName:
                                                      description: The container. The default is the one that has the variable.
                                                      type: string
                                                    divisor:
                                                      description: The unit to express it in, such as `1Mi`. The default is 1.
                                                      pattern: >-
                                                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                      x-kubernetes-int-or-string: true
                                                    resource:
                                                      description: Which figure, such as `limits.memory`.
                                                      type: string
                                                  required:
                                                  - resource
                                                  type: object
                                                secretKeyRef:
                                                  description: A key of a Secret. Kubernetes does not let a static Pod refer to one.
                                                  properties:
                                                    key:
                                                      description: The key.
                                                      type: string
                                                    name:
                                                      default: ""
                                                      description: The object's name.
                                                      type: string
                                                    optional:
                                                      description: Whether the container may start without it.
                                                      type: boolean
                                                  required:
                                                  - key
                                                  type: object
                                              type: object
                                          required:
                                          - name
                                          type: object
                                        maxItems: 100
                                        minItems: 1
                                        type: array
                                      imageRepository:
                                        description: Overrides the cluster's `imageRepository` for this image.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                      imageTag:
                                        description: Overrides the tag that kubeadm would choose.
                                        maxLength: 256
                                        minLength: 1
                                        type: string
                                      peerCertSANs:
                                        description: Further names and addresses for the certificate that other members see.
                                        items:
                                          maxLength: 253
                                          minLength: 1
                                          type: string
                                        maxItems: 100
                                        minItems: 1
                                        type: array
                                      serverCertSANs:
                                        description: Further names and addresses for the certificate that clients see.
                                        items:
                                          maxLength: 253
                                          minLength: 1
                                          type: string
                                        maxItems: 100
                                        minItems: 1
                                        type: array
                                    type: object
                                type: object
                              featureGates:
                                additionalProperties:
                                  type: boolean
                                description: kubeadm's own feature gates. Those of a component go in its `extraArgs`.
                                type: object
                              imageRepository:
                                description: The registry, and path in it, that control-plane images come from.
                                maxLength: 512
                                minLength: 1
                                type: string
                              scheduler:
                                description: Settings for kube-scheduler.
                                properties:
                                  extraArgs:
                                    description: Extra flags. They override kubeadm's flags of the same name.
                                    items:
                                      description: One command-line flag.
                                      properties:
                                        name:
                                          description: The flag's name, without dashes in front.
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        value:
                                          description: The flag's value, which may be empty.
                                          maxLength: 1024
                                          minLength: 0
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    - value
                                    x-kubernetes-list-type: map
                                  extraEnvs:
                                    description: Environment variables for the container. Needs Kubernetes 1.31 or later.
                                    items:
                                      description: An environment variable, as in a Pod.
                                      properties:
                                        name:
                                          description: The variable's name.
                                          type: string
                                        value:
                                          description: Its value.
                                          type: string
                                        valueFrom:
                                          description: Where the kubelet finds the value instead.
                                          properties:
                                            configMapKeyRef:
                                              description: A key of a ConfigMap. Kubernetes does not let a static Pod refer to one.
                                              properties:
                                                key:
                                                  description: The key.
                                                  type: string
                                                name:
                                                  default: ""
                                                  description: The object's name.
                                                  type: string
                                                optional:
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                              required:
                                              - key
                                              type: object
                                            fieldRef:
                                              description: A field of the Pod.
                                              properties:
                                                apiVersion:
                                                  description: The API version that the path is written for. The default is `v1`.
                                                  type: string
                                                fieldPath:
                                                  description: The field's path, such as `status.hostIP`.
                                                  type: string
                                              required:
                                              - fieldPath
                                              type: object
                                            fileKeyRef:
                                              description: An entry of an environment file in one of the Pod's volumes.
                                              properties:
                                                key:
                                                  description: The entry's name.
                                                  type: string
                                                optional:
                                                  default: false
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                                path:
                                                  description: The file's path within that volume.
                                                  type: string
                                                volumeName:
                                                  description: The volume that holds the file.
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              - volumeName
                                              type: object
                                            resourceFieldRef:
                                              description: A resource request or limit of a container.
                                              properties:
                                                containerName:
                                                  description: The container. The default is the one that has the variable.
                                                  type: string
                                                divisor:
                                                  description: The unit to express it in, such as `1Mi`. The default is 1.
                                                  pattern: >-
                                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                  x-kubernetes-int-or-string: true
                                                resource:
                                                  description: Which figure, such as `limits.memory`.
                                                  type: string
                                              required:
                                              - resource
                                              type: object
                                            secretKeyRef:
                                              description: A key of a Secret. Kubernetes does not let a static Pod refer to one.
                                              properties:
                                                key:
                                                  description: The key.
                                                  type: string
                                                name:
                                                  default: ""
                                                  description: The object's name.
                                                  type: string
                                                optional:
                                                  description: Whether the container may start without it.
                                                  type: boolean
                                              required:
                                              - key
                                              type: object
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                  extraVolumes:
                                    description: Host paths to mount in the Pod.
                                    items:
                                      description: A path on the host that a static Pod sees.
                                      properties:
                                        hostPath:
                                          description: The path on the host.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        mountPath:
                                          description: The path in the container.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        name:
                                          description: The volume's name in the Pod.
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        pathType:
                                          description: "What must be at the path, as in a Pod's `hostPath.type`: `File`, `DirectoryOrCreate` and so on."
                                          type: string
                                        readOnly:
                                          description: Whether the mount is read-only.
                                          type: boolean
                                      required:
                                      - hostPath
                                      - mountPath
                                      - name
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                type: object
                            type: object
                          diskSetup:
                            description: Disks to partition and filesystems to make.
                            properties:
                              filesystems:
                                description: The filesystems to make.
                                items:
                                  description: A filesystem to make.
                                  properties:
                                    device:
                                      description: The disk or partition to make it on.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                    extraOpts:
                                      description: Further arguments for `mkfs`.
                                      items:
                                        maxLength: 256
                                        minLength: 1
                                        type: string
                                      maxItems: 100
                                      type: array
                                    filesystem:
                                      description: Its type, such as `ext4`.
                                      maxLength: 128
                                      minLength: 1
                                      type: string
                                    label:
                                      description: Its label.
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    overwrite:
                                      description: Whether to overwrite an existing filesystem, whose data is then lost.
                                      type: boolean
                                    partition:
                                      description: "Which partition of the device: a number, `auto`, `any` or `none`."
                                      maxLength: 128
                                      minLength: 1
                                      type: string
                                    replaceFS:
                                      description: "With `auto` or `any`: a type of filesystem that may be replaced."
                                      maxLength: 128
                                      minLength: 1
                                      type: string
                                  required:
                                  - device
                                  - filesystem
                                  type: object
                                maxItems: 100
                                type: array
                              partitions:
                                description: The disks to partition.
                                items:
                                  description: How to partition one disk.
                                  properties:
                                    device:
                                      description: The disk, such as `/dev/sdb`.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                    diskLayout:
                                      description: The partitions to make, in order.
                                      items:
                                        description: One partition.
                                        properties:
                                          partitionType:
                                            description: "`Linux` (the default), `LinuxSwap`, `LinuxRAID`, `LVM`, `Fat32`, `NTFS`, `LinuxExtended`, or a GPT type GUID."
                                            maxLength: 36
                                            minLength: 1
                                            type: string
                                          percentage:
                                            description: The partition's share of the disk, in percent.
                                            format: int32
                                            maximum: 100.0
                                            minimum: 1.0
                                            type: integer
                                        required:
                                        - percentage
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                    layout:
                                      description: "`true` makes one partition of the whole disk; `false` makes none."
                                      type: boolean
                                    overwrite:
                                      description: >-
                                        Whether to partition the disk even if it has partitions or a filesystem, which
                                        are then lost.
                                      type: boolean
                                    tableType:
                                      description: The type of the partition table. The default is `mbr`.
                                      enum:
                                      - mbr
                                      - gpt
                                      type: string
                                  required:
                                  - device
                                  type: object
                                maxItems: 100
                                type: array
                            type: object
                          files:
                            description: Files to write before `preKubeadmCommands` run.
                            items:
                              description: A file on the server.
                              properties:
                                append:
                                  description: Whether to add to the end of an existing file instead of replacing it.
                                  type: boolean
                                content:
                                  description: The content. Unless it is encoded, it gets a final line break if it has none.
                                  maxLength: 10240
                                  minLength: 1
                                  type: string
                                contentFormat:
                                  description: >-
                                    With `Template`, the content is first expanded as a Go template whose one
                                    variable is `.controlPlane.version`. The default is `Raw`.
                                  enum:
                                  - Raw
                                  - Template
                                  type: string
                                contentFrom:
                                  description: Where to read the content from instead.
                                  properties:
                                    secret:
                                      description: The Secret that holds it. It is read once, when the bootstrap data is made.
                                      properties:
                                        key:
                                          description: The key.
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        name:
                                          description: The Secret's name.
                                          maxLength: 253
                                          minLength: 1
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                  required:
                                  - secret
                                  type: object
                                encoding:
                                  description: >-
                                    How the content is already encoded. The server decodes it. Jinja is not
                                    expanded inside encoded content.
                                  enum:
                                  - base64
                                  - gzip
                                  - gzip+base64
                                  type: string
                                owner:
                                  description: Its owner, as `user:group`. The default is `root:root`.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                path:
                                  description: Where to write it.
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                permissions:
                                  description: Its mode in octal, as a string such as `"0640"`. The default is `0644`.
                                  maxLength: 16
                                  minLength: 1
                                  type: string
                              required:
                              - path
                              type: object
                            maxItems: 200
                            minItems: 1
                            type: array
                          format:
                            description: >-
                              The format of the bootstrap data. Only `cloud-config`, the default, is
                              supported; with `ignition` the `Stalled` condition says so and no data is made.
                            enum:
                            - cloud-config
                            - ignition
                            type: string
                          ignition:
                            description: Settings for the `ignition` format. Not supported.
                            properties:
                              containerLinuxConfig:
                                description: Additions in the Container Linux Config language.
                                properties:
                                  additionalConfig:
                                    description: The text to merge with the generated configuration.
                                    maxLength: 32768
                                    minLength: 1
                                    type: string
                                  strict:
                                    description: Whether a warning about that text is an error.
                                    type: boolean
                                type: object
                            type: object
                          initConfiguration:
                            description: Settings for the Machine that runs `kubeadm init`.
                            properties:
                              bootstrapTokens:
                                description: "Tokens for `kubeadm init` to create. Machines do not need them: each gets a token of its own."
                                items:
                                  description: A token with which Nodes can join.
                                  properties:
                                    description:
                                      description: A note on what it is for.
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    expires:
                                      description: "When it stops working. Not supported, because kubeadm refuses it: use `ttlSeconds`."
                                      format: date-time
                                      type: string
                                      x-kubernetes-validations:
                                      - message: give a time before the year 9999, or leave the field out
                                        rule: self < timestamp('9999-01-01T00:00:00Z')
                                    groups:
                                      description: The groups that its bearer belongs to. Each starts with `system:bootstrappers:`.
                                      items:
                                        maxLength: 256
                                        minLength: 1
                                        type: string
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                    token:
                                      description: "The token: six characters, a dot and sixteen more, all of them lower-case letters or digits."
                                      maxLength: 23
                                      minLength: 1
                                      type: string
                                    ttlSeconds:
                                      description: >-
                                        How many seconds the token is valid. The default is 24 hours; 0 means that it
                                        never expires.
                                      format: int32
                                      maximum: 2147483647.0
                                      minimum: 0.0
                                      type: integer
                                    usages:
                                      description: "What it may be used for: `signing`, `authentication` or, by default, both."
                                      items:
                                        maxLength: 256
                                        minLength: 1
                                        type: string
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                  required:
                                  - token
                                  type: object
                                maxItems: 100
                                minItems: 1
                                type: array
                              localAPIEndpoint:
                                description: Where this Machine's own API server listens.
                                properties:
                                  advertiseAddress:
                                    description: >-
                                      The IP address that it announces. The default is that of the interface with the
                                      default route.
                                    maxLength: 39
                                    minLength: 1
                                    type: string
                                  bindPort:
                                    description: Its port. The default is 6443.
                                    format: int32
                                    maximum: 65535.0
                                    minimum: 1.0
                                    type: integer
                                type: object
                              nodeRegistration:
                                description: How the Node is registered.
                                properties:
                                  criSocket:
                                    description: The container runtime's socket. By default kubeadm looks for one.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  ignorePreflightErrors:
                                    description: >-
                                      kubeadm's preflight checks that may fail, such as `Swap`; `all` covers every
                                      one.
                                    items:
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  imagePullPolicy:
                                    description: When kubeadm pulls control-plane images. The default is `IfNotPresent`.
                                    enum:
                                    - Always
                                    - IfNotPresent
                                    - Never
                                    type: string
                                  imagePullSerial:
                                    description: >-
                                      Whether it pulls them one by one, which is the default. Needs Kubernetes 1.31
                                      or later.
                                    type: boolean
                                  kubeletExtraArgs:
                                    description: Flags for the kubelet.
                                    items:
                                      description: One command-line flag.
                                      properties:
                                        name:
                                          description: The flag's name, without dashes in front.
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        value:
                                          description: The flag's value, which may be empty.
                                          maxLength: 1024
                                          minLength: 0
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    - value
                                    x-kubernetes-list-type: map
                                  name:
                                    description: >-
                                      The Node's name. The default is the host name. Jinja such as `{{
                                      v1.local_hostname }}` is expanded on the server.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  taints:
                                    description: >-
                                      The Node's first taints. If unset, a control-plane Node gets kubeadm's usual
                                      taint; `[]` gives it none.
                                    items:
                                      description: A taint, as on a Node.
                                      properties:
                                        effect:
                                          description: "`NoSchedule`, `PreferNoSchedule` or `NoExecute`."
                                          type: string
                                        key:
                                          description: The taint's key.
                                          type: string
                                        timeAdded:
                                          description: When it was added.
                                          format: date-time
                                          type: string
                                          x-kubernetes-validations:
                                          - message: give a time before the year 9999, or leave the field out
                                            rule: self < timestamp('9999-01-01T00:00:00Z')
                                        value:
                                          description: The taint's value.
                                          type: string
                                      required:
                                      - effect
                                      - key
                                      type: object
                                    maxItems: 100
                                    minItems: 0
                                    type: array
                                type: object
                              patches:
                                description: Patches for the static Pods and the kubelet's configuration.
                                properties:
                                  directory:
                                    description: >-
                                      A directory on the server with files such as `kube-apiserver+merge.yaml`. Write
                                      them with `files`.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                type: object
                              skipPhases:
                                description: Phases of `kubeadm init` to leave out, such as `addon/kube-proxy`.
                                items:
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              timeouts:
                                description: kubeadm's timeouts.
                                properties:
                                  controlPlaneComponentHealthCheckSeconds:
                                    description: Seconds to wait for the control-plane components to become healthy.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  discoverySeconds:
                                    description: Seconds to wait for a joining Machine to find and verify the cluster.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  etcdAPICallSeconds:
                                    description: Seconds to wait for a call to etcd, with its retries.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  kubeletHealthCheckSeconds:
                                    description: Seconds to wait for the kubelet to become healthy.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  kubernetesAPICallSeconds:
                                    description: Seconds to wait for a call to the API server, with its retries.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  tlsBootstrapSeconds:
                                    description: Seconds to wait for a joining kubelet to get its certificate.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                type: object
                            type: object
                          joinConfiguration:
                            description: Settings for a Machine that runs `kubeadm join`.
                            properties:
                              caCertPath:
                                description: >-
                                  Where kubeadm keeps the cluster's CA certificate. The default is
                                  `/etc/kubernetes/pki/ca.crt`.
                                maxLength: 512
                                minLength: 1
                                type: string
                              controlPlane:
                                description: Settings for a control-plane Machine. A worker must not have them.
                                properties:
                                  localAPIEndpoint:
                                    description: Where this Machine's own API server listens.
                                    properties:
                                      advertiseAddress:
                                        description: >-
                                          The IP address that it announces. The default is that of the interface with the
                                          default route.
                                        maxLength: 39
                                        minLength: 1
                                        type: string
                                      bindPort:
                                        description: Its port. The default is 6443.
                                        format: int32
                                        maximum: 65535.0
                                        minimum: 1.0
                                        type: integer
                                    type: object
                                type: object
                              discovery:
                                description: >-
                                  How the Machine finds the cluster and comes to trust it. By default it gets a
                                  token, the Cluster's endpoint and the hashes of the CA.
                                properties:
                                  bootstrapToken:
                                    description: >-
                                      Discovery with a token, which is the default. Whatever is unset is filled in,
                                      in the bootstrap data only.
                                    properties:
                                      apiServerEndpoint:
                                        description: >-
                                          The `host:port` to join through. The default is the Cluster's
                                          `controlPlaneEndpoint`.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                      caCertHashes:
                                        description: >-
                                          The public keys that the cluster's CA may have, each as `sha256:` and a hash.
                                          The default is those in the Secret `<cluster>-ca`.
                                        items:
                                          maxLength: 512
                                          minLength: 1
                                          type: string
                                        maxItems: 100
                                        minItems: 1
                                        type: array
                                      token:
                                        description: >-
                                          A token of your own, which you keep valid. If unset, one is made and kept valid
                                          until the Machine has joined.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                      unsafeSkipCAVerification:
                                        description: >-
                                          Lets kubeadm join without CA hashes. The hashes are filled in anyway, so the CA
                                          is always verified.
                                        type: boolean
                                    type: object
                                  file:
                                    description: Discovery with a kubeconfig file. No token is then made.
                                    properties:
                                      kubeConfig:
                                        description: If set, a kubeconfig is made from this and written to `kubeConfigPath`.
                                        properties:
                                          cluster:
                                            description: How to reach the cluster.
                                            properties:
                                              certificateAuthorityData:
                                                description: >-
                                                  The CA certificates to trust, as base64 of their PEM. The default is those in
                                                  the Secret `<cluster>-ca`.
                                                format: byte
                                                maxLength: 51200
                                                minLength: 1
                                                type: string
                                              insecureSkipTLSVerify:
                                                description: >-
                                                  Accepts any certificate, so that anyone on the network path can impersonate the
                                                  cluster.
                                                type: boolean
                                              proxyURL:
                                                description: A proxy to connect through.
                                                maxLength: 512
                                                minLength: 1
                                                type: string
                                              server:
                                                description: >-
                                                  The API server's URL. The default comes from the Cluster's
                                                  `controlPlaneEndpoint`.
                                                maxLength: 512
                                                minLength: 1
                                                type: string
                                              tlsServerName:
                                                description: The name to expect in its certificate, if not the one in the URL.
                                                maxLength: 512
                                                minLength: 1
                                                type: string
                                            type: object
                                          user:
                                            description: How to authenticate to it.
                                            properties:
                                              authProvider:
                                                description: An authentication plugin that is built into the client.
                                                properties:
                                                  config:
                                                    additionalProperties:
                                                      type: string
                                                    description: Its settings.
                                                    type: object
                                                  name:
                                                    description: The plugin's name.
                                                    maxLength: 256
                                                    minLength: 1
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                              exec:
                                                description: A program on the server that prints credentials.
                                                properties:
                                                  apiVersion:
                                                    description: >-
                                                      The version of ExecCredential that it speaks. The default is
                                                      `client.authentication.k8s.io/v1`.
                                                    maxLength: 512
                                                    minLength: 1
                                                    type: string
                                                  args:
                                                    description: Its arguments.
                                                    items:
                                                      maxLength: 512
                                                      minLength: 1
                                                      type: string
                                                    maxItems: 100
                                                    minItems: 1
                                                    type: array
                                                  command:
                                                    description: The program.
                                                    maxLength: 1024
                                                    minLength: 1
                                                    type: string
                                                  env:
                                                    description: Variables to add to its environment.
                                                    items:
                                                      description: An environment variable.
                                                      properties:
                                                        name:
                                                          description: The variable's name.
                                                          maxLength: 512
                                                          minLength: 1
                                                          type: string
                                                        value:
                                                          description: Its value.
                                                          maxLength: 512
                                                          minLength: 1
                                                          type: string
                                                      required:
                                                      - name
                                                      - value
                                                      type: object
                                                    maxItems: 100
                                                    minItems: 1
                                                    type: array
                                                  provideClusterInfo:
                                                    description: Whether it is told about the cluster, in `KUBERNETES_EXEC_INFO`.
                                                    type: boolean
                                                required:
                                                - command
                                                type: object
                                            type: object
                                        required:
                                        - user
                                        type: object
                                      kubeConfigPath:
                                        description: The kubeconfig's path on the server, or its HTTPS URL.
                                        maxLength: 512
                                        minLength: 1
                                        type: string
                                    required:
                                    - kubeConfigPath
                                    type: object
                                  tlsBootstrapToken:
                                    description: >-
                                      The token with which the kubelet asks for its certificate. The default is the
                                      discovery token.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                type: object
                              nodeRegistration:
                                description: How the Node is registered.
                                properties:
                                  criSocket:
                                    description: The container runtime's socket. By default kubeadm looks for one.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  ignorePreflightErrors:
                                    description: >-
                                      kubeadm's preflight checks that may fail, such as `Swap`; `all` covers every
                                      one.
                                    items:
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    maxItems: 50
                                    minItems: 1
                                    type: array
                                  imagePullPolicy:
                                    description: When kubeadm pulls control-plane images. The default is `IfNotPresent`.
                                    enum:
                                    - Always
                                    - IfNotPresent
                                    - Never
                                    type: string
                                  imagePullSerial:
                                    description: >-
                                      Whether it pulls them one by one, which is the default. Needs Kubernetes 1.31
                                      or later.
                                    type: boolean
                                  kubeletExtraArgs:
                                    description: Flags for the kubelet.
                                    items:
                                      description: One command-line flag.
                                      properties:
                                        name:
                                          description: The flag's name, without dashes in front.
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        value:
                                          description: The flag's value, which may be empty.
                                          maxLength: 1024
                                          minLength: 0
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 100
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    - value
                                    x-kubernetes-list-type: map
                                  name:
                                    description: >-
                                      The Node's name. The default is the host name. Jinja such as `{{
                                      v1.local_hostname }}` is expanded on the server.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  taints:
                                    description: >-
                                      The Node's first taints. If unset, a control-plane Node gets kubeadm's usual
                                      taint; `[]` gives it none.
                                    items:
                                      description: A taint, as on a Node.
                                      properties:
                                        effect:
                                          description: "`NoSchedule`, `PreferNoSchedule` or `NoExecute`."
                                          type: string
                                        key:
                                          description: The taint's key.
                                          type: string
                                        timeAdded:
                                          description: When it was added.
                                          format: date-time
                                          type: string
                                          x-kubernetes-validations:
                                          - message: give a time before the year 9999, or leave the field out
                                            rule: self < timestamp('9999-01-01T00:00:00Z')
                                        value:
                                          description: The taint's value.
                                          type: string
                                      required:
                                      - effect
                                      - key
                                      type: object
                                    maxItems: 100
                                    minItems: 0
                                    type: array
                                type: object
                              patches:
                                description: Patches for the static Pods and the kubelet's configuration.
                                properties:
                                  directory:
                                    description: >-
                                      A directory on the server with files such as `kube-apiserver+merge.yaml`. Write
                                      them with `files`.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                type: object
                              skipPhases:
                                description: Phases of `kubeadm join` to leave out.
                                items:
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                maxItems: 50
                                minItems: 1
                                type: array
                              timeouts:
                                description: kubeadm's timeouts.
                                properties:
                                  controlPlaneComponentHealthCheckSeconds:
                                    description: Seconds to wait for the control-plane components to become healthy.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  discoverySeconds:
                                    description: Seconds to wait for a joining Machine to find and verify the cluster.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  etcdAPICallSeconds:
                                    description: Seconds to wait for a call to etcd, with its retries.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  kubeletHealthCheckSeconds:
                                    description: Seconds to wait for the kubelet to become healthy.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  kubernetesAPICallSeconds:
                                    description: Seconds to wait for a call to the API server, with its retries.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  tlsBootstrapSeconds:
                                    description: Seconds to wait for a joining kubelet to get its certificate.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                type: object
                            type: object
                          mounts:
                            description: Entries for `/etc/fstab`, each as a list of its fields.
                            items:
                              description: "The fields of one line of `/etc/fstab`: device, mount point and, if wanted, type, options, dump and pass."
                              items:
                                maxLength: 512
                                minLength: 1
                                type: string
                              maxItems: 100
                              minItems: 1
                              type: array
                            maxItems: 100
                            minItems: 1
                            type: array
                          ntp:
                            description: Time synchronisation.
                            properties:
                              enabled:
                                description: Whether to set up a time client at all.
                                type: boolean
                              servers:
                                description: The time servers.
                                items:
                                  maxLength: 512
                                  minLength: 1
                                  type: string
                                maxItems: 100
                                type: array
                            type: object
                          postKubeadmCommands:
                            description: Shell commands to run once, after kubeadm.
                            items:
                              maxLength: 10240
                              minLength: 1
                              type: string
                            maxItems: 1000
                            minItems: 1
                            type: array
                          preKubeadmCommands:
                            description: >-
                              Shell commands to run once, before kubeadm. They share one shell with kubeadm
                              and `postKubeadmCommands`.
                            items:
                              maxLength: 10240
                              minLength: 1
                              type: string
                            maxItems: 1000
                            minItems: 1
                            type: array
                          users:
                            description: Accounts to create.
                            items:
                              description: An account on the server.
                              properties:
                                gecos:
                                  description: The full name, or another comment.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                groups:
                                  description: Further groups, joined by commas.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                homeDir:
                                  description: The home directory.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                inactive:
                                  description: Whether the account is disabled.
                                  type: boolean
                                lockPassword:
                                  description: Whether logging in with the password is refused, which is the default.
                                  type: boolean
                                name:
                                  description: The login name.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                passwd:
                                  description: The password's hash, as in `/etc/shadow`.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                passwdFrom:
                                  description: Where to read that hash from instead.
                                  properties:
                                    secret:
                                      description: The Secret that holds it. It is read once, when the bootstrap data is made.
                                      properties:
                                        key:
                                          description: The key.
                                          maxLength: 256
                                          minLength: 1
                                          type: string
                                        name:
                                          description: The Secret's name.
                                          maxLength: 253
                                          minLength: 1
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                  required:
                                  - secret
                                  type: object
                                primaryGroup:
                                  description: The main group.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                shell:
                                  description: The login shell.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                sshAuthorizedKeys:
                                  description: Public keys that may log in.
                                  items:
                                    maxLength: 2048
                                    minLength: 1
                                    type: string
                                  maxItems: 100
                                  type: array
                                sudo:
                                  description: One sudoers rule, without the login name, such as `ALL=(ALL) NOPASSWD:ALL`.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            maxItems: 100
                            minItems: 1
                            type: array
                          verbosity:
                            description: kubeadm's log level, passed as `--v`.
                            format: int32
                            maximum: 2147483647.0
                            minimum: -2147483648.0
                            type: integer
                        type: object
                      machineNaming:
                        description: How new Machines are named.
                        properties:
                          template:
                            description: >-
                              Text with `{{ .random }}` and, if wanted, `{{ .cluster.name }}` and `{{
                              .kubeadmControlPlane.name }}`. The default is `{{ .kubeadmControlPlane.name }}-{{
                              .random }}`.
                            maxLength: 256
                            minLength: 1
                            type: string
                        type: object
                      machineTemplate:
                        description: What each Machine is made from.
                        properties:
                          metadata:
                            description: >-
                              Labels and annotations for each Machine, its KubeadmConfig and its
                              infrastructure machine. Changes are also applied to existing Machines.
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
                            description: >-
                              Machine settings. A new `infrastructureRef` needs a rollout; other changes
                              apply to existing Machines.
                            properties:
                              deletion:
                                description: Time limits for the steps of deleting a Machine.
                                properties:
                                  nodeDeletionTimeoutSeconds:
                                    description: >-
                                      For how many seconds to retry deleting the Node. The default is 10; 0 means no
                                      limit.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  nodeDrainTimeoutSeconds:
                                    description: How many seconds to spend draining the Node. 0 or unset means no limit.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                  nodeVolumeDetachTimeoutSeconds:
                                    description: >-
                                      How many seconds to wait for the Node's volumes to detach. 0 or unset means no
                                      limit.
                                    format: int32
                                    maximum: 2147483647.0
                                    minimum: 0.0
                                    type: integer
                                type: object
                              taints:
                                description: Taints to put on each Node.
                                items:
                                  description: A taint for a Machine's Node.
                                  properties:
                                    effect:
                                      description: What happens to Pods that do not tolerate it.
                                      enum:
                                      - NoSchedule
                                      - PreferNoSchedule
                                      - NoExecute
                                      type: string
                                    key:
                                      description: The taint's key.
                                      maxLength: 317
                                      minLength: 1
                                      pattern: >-
                                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                                      type: string
                                    propagation:
                                      description: "`Always` keeps the taint on the Node; `OnInitialization` sets it once and lets others remove it."
                                      enum:
                                      - Always
                                      - OnInitialization
                                      type: string
                                    value:
                                      description: The taint's value.
                                      maxLength: 63
                                      minLength: 1
                                      pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$
                                      type: string
                                  required:
                                  - effect
                                  - key
                                  - propagation
                                  type: object
                                maxItems: 64
                                minItems: 1
                                type: array
                                x-kubernetes-list-map-keys:
                                - key
                                - effect
                                x-kubernetes-list-type: map
                            type: object
                        type: object
                      remediation:
                        description: Limits on replacing unhealthy Machines.
                        properties:
                          maxRetry:
                            description: How many times to retry a remediation. Unset means no limit.
                            format: int32
                            maximum: 2147483647.0
                            minimum: -2147483648.0
                            type: integer
                          minHealthyPeriodSeconds:
                            description: >-
                              A replacement that fails after this many seconds counts as a new failure, not
                              as a retry. The default is 3600.
                            format: int32
                            maximum: 2147483647.0
                            minimum: 0.0
                            type: integer
                          retryPeriodSeconds:
                            description: How many seconds to wait before retrying a remediation. The default is 0.
                            format: int32
                            maximum: 2147483647.0
                            minimum: 0.0
                            type: integer
                        type: object
                      rollout:
                        description: When and how Machines are replaced.
                        properties:
                          after:
                            description: Triggers a rollout at this time, of the Machines that were created before it.
                            format: date-time
                            type: string
                            x-kubernetes-validations:
                            - message: give a time before the year 9999, or leave the field out
                              rule: self < timestamp('9999-01-01T00:00:00Z')
                          before:
                            description: Triggers a rollout before the Machines' certificates expire.
                            properties:
                              certificatesExpiryDays:
                                description: >-
                                  A Machine is outdated once its certificates expire within this many days, and
                                  is then updated or replaced as for any change. Without it, certificates are
                                  renewed in place 90 days before expiry, and no Machine is replaced.
                                format: int32
                                maximum: 2147483647.0
                                minimum: 7.0
                                type: integer
                            type: object
                          strategy:
                            description: How outdated Machines are replaced.
                            properties:
                              rollingUpdate:
                                description: The order of a rolling update.
                                properties:
                                  maxSurge:
                                    description: >-
                                      With 1, the default, the new Machine is created before the old one is deleted.
                                      With 0, it is created afterwards.
                                    maxLength: 16
                                    x-kubernetes-int-or-string: true
                                type: object
                              type:
                                description: "`RollingUpdate`, the only one, replaces one Machine at a time."
                                enum:
                                - RollingUpdate
                                type: string
                            type: object
                        type: object
                    type: object
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true

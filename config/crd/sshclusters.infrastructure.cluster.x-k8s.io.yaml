# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta2: v1beta2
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
                description: "Where the API server is reached: a load balancer of yours, or a host's own address, which pins the only control-plane Machine to that host. It cannot change. Leave it out if the Cluster has its own."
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
            type: object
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

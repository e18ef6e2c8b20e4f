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
    cluster.x-k8s.io/provider: cluster-api
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: clusters.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Cluster
    plural: clusters
    shortNames:
    - cl
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.controlPlane.desiredReplicas
      name: CP Desired
      type: integer
    - jsonPath: .status.controlPlane.availableReplicas
      name: CP Available
      type: integer
    - jsonPath: .status.workers.desiredReplicas
      name: W Desired
      type: integer
    - jsonPath: .status.workers.availableReplicas
      name: W Available
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          A Kubernetes cluster. It ties together the infrastructure, the control plane
          and the Machines; deleting it deletes them all.
        properties:
          spec:
            description: The desired state of the cluster.
            properties:
              availabilityGates:
                description: Further conditions of this Cluster that its `Available` condition depends on.
                items:
                  description: A further condition that must be in its good state.
                  properties:
                    conditionType:
                      description: The type of the condition, which some other controller sets on the same object.
                      maxLength: 316
                      minLength: 1
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                    polarity:
                      description: "`Positive` (the default) if True is the good state, `Negative` if False is."
                      enum:
                      - Positive
                      - Negative
                      type: string
                  required:
                  - conditionType
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - conditionType
                x-kubernetes-list-type: map
              clusterNetwork:
                description: The address ranges and DNS domain inside the cluster.
                properties:
                  apiServerPort:
                    description: >-
                      The port that API servers listen on, for providers that read it. kubeadm takes
                      its own from `localAPIEndpoint.bindPort`.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                  pods:
                    description: The ranges that Pods get their addresses from.
                    properties:
                      cidrBlocks:
                        description: The ranges in CIDR notation; one of each IP family for a dual-stack cluster.
                        items:
                          maxLength: 43
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                        x-kubernetes-validations:
                        - message: write each range in CIDR notation, as in 10.244.0.0/16
                          rule: self.all(block, isCIDR(block))
                    required:
                    - cidrBlocks
                    type: object
                  serviceDomain:
                    description: The DNS suffix of Services. kubeadm's default is `cluster.local`.
                    maxLength: 253
                    minLength: 1
                    type: string
                  services:
                    description: The ranges that Services get their addresses from.
                    properties:
                      cidrBlocks:
                        description: The ranges in CIDR notation; one of each IP family for a dual-stack cluster.
                        items:
                          maxLength: 43
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                        x-kubernetes-validations:
                        - message: write each range in CIDR notation, as in 10.244.0.0/16
                          rule: self.all(block, isCIDR(block))
                    required:
                    - cidrBlocks
                    type: object
                type: object
              controlPlaneEndpoint:
                description: >-
                  Where the cluster's API server is reached. If unset, it is copied from the
                  infrastructure cluster or the control plane.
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
              controlPlaneRef:
                description: >-
                  The object that runs the control plane, such as a KubeadmControlPlane. Without
                  it, the control plane is the Machines that have the label
                  `cluster.x-k8s.io/control-plane`.
                properties:
                  apiGroup:
                    description: The object's API group, without a version.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  kind:
                    description: The object's kind.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - apiGroup
                - kind
                - name
                type: object
              infrastructureRef:
                description: >-
                  The object that provides the cluster's shared infrastructure, such as an
                  SSHCluster.
                properties:
                  apiGroup:
                    description: The object's API group, without a version.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  kind:
                    description: The object's kind.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - apiGroup
                - kind
                - name
                type: object
              paused:
                description: >-
                  Stops every controller from acting on this cluster and its objects. Deletion
                  stops too.
                type: boolean
              topology:
                description: >-
                  Builds the cluster from a ClusterClass. The controller then sets
                  `infrastructureRef` and `controlPlaneRef`.
                properties:
                  classRef:
                    description: >-
                      The ClusterClass. Changing it moves the cluster to another class that has the
                      same kinds.
                    properties:
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: Its namespace, which must be the Cluster's.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  controlPlane:
                    description: Settings for the control plane.
                    properties:
                      deletion:
                        description: Time limits for deleting its Machines.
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
                      healthCheck:
                        description: Its health check.
                        properties:
                          checks:
                            description: What makes a Machine unhealthy.
                            properties:
                              nodeStartupTimeoutSeconds:
                                description: >-
                                  How many seconds a new Machine may be without a Node. The default is 600; 0
                                  means no limit. Time spent waiting for a free host does not count.
                                format: int32
                                maximum: 2147483647.0
                                minimum: 0.0
                                type: integer
                              unhealthyMachineConditions:
                                description: Machine conditions that make the Machine unhealthy. One match is enough.
                                items:
                                  description: An unhealthy state of a Machine.
                                  properties:
                                    status:
                                      description: The status that counts as unhealthy.
                                      enum:
                                      - "True"
                                      - "False"
                                      - Unknown
                                      type: string
                                    timeoutSeconds:
                                      description: >-
                                        How many seconds the condition must have this status before the Machine is
                                        unhealthy.
                                      format: int32
                                      maximum: 2147483647.0
                                      minimum: 0.0
                                      type: integer
                                    type:
                                      description: >-
                                        The condition's type. It cannot be a condition that depends on the result of a
                                        health check.
                                      maxLength: 316
                                      minLength: 1
                                      type: string
                                  required:
                                  - status
                                  - timeoutSeconds
                                  - type
                                  type: object
                                maxItems: 100
                                minItems: 1
                                type: array
                              unhealthyNodeConditions:
                                description: Node conditions that make the Machine unhealthy. One match is enough.
                                items:
                                  description: An unhealthy state of a Node.
                                  properties:
                                    status:
                                      description: The status that counts as unhealthy, such as `"False"`.
                                      maxLength: 64
                                      minLength: 1
                                      type: string
                                    timeoutSeconds:
                                      description: >-
                                        How many seconds the condition must have this status before the Machine is
                                        unhealthy.
                                      format: int32
                                      maximum: 2147483647.0
                                      minimum: 0.0
                                      type: integer
                                    type:
                                      description: The condition's type, such as `Ready`.
                                      minLength: 1
                                      type: string
                                  required:
                                  - status
                                  - timeoutSeconds
                                  - type
                                  type: object
                                maxItems: 100
                                minItems: 1
                                type: array
                            type: object
                          enabled:
                            description: "`false` turns off the health check of the class."
                            type: boolean
                          remediation:
                            description: When and how to remediate.
                            properties:
                              templateRef:
                                description: >-
                                  A template for a request to an external remediator, which then acts in place of
                                  the Machine's owner.
                                properties:
                                  apiVersion:
                                    description: The template's API group and version.
                                    maxLength: 317
                                    minLength: 1
                                    pattern: >-
                                      ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  kind:
                                    description: The template's kind.
                                    maxLength: 63
                                    minLength: 1
                                    pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                    type: string
                                  name:
                                    description: The template's name.
                                    maxLength: 253
                                    minLength: 1
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                - name
                                type: object
                              triggerIf:
                                description: Stops remediation while many Machines are unhealthy at once.
                                properties:
                                  unhealthyInRange:
                                    description: >-
                                      Within this range, ends included, written as `[1-3]`. It overrides
                                      `unhealthyLessThanOrEqualTo`.
                                    maxLength: 32
                                    minLength: 1
                                    pattern: ^\[[0-9]+-[0-9]+\]$
                                    type: string
                                  unhealthyLessThanOrEqualTo:
                                    description: "At most this many: a number, or a percentage that is rounded down. Machines that are starting, being deleted or within a timeout count too. The default is 100%."
                                    maxLength: 16
                                    x-kubernetes-int-or-string: true
                                type: object
                            type: object
                        type: object
                      metadata:
                        description: Labels and annotations for the group and its Machines.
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
                      readinessGates:
                        description: Further conditions that its Machines' readiness depends on.
                        items:
                          description: A further condition that must be in its good state.
                          properties:
                            conditionType:
                              description: The type of the condition, which some other controller sets on the same object.
                              maxLength: 316
                              minLength: 1
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                              type: string
                            polarity:
                              description: "`Positive` (the default) if True is the good state, `Negative` if False is."
                              enum:
                              - Positive
                              - Negative
                              type: string
                          required:
                          - conditionType
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - conditionType
                        x-kubernetes-list-type: map
                      replicas:
                        description: How many Machines to keep. Leave it out for an autoscaler.
                        format: int32
                        maximum: 2147483647.0
                        minimum: 0.0
                        type: integer
                      rollout:
                        description: When to replace its Machines.
                        properties:
                          after:
                            description: Triggers a rollout at this time, of the Machines that were created before it.
                            format: date-time
                            type: string
                            x-kubernetes-validations:
                            - message: give a time before the year 9999, or leave the field out
                              rule: self < timestamp('9999-01-01T00:00:00Z')
                        type: object
                      taints:
                        description: Taints to put on the Nodes.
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
                        type: array
                        x-kubernetes-list-map-keys:
                        - key
                        - effect
                        x-kubernetes-list-type: map
                      variables:
                        description: Variables for this group alone.
                        properties:
                          overrides:
                            description: Values that replace the cluster-wide ones, each as a whole.
                            items:
                              description: A variable of the class.
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                value:
                                  description: Its value, of any type.
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 1000
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        type: object
                    type: object
                  variables:
                    description: Values for the class's variables.
                    items:
                      description: A variable of the class.
                      properties:
                        name:
                          description: Its name.
                          maxLength: 256
                          minLength: 1
                          type: string
                        value:
                          description: Its value, of any type.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      - value
                      type: object
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  version:
                    description: The Kubernetes version of the whole cluster.
                    maxLength: 256
                    minLength: 1
                    type: string
                  workers:
                    description: The groups of workers.
                    properties:
                      machineDeployments:
                        description: Groups that become MachineDeployments.
                        items:
                          description: A MachineDeployment of a topology.
                          properties:
                            class:
                              description: The worker class, within the ClusterClass, that the group is made from.
                              type: string
                            deletion:
                              description: The order and time limits of deleting its Machines.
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
                                order:
                                  description: Which Machines are deleted first.
                                  enum:
                                  - Random
                                  - Newest
                                  - Oldest
                                  type: string
                              type: object
                            failureDomain:
                              description: The failure domain of its Machines.
                              type: string
                            healthCheck:
                              description: Its health check.
                              properties:
                                checks:
                                  description: What makes a Machine unhealthy.
                                  properties:
                                    nodeStartupTimeoutSeconds:
                                      description: >-
                                        How many seconds a new Machine may be without a Node. The default is 600; 0
                                        means no limit. Time spent waiting for a free host does not count.
                                      format: int32
                                      maximum: 2147483647.0
                                      minimum: 0.0
                                      type: integer
                                    unhealthyMachineConditions:
                                      description: Machine conditions that make the Machine unhealthy. One match is enough.
                                      items:
                                        description: An unhealthy state of a Machine.
                                        properties:
                                          status:
                                            description: The status that counts as unhealthy.
                                            enum:
                                            - "True"
                                            - "False"
                                            - Unknown
                                            type: string
                                          timeoutSeconds:
                                            description: >-
                                              How many seconds the condition must have this status before the Machine is
                                              unhealthy.
                                            format: int32
                                            maximum: 2147483647.0
                                            minimum: 0.0
                                            type: integer
                                          type:
                                            description: >-
                                              The condition's type. It cannot be a condition that depends on the result of a
                                              health check.
                                            maxLength: 316
                                            minLength: 1
                                            type: string
                                        required:
                                        - status
                                        - timeoutSeconds
                                        - type
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                    unhealthyNodeConditions:
                                      description: Node conditions that make the Machine unhealthy. One match is enough.
                                      items:
                                        description: An unhealthy state of a Node.
                                        properties:
                                          status:
                                            description: The status that counts as unhealthy, such as `"False"`.
                                            maxLength: 64
                                            minLength: 1
                                            type: string
                                          timeoutSeconds:
                                            description: >-
                                              How many seconds the condition must have this status before the Machine is
                                              unhealthy.
                                            format: int32
                                            maximum: 2147483647.0
                                            minimum: 0.0
                                            type: integer
                                          type:
                                            description: The condition's type, such as `Ready`.
                                            minLength: 1
                                            type: string
                                        required:
                                        - status
                                        - timeoutSeconds
                                        - type
                                        type: object
                                      maxItems: 100
                                      minItems: 1
                                      type: array
                                  type: object
                                enabled:
                                  description: "`false` turns off the health check of the class."
                                  type: boolean
                                remediation:
                                  description: When, how and how fast to remediate.
                                  properties:
                                    maxInFlight:
                                      description: "How many Machines may be under remediation at once: a number, or a percentage that is rounded up. The default is no limit."
                                      maxLength: 16
                                      x-kubernetes-int-or-string: true
                                    templateRef:
                                      description: >-
                                        A template for a request to an external remediator, which then acts in place of
                                        the Machine's owner.
                                      properties:
                                        apiVersion:
                                          description: The template's API group and version.
                                          maxLength: 317
                                          minLength: 1
                                          pattern: >-
                                            ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$
                                          type: string
                                        kind:
                                          description: The template's kind.
                                          maxLength: 63
                                          minLength: 1
                                          pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                          type: string
                                        name:
                                          description: The template's name.
                                          maxLength: 253
                                          minLength: 1
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                          type: string
                                      required:
                                      - apiVersion
                                      - kind
                                      - name
                                      type: object
                                    triggerIf:
                                      description: Stops remediation while many Machines are unhealthy at once.
                                      properties:
                                        unhealthyInRange:
                                          description: >-
                                            Within this range, ends included, written as `[1-3]`. It overrides
                                            `unhealthyLessThanOrEqualTo`.
                                          maxLength: 32
                                          minLength: 1
                                          pattern: ^\[[0-9]+-[0-9]+\]$
                                          type: string
                                        unhealthyLessThanOrEqualTo:
                                          description: "At most this many: a number, or a percentage that is rounded down. Machines that are starting, being deleted or within a timeout count too. The default is 100%."
                                          maxLength: 16
                                          x-kubernetes-int-or-string: true
                                      type: object
                                  type: object
                              type: object
                            metadata:
                              description: Labels and annotations for the group and its Machines.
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
                            minReadySeconds:
                              description: How many seconds a Machine must stay ready before it counts as available.
                              format: int32
                              maximum: 2147483647.0
                              minimum: -2147483648.0
                              type: integer
                            name:
                              description: >-
                                The group's name within the cluster. Removing or renaming a group deletes its
                                Machines.
                              maxLength: 63
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            readinessGates:
                              description: Further conditions that its Machines' readiness depends on.
                              items:
                                description: A further condition that must be in its good state.
                                properties:
                                  conditionType:
                                    description: The type of the condition, which some other controller sets on the same object.
                                    maxLength: 316
                                    minLength: 1
                                    pattern: >-
                                      ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                    type: string
                                  polarity:
                                    description: "`Positive` (the default) if True is the good state, `Negative` if False is."
                                    enum:
                                    - Positive
                                    - Negative
                                    type: string
                                required:
                                - conditionType
                                type: object
                              type: array
                              x-kubernetes-list-map-keys:
                              - conditionType
                              x-kubernetes-list-type: map
                            replicas:
                              description: How many Machines to keep. Leave it out for an autoscaler.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                            rollout:
                              description: When and how to replace its Machines.
                              properties:
                                after:
                                  description: Triggers a rollout at this time, of the Machines that were created before it.
                                  format: date-time
                                  type: string
                                  x-kubernetes-validations:
                                  - message: give a time before the year 9999, or leave the field out
                                    rule: self < timestamp('9999-01-01T00:00:00Z')
                                strategy:
                                  description: How outdated Machines are replaced.
                                  properties:
                                    rollingUpdate:
                                      description: The limits of a rolling update.
                                      properties:
                                        maxSurge:
                                          description: "How many Machines may exist beyond the wanted ones: a number, or a percentage that is rounded up. The default is 1."
                                          maxLength: 16
                                          x-kubernetes-int-or-string: true
                                        maxUnavailable:
                                          description: "How many of the wanted Machines may be unavailable: a number, or a percentage that is rounded down. The default is 0. The deployment is `Available` while no more than these are missing."
                                          maxLength: 16
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    type:
                                      description: "`RollingUpdate` (the default) replaces Machines a few at a time; `OnDelete` replaces only those that you delete."
                                      enum:
                                      - RollingUpdate
                                      - OnDelete
                                      type: string
                                  type: object
                              type: object
                            taints:
                              description: Taints to put on the Nodes.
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
                              type: array
                              x-kubernetes-list-map-keys:
                              - key
                              - effect
                              x-kubernetes-list-type: map
                            variables:
                              description: Variables for this group alone.
                              properties:
                                overrides:
                                  description: Values that replace the cluster-wide ones, each as a whole.
                                  items:
                                    description: A variable of the class.
                                    properties:
                                      name:
                                        description: Its name.
                                        maxLength: 256
                                        minLength: 1
                                        type: string
                                      value:
                                        description: Its value, of any type.
                                        x-kubernetes-preserve-unknown-fields: true
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 1000
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                              type: object
                          required:
                          - class
                          - name
                          type: object
                        maxItems: 2000
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      machinePools:
                        description: Groups that become MachinePools.
                        items:
                          description: A MachinePool of a topology.
                          properties:
                            class:
                              description: The worker class, within the ClusterClass, that the group is made from.
                              type: string
                            deletion:
                              description: Time limits for deleting its Machines.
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
                            failureDomains:
                              description: The failure domains that it spreads over.
                              items:
                                type: string
                              type: array
                            metadata:
                              description: Labels and annotations for the group and its Machines.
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
                            minReadySeconds:
                              description: How many seconds a Machine must stay ready before it counts as available.
                              format: int32
                              maximum: 2147483647.0
                              minimum: -2147483648.0
                              type: integer
                            name:
                              description: >-
                                The group's name within the cluster. Removing or renaming a group deletes its
                                Machines.
                              maxLength: 63
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            replicas:
                              description: How many Machines to keep. Leave it out for an autoscaler.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                            taints:
                              description: Taints to put on the Nodes.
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
                              type: array
                              x-kubernetes-list-map-keys:
                              - key
                              - effect
                              x-kubernetes-list-type: map
                            variables:
                              description: Variables for this group alone.
                              properties:
                                overrides:
                                  description: Values that replace the cluster-wide ones, each as a whole.
                                  items:
                                    description: A variable of the class.
                                    properties:
                                      name:
                                        description: Its name.
                                        maxLength: 256
                                        minLength: 1
                                        type: string
                                      value:
                                        description: Its value, of any type.
                                        x-kubernetes-preserve-unknown-fields: true
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 1000
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                              type: object
                          required:
                          - class
                          - name
                          type: object
                        maxItems: 2000
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                    type: object
                required:
                - classRef
                - version
                type: object
            type: object
            x-kubernetes-validations:
            - message: set infrastructureRef, controlPlaneRef or both, or else topology
              rule: has(self.infrastructureRef) || has(self.controlPlaneRef) || has(self.topology)
            - message: >-
                infrastructureRef cannot be removed, even beside a topology; keep it, or delete
                the Cluster
              rule: has(self.infrastructureRef) || !has(oldSelf.infrastructureRef)
            - message: >-
                controlPlaneRef cannot be removed, even beside a topology; keep it, or delete
                the Cluster
              rule: has(self.controlPlaneRef) || !has(oldSelf.controlPlaneRef)
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`Available` sums up the cluster; `Waiting` or `Stalled` says why it makes no progress."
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
              controlPlane:
                description: Counts of the control-plane Machines.
                properties:
                  availableReplicas:
                    description: How many Machines have been ready for their `minReadySeconds`.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  desiredReplicas:
                    description: How many Machines are wanted.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  readyReplicas:
                    description: How many Machines are ready.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  replicas:
                    description: How many Machines exist.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  upToDateReplicas:
                    description: How many Machines match their owner's current template.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  upgradePlan:
                    description: The versions that the upgrade of a topology has yet to reach, in order.
                    items:
                      description: One step of an upgrade.
                      properties:
                        version:
                          description: The version to reach.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - version
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  versions:
                    description: The Kubernetes versions that the Machines run, oldest first.
                    items:
                      description: How many Machines run one Kubernetes version.
                      properties:
                        replicas:
                          description: The number of Machines that run it.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 1.0
                          type: integer
                        version:
                          description: The version.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - version
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                type: object
              failureDomains:
                description: The failure domains that the infrastructure offers.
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
                description: The completed steps of the initial provisioning. They never revert.
                properties:
                  controlPlaneInitialized:
                    description: The API server has answered, so other Machines can join.
                    type: boolean
                  infrastructureProvisioned:
                    description: The infrastructure is ready for Machines.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              phase:
                description: "`Provisioned` means that the infrastructure is there and the endpoint is known. It says nothing about health."
                enum:
                - Pending
                - Provisioning
                - Provisioned
                - Deleting
                - Failed
                - Unknown
                type: string
              topology:
                description: Where the Cluster stands with its ClusterClass.
                properties:
                  classRevision:
                    description: Stands for the class and its templates, as the controller last saw them.
                    type: string
                  message:
                    description: Why it is not `Ready`, or what was wrong with it before its turn.
                    type: string
                  revision:
                    description: "If the class has `rollout`: stands for what the class and the topology ask of this cluster."
                    type: string
                  since:
                    description: Since when it has had this state and revision.
                    format: date-time
                    type: string
                  state:
                    description: "`Waiting` for its turn, `Progressing`, `Ready` or `Failed`. A cluster that is `Creating` is in no wave."
                    enum:
                    - Creating
                    - Waiting
                    - Progressing
                    - Ready
                    - Failed
                    type: string
                type: object
              workers:
                description: Counts of the worker Machines.
                properties:
                  availableReplicas:
                    description: How many Machines have been ready for their `minReadySeconds`.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  desiredReplicas:
                    description: How many Machines are wanted.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  readyReplicas:
                    description: How many Machines are ready.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  replicas:
                    description: How many Machines exist.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  upToDateReplicas:
                    description: How many Machines match their owner's current template.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                  upgradePlan:
                    description: The versions that the upgrade of a topology has yet to reach, in order.
                    items:
                      description: One step of an upgrade.
                      properties:
                        version:
                          description: The version to reach.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - version
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  versions:
                    description: The Kubernetes versions that the Machines run, oldest first.
                    items:
                      description: How many Machines run one Kubernetes version.
                      properties:
                        replicas:
                          description: The number of Machines that run it.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 1.0
                          type: integer
                        version:
                          description: The version.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - version
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                type: object
            type: object
        required:
        - spec
        title: Cluster
        type: object
        x-kubernetes-validations:
        - message: metadata.name becomes a label value, so shorten it to 63 characters
          rule: size(self.metadata.name) <= 63
        - fieldPath: .spec.topology
          message: topology cannot be removed once the Cluster is under its class
          rule: has(self.spec.topology) || !has(oldSelf.status) || !has(oldSelf.status.topology)
    served: true
    storage: true
    subresources:
      status: {}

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
  name: machinehealthchecks.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineHealthCheck
    plural: machinehealthchecks
    shortNames:
    - mhc
    - mhcs
    singular: machinehealthcheck
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.expectedMachines
      name: Replicas
      type: integer
    - jsonPath: .status.currentHealthy
      name: Healthy
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          Says when a Machine is unhealthy. The Machine's owner then replaces it, or an
          external remediator is asked.
        properties:
          spec:
            description: What counts as unhealthy, and what to do about it.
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
                    x-kubernetes-validations:
                    - message: give at least 30 seconds, or 0 for no limit
                      rule: self == 0 || self >= 30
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
                          x-kubernetes-validations:
                          - message: >-
                              this condition follows from the health check itself; name another, such as
                              NodeReady
                            rule: "!(self in ['Ready', 'Available', 'HealthCheckSucceeded', 'OwnerRemediated', 'ExternallyRemediated'])"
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
                          x-kubernetes-validations:
                          - message: a condition's status is "True", "False" or Unknown, with a capital
                            rule: self in ['True', 'False', 'Unknown']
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
              clusterName:
                description: The Cluster whose Machines are checked. It cannot change.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: clusterName cannot change; create a new object for the other cluster
                  rule: self == oldSelf
              remediation:
                description: When and how unhealthy Machines are remediated.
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
                        x-kubernetes-validations:
                        - message: give the lower number first, and at most nine digits for each
                          rule: "!self.matches('^.[0-9]+-[0-9]+.$') || self.matches('^.[0-9]{1,9}-[0-9]{1,9}.$') && int(self.substring(1, self.indexOf('-'))) <= int(self.substring(self.indexOf('-') + 1, size(self) - 1))"
                      unhealthyLessThanOrEqualTo:
                        description: "At most this many: a number, or a percentage that is rounded down. Machines that are starting, being deleted or within a timeout count too. The default is 100%."
                        maxLength: 16
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: give a number that is not negative, or a percentage such as 25%
                          rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^[0-9]{1,6}%$')"
                    type: object
                type: object
              selector:
                description: Which of that cluster's Machines are checked. It must not be empty.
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
                x-kubernetes-validations:
                - message: >-
                    name at least one label; to check every Machine, select
                    cluster.x-k8s.io/cluster-name
                  rule: >-
                    has(self.matchLabels) && size(self.matchLabels) > 0 ||
                    has(self.matchExpressions) && size(self.matchExpressions) > 0
            required:
            - clusterName
            - selector
            type: object
            x-kubernetes-validations:
            - fieldPath: .selector
              message: the selector names another cluster than clusterName; remove that label from it
              rule: "!has(self.selector.matchLabels) || !('cluster.x-k8s.io/cluster-name' in self.selector.matchLabels) || self.selector.matchLabels['cluster.x-k8s.io/cluster-name'] == self.clusterName"
          status:
            description: What the controller last observed.
            properties:
              conditions:
                description: "`RemediationAllowed` is False while too many Machines are unhealthy; `Waiting` names a Machine within a timeout."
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
              currentHealthy:
                description: How many of the checked Machines are healthy.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              expectedMachines:
                description: How many Machines are checked.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              observedGeneration:
                description: The generation of the spec that this status reflects.
                format: int64
                minimum: 1.0
                type: integer
              remediationsAllowed:
                description: How many more may turn unhealthy before remediation stops.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              targets:
                description: The names of the checked Machines.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 10000
                type: array
            type: object
        required:
        - spec
        title: MachineHealthCheck
        type: object
    served: true
    storage: true
    subresources:
      status: {}

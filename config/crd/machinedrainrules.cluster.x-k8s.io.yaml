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
    clusterctl.cluster.x-k8s.io/move: ""
    rudderpost.cluster.x-k8s.io/owner: rudderpost
  name: machinedrainrules.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: MachineDrainRule
    plural: machinedrainrules
    singular: machinedrainrule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.drain.behavior
      name: Behavior
      type: string
    - jsonPath: .spec.drain.order
      name: Order
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          Says how a drain treats some Pods, on the Machines of its own namespace. Of
          several rules that match a Pod, the first by name counts.
        properties:
          spec:
            description: Which Pods on which Machines, and what a drain does with them.
            properties:
              drain:
                description: What to do with the Pods.
                properties:
                  behavior:
                    description: "`Drain` evicts the Pod, `Skip` leaves it running, and `WaitCompleted` waits at order 0 for it to finish."
                    enum:
                    - Drain
                    - Skip
                    - WaitCompleted
                    type: string
                  order:
                    description: >-
                      Pods are evicted only once all of a lower order are gone. The default is 0,
                      which is also the order of Pods that no rule matches.
                    format: int32
                    maximum: 2147483647.0
                    minimum: -2147483648.0
                    type: integer
                required:
                - behavior
                type: object
                x-kubernetes-validations:
                - message: remove order, or set behavior to Drain
                  rule: "!has(self.order) || self.behavior == 'Drain'"
              machines:
                description: The Machines that the rule is for; any one entry is enough. If unset, all.
                items:
                  description: Chooses Machines. Both selectors must match; one that is unset always does.
                  properties:
                    clusterSelector:
                      description: Selects by the labels of the Machine's Cluster.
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
                    selector:
                      description: Selects by the Machine's labels.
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
                  type: object
                maxItems: 32
                minItems: 1
                type: array
              pods:
                description: The Pods that the rule is for; any one entry is enough. If unset, all.
                items:
                  description: Chooses Pods. Both selectors must match; one that is unset always does.
                  properties:
                    namespaceSelector:
                      description: Selects by the labels of the Pod's Namespace.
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
                    selector:
                      description: Selects by the Pod's labels.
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
                  type: object
                maxItems: 32
                minItems: 1
                type: array
            required:
            - drain
            type: object
        required:
        - spec
        title: MachineDrainRule
        type: object
    served: true
    storage: true

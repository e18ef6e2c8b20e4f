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

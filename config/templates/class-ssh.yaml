---
# Shared by all clusters of this namespace. Keep it in a file of its own, and make further clusters with the flavors
# topology,no-class.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: ssh
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SSHClusterTemplate, name: ssh}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: ssh}
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SSHMachineTemplate, name: ssh-control-plane}
    healthCheck:
      checks:
        # A bare host is sent its programs and images within this time.
        nodeStartupTimeoutSeconds: 1800
        unhealthyNodeConditions:
          - {type: Ready, status: "False", timeoutSeconds: 600}
          - {type: Ready, status: Unknown, timeoutSeconds: 600}
      remediation:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SSHRemediationTemplate, name: ssh}
  workers:
    machineDeployments:
      - class: worker
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: ssh-worker}
        infrastructure:
          templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SSHMachineTemplate, name: ssh-worker}
        healthCheck:
          checks:
            nodeStartupTimeoutSeconds: 1800
            unhealthyNodeConditions:
              - {type: Ready, status: "False", timeoutSeconds: 600}
              - {type: Ready, status: Unknown, timeoutSeconds: 600}
          remediation:
            templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SSHRemediationTemplate, name: ssh}
            # More failures at once point to a switch or a power feed.
            triggerIf: {unhealthyLessThanOrEqualTo: 2}
  variables:
    - name: endpoint
      required: true
      schema:
        openAPIV3Schema: {type: string, minLength: 1, description: The address or name at which the API server is reached.}
    - name: port
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 1, maximum: 65535, default: 6443, description: The endpoint's port.}
    - name: bindPort
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 1, maximum: 65535, default: 6443, description: The API server's own port.}
    - name: virtualIP
      required: false
      schema:
        openAPIV3Schema: {type: boolean, default: false, description: Whether keepalived holds the endpoint.}
    - name: podNetwork
      required: false
      schema:
        openAPIV3Schema: {type: string, enum: [Flannel, Calico, Cilium], description: The CNI whose ports hosts open.}
    - name: ipFamily
      required: false
      schema:
        openAPIV3Schema: {type: string, enum: [ipv4, ipv6, dual-stack], default: ipv4, description: Of the Nodes.}
    - name: kubeProxy
      required: false
      schema:
        openAPIV3Schema: {type: boolean, default: true, description: Whether kube-proxy is installed.}
    - name: hostLabels
      required: false
      schema:
        openAPIV3Schema:
          type: object
          additionalProperties: {type: string}
          description: Labels that SSHHosts must have, besides their role.
    - name: apiServerArgs
      required: false
      schema:
        openAPIV3Schema:
          type: array
          description: Further flags for the API server.
          items: {type: object, required: [name, value], properties: {name: {type: string}, value: {type: string}}}
    - name: kubeletArgs
      required: false
      schema:
        openAPIV3Schema:
          type: array
          description: Further flags for the kubelet.
          items: {type: object, required: [name, value], properties: {name: {type: string}, value: {type: string}}}
    - name: files
      required: false
      schema:
        openAPIV3Schema:
          type: array
          description: Files to write on the hosts, as in a KubeadmConfig.
          items: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: sshCluster
      required: false
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          description: Further fields of the SSHCluster, such as proxy or registryMirrors.
    - name: sshMachine
      required: false
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          description: The whole spec of the SSHMachines, in place of what hostLabels gives.
    - name: kubeadmConfig
      required: false
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          description: The whole KubeadmConfig of a group, in place of what the other variables give.
  patches:
    - name: cluster
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: SSHClusterTemplate
            matchResources: {infrastructureCluster: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec
              valueFrom:
                template: |
                  controlPlaneEndpoint: {host: {{ toJson .endpoint }}, port: {{ toJson .port }}}
                  {{- if .virtualIP }}
                  virtualIP: {provider: Keepalived}
                  {{- end }}
                  {{- with .podNetwork }}
                  podNetwork: {{ . }}
                  {{- end }}
                  {{- range $name, $value := .sshCluster }}
                  {{ toJson $name }}: {{ toJson $value }}
                  {{- end }}
    - name: hosts
      enabledIf: "{{ if or .hostLabels .sshMachine }}true{{ end }}"
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: SSHMachineTemplate
            matchResources: {controlPlane: true, machineDeploymentClass: {names: ["*"]}}
          jsonPatches:
            - op: add
              path: /spec/template/spec
              valueFrom:
                template: |
                  {{- if .sshMachine }}{{ toJson .sshMachine }}{{ else }}
                  {{- $role := "worker" }}{{ if .builtin.controlPlane }}{{ $role = "control-plane" }}{{ end }}
                  hostSelector:
                    matchLabels: {{ merge (dict) .hostLabels (dict "role" $role) | toJson }}
                  {{- end }}
    - name: controlPlane
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/metadata
              valueFrom:
                template: "{{ if not .kubeProxy }}annotations: {controlplane.cluster.x-k8s.io/skip-kube-proxy: ''}{{ end }}"
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec
              valueFrom:
                template: |
                  {{- if .kubeadmConfig }}{{ toJson .kubeadmConfig }}{{ else }}
                  {{- $own := get (dict "ipv4" "address" "ipv6" "ipv6" "dual-stack" "ipv4") .ipFamily | printf "{{ ds.meta_data.node_%s }}" }}
                  {{- $all := $own }}{{ if eq .ipFamily "dual-stack" }}{{ $all = print $own ",{{ ds.meta_data.node_ipv6 }}" }}{{ end }}
                  {{- $kubelet := concat (list (dict "name" "node-ip" "value" $all)) (.kubeletArgs | default list) }}
                  {{- $endpoint := dict "advertiseAddress" $own "bindPort" .bindPort }}
                  files: {{ toJson .files }}
                  {{- with .apiServerArgs }}
                  clusterConfiguration:
                    apiServer: {extraArgs: {{ toJson . }}}
                  {{- end }}
                  initConfiguration:
                    {{- if not .kubeProxy }}
                    skipPhases: [addon/kube-proxy]
                    {{- end }}
                    localAPIEndpoint: {{ toJson $endpoint }}
                    nodeRegistration: {kubeletExtraArgs: {{ toJson $kubelet }}}
                  joinConfiguration:
                    controlPlane: {localAPIEndpoint: {{ toJson $endpoint }}}
                    nodeRegistration: {kubeletExtraArgs: {{ toJson $kubelet }}}
                  {{- end }}
    - name: workers
      definitions:
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources: {machineDeploymentClass: {names: ["*"]}}
          jsonPatches:
            - op: add
              path: /spec/template/spec
              valueFrom:
                template: |
                  {{- if .kubeadmConfig }}{{ toJson .kubeadmConfig }}{{ else }}
                  {{- $own := get (dict "ipv4" "address" "ipv6" "ipv6" "dual-stack" "ipv4") .ipFamily | printf "{{ ds.meta_data.node_%s }}" }}
                  {{- $all := $own }}{{ if eq .ipFamily "dual-stack" }}{{ $all = print $own ",{{ ds.meta_data.node_ipv6 }}" }}{{ end }}
                  {{- $kubelet := concat (list (dict "name" "node-ip" "value" $all)) (.kubeletArgs | default list) }}
                  files: {{ toJson .files }}
                  joinConfiguration:
                    nodeRegistration: {kubeletExtraArgs: {{ toJson $kubelet }}}
                  {{- end }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHClusterTemplate
metadata:
  name: ssh
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: ssh
spec:
  template:
    spec: {}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: ssh-worker
spec:
  template:
    spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHMachineTemplate
metadata:
  name: ssh-control-plane
spec:
  updatePolicy: {inPlace: true, replacement: AfterApproval}
  template:
    spec:
      hostSelector:
        matchLabels: {role: control-plane}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHMachineTemplate
metadata:
  name: ssh-worker
spec:
  updatePolicy: {inPlace: true, replacement: AfterApproval}
  template:
    spec:
      hostSelector:
        matchLabels: {role: worker}
---
# An unhealthy host gets a restart of its kubelet, a reboot and a power cycle. If none helps, its Machine waits for
# the host to come back, or for your approval to replace it.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SSHRemediationTemplate
metadata:
  name: ssh
spec:
  template:
    spec:
      whenExhausted: Replace

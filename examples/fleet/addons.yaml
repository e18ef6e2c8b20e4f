apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: Addon
metadata:
  name: platform
spec:
  clusterSelector: {}
  source:
    git:
      url: https://git.example.com/fleet.git
      ref: main
      path: "clusters/{{ cluster.name }}/platform"
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: AddonSourceGrant
metadata:
  name: team-a
spec:
  accounts: ["team-a:deployer"]
  urls: ["https://git.example.com/fleet.git"]
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: Addon
metadata:
  name: team-a
spec:
  clusterSelector:
    matchLabels:
      tenant/team-a: "true"
  source:
    git:
      url: https://git.example.com/fleet.git
      ref: main
      path: "clusters/{{ cluster.name }}/team-a"
  namespace: team-a
  serviceAccount: deployer
  dependsOn: [platform]

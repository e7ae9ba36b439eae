apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: c
  annotations: {topology.cluster.x-k8s.io/upgrade-concurrency: "2"}
spec:
  topology:
    classRef: {name: k}
    version: v1.33.0
    controlPlane: {replicas: 1}
    workers:
      machineDeployments:
      - {name: a, class: w, replicas: 2}
      - name: b
        class: w
        metadata: {annotations: {topology.cluster.x-k8s.io/defer-upgrade: ""}}

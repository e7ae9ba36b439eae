apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: masters}
spec:
  replicas: 3
  version: v1.33.0
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0}}}

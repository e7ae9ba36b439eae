apiVersion: apps/v1
kind: StatefulSet
metadata: {name: journal}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  updateStrategy: {rollingUpdate: {partition: 1, maxUnavailable: 50%}}
  selector: {matchLabels: {app: journal}}
  template: {metadata: {labels: {app: journal}}, spec: {containers: [{name: main}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: meter}
spec:
  updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: meter}}
  template: {metadata: {labels: {app: meter}}, spec: {containers: [{name: main, ports: [{hostPort: 80}]}]}}

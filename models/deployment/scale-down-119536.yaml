# v3 is replacing a healthy v1 and a broken v2 when replicas changes from 5 to 4. Scaling is proportional
# to size, so a ready pod is deleted while v2 keeps its broken pod.
# https://github.com/kubernetes/kubernetes/issues/119536
system: deployment
replicas: 4
to: {maxSurge: 0, maxUnavailable: 1}
start:
  sets:
    - {spec: 3, sizedFor: {desired: 5, max: 5}}
    - {spec: 1, sizedFor: {desired: 5, max: 5}, neverReady: true}
    - {spec: 1, sizedFor: {desired: 5, max: 5}}
  nodes:
    - pods: [{set: 0, phase: ready}, {set: 0, phase: ready}, {set: 0, phase: ready}]
    - pods: [{set: 1, phase: starting}, {set: 2, phase: ready}]
promises: {broken-go-first: true}
expect:
  broken-go-first: violated

# Recreate waits for terminating pods, but causes downtime.
# https://github.com/kubernetes/kubernetes/issues/107920
system: deployment
replicas: 1..3
to: {strategy: recreate}
promises: {terminating-within-surge: true}

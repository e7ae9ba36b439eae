# https://github.com/openshift/cluster-version-operator/pull/255
# A sync that does not visit every task node fails, and the next sync keeps the order.
system: run-levels
manifests: [0000_20_kube-apiserver_00_operator.yaml, 0000_70_network_00_operator.yaml]
order: [{first: kube-apiserver, then: network}]
environment: {deadlines: 1}

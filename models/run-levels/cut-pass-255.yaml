# https://github.com/openshift/cluster-version-operator/pull/255
# A sync that timed out between two task nodes returned no error, so it completed the update. The
# remaining manifests were then applied in reconcile mode, which ignores run levels.
system: run-levels
failUnvisited: false
manifests: [0000_20_kube-apiserver_00_operator.yaml, 0000_70_network_00_operator.yaml]
order: [{first: kube-apiserver, then: network}]
environment: {deadlines: 1}
expect:
  complete-means-applied: violated
  order-kept: violated

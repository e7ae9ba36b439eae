# Replacing an unready pod did not count against maxUnavailable, so each broken template made one more node unavailable.
# https://github.com/kubernetes/kubernetes/issues/123232
system: daemon-set
planner: k8s-daemon-set@before-123232
environment: {brokenTemplate: true, edits: 2}
expect:
  availability-floor: violated

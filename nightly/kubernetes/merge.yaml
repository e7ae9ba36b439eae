# Merges the shard reports that shards.yaml wrote to the volume. Succeeds only if the merged run
# passes.
apiVersion: batch/v1
kind: Job
metadata:
  name: rollcheck-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: merge
          image: localhost/rollcheck:nightly
          # The tag is mutable, so a node's cached image may be stale.
          imagePullPolicy: Always
          args: [merge, /results/shards, --out, /results/report]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: rollcheck-results}

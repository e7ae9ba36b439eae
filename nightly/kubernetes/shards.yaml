# The nightly sweeps as an Indexed Job. Each pod writes a JSON report to the volume for merge.yaml.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rollcheck-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 2Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rollcheck-shards
spec:
  completionMode: Indexed
  # The shard count. Must equal SHARDS below.
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 2
  activeDeadlineSeconds: 7200
  podFailurePolicy:
    rules:
      # Exit code 2 is invalid input, which fails on every retry and in every shard.
      - action: FailJob
        onExitCodes: {containerName: check, operator: In, values: [2]}
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: check
          image: localhost/rollcheck:nightly
          # The tag is mutable, so a node's cached image may be stale.
          imagePullPolicy: Always
          env:
            - {name: SHARDS, value: "4"}
          command: [sh, -c]
          args:
            - |
              mkdir -p /results/shards
              report=/results/shards/$JOB_COMPLETION_INDEX.json
              rollcheck check /models --engine both --threads 2 \
                --shard "$JOB_COMPLETION_INDEX/$SHARDS" --format json > "$report.part"
              status=$?
              # A violation (1) or an incomplete search (3) is a result for the merge Job to
              # evaluate.
              case $status in 0 | 1 | 3) mv "$report.part" "$report" ;; *) exit "$status" ;; esac
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: rollcheck-results}

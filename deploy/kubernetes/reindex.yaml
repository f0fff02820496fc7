apiVersion: batch/v1
kind: CronJob
metadata:
  name: lookalike-reindex
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: {app.kubernetes.io/name: lookalike-reindex}
        spec:
          restartPolicy: Never
          containers:
            - name: reindex
              image: lookalike:0.1.0
              args: [lookalike, reindex, --add=/images, "--scheduler=tcp://lookalike-scheduler:8786"]
              envFrom:
                - secretRef: {name: lookalike}
              resources:
                requests: {cpu: 500m, memory: 1Gi}
              volumeMounts:
                - {name: images, mountPath: /images, readOnly: true}
          volumes:
            - name: images
              persistentVolumeClaim: {claimName: lookalike-images, readOnly: true}

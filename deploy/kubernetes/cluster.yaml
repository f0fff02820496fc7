# Needs the Dask operator. The secret "lookalike" holds LOOKALIKE_STORE, QDRANT_API_KEY and
# LOOKALIKE_TOKEN; the claim "lookalike-images" holds the images. See docs/cluster.md.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: lookalike
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: lookalike:0.1.0
          args: [dask, scheduler, --port, "8786"]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {path: /health, port: http-dashboard}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: lookalike
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 4
    spec:
      containers:
        - name: worker
          image: lookalike:0.1.0
          # By default Dask would take the container's memory and divide it by the node's cores.
          # 0.9 is a fraction of the container's limit. The rest is for the nanny, which can then
          # restart a worker, and say why, before the kernel kills the container.
          args:
            - dask
            - worker
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=1
            - --memory-limit=0.9
            - --no-dashboard
          env:
            # A worker holds no results that it could spill, so one that paused would never resume.
            - {name: DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE, value: "False"}
            - {name: DASK_DISTRIBUTED__WORKER__MEMORY__SPILL, value: "False"}
            - name: QDRANT_API_KEY
              valueFrom:
                secretKeyRef: {name: lookalike, key: QDRANT_API_KEY}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: images, mountPath: /images, readOnly: true}
      volumes:
        - name: images
          persistentVolumeClaim: {claimName: lookalike-images, readOnly: true}
---
# Whoever can reach a scheduler can run code on its workers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lookalike-dask
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: lookalike}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: lookalike}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: lookalike-reindex}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}

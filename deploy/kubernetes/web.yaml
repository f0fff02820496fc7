apiVersion: apps/v1
kind: Deployment
metadata:
  name: lookalike-web
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: lookalike-web}
  template:
    metadata:
      labels: {app.kubernetes.io/name: lookalike-web}
    spec:
      containers:
        - name: web
          image: lookalike:0.1.0
          args: [lookalike, serve, --host, 0.0.0.0, --port, "8000"]
          envFrom:
            - secretRef: {name: lookalike}
          ports:
            - {name: http, containerPort: 8000}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts:
            - {name: images, mountPath: /images, readOnly: true}
      volumes:
        - name: images
          persistentVolumeClaim: {claimName: lookalike-images, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: lookalike-web
spec:
  selector: {app.kubernetes.io/name: lookalike-web}
  ports:
    - {name: http, port: 8000, targetPort: http}

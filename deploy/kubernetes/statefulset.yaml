# Seawall beside an application. Replace both images. docs/deploying.md explains each choice.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shop}
spec:
  serviceName: shop
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      # The application's time to stop, and then Seawall's drain.
      terminationGracePeriodSeconds: 50
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      initContainers:
        - name: seawall
          image: registry.example/seawall:0.2.0
          restartPolicy: Always
          args: [run, --watch, /etc/seawall/policy.yaml]
          env:
            - name: SEAWALL_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: seawall, key: admin-token}
          ports:
            - {name: admin, containerPort: 9901}
          startupProbe:
            httpGet: {path: /readyz, port: 9901}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: 9901}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 9901}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/seawall, readOnly: true}
            - {name: queues, mountPath: /var/lib/seawall}
      containers:
        - name: shop
          image: registry.example/shop:1.0
      volumes:
        - name: policy
          configMap: {name: seawall}
  volumeClaimTemplates:
    - metadata: {name: queues}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}

# Three nodes that found a cluster together. Set the image, and make the token first:
#
#   gale token --new | tr -d '\n' | kubectl create secret generic gale --from-file=token=/dev/stdin
#   kubectl apply -f kubernetes.yaml
#
# Further replicas join the first three.
apiVersion: v1
kind: Service
metadata:
  name: gale
spec:
  clusterIP: None
  publishNotReadyAddresses: true # nodes must find each other before any is ready
  selector: {app: gale}
  ports:
    - {name: http, port: 7700, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gale
spec:
  maxUnavailable: 1 # state is on two nodes
  selector:
    matchLabels: {app: gale}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gale
spec:
  serviceName: gale
  replicas: 3
  podManagementPolicy: Parallel # founding waits for all three
  minReadySeconds: 30
  selector:
    matchLabels: {app: gale}
  template:
    metadata:
      labels: {app: gale}
    spec:
      enableServiceLinks: false # they would be GALE_… variables
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext: {runAsNonRoot: true, fsGroup: 7700, fsGroupChangePolicy: OnRootMismatch}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: gale}
      containers:
        - name: gale
          image: gale
          imagePullPolicy: IfNotPresent
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: GALE_TOKEN
              valueFrom: {secretKeyRef: {name: gale, key: token}}
            - {name: GALE_ADVERTISE, value: "$(POD).gale:7700"}
            - {name: GALE_JOIN, value: "gale-0.gale:7700,gale-1.gale:7700,gale-2.gale:7700"}
          ports:
            - {name: http, containerPort: 7700, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTPS}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/gale}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}

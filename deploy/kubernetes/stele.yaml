# Two Stele nodes on the Vitess cluster of cluster.yaml, from the image that the Dockerfile makes.
# NOT RUN: this has never been applied to a cluster.
#
# Push the image where the cluster can pull it, and name it in both places below. Then make a secret with the store's
# URL, the authority that signed vtgate's certificate, and the password of the first user, admin:
#
#   kubectl create secret generic stele-nodes --from-file=ca.crt --from-literal=password=PASSWORD \
#     --from-literal=store='vitess://stele:PASSWORD@SERVICE:3306/stele?ca=/etc/stele/ca.crt'
#
# The nodes fail and restart until the job has made that user. Their own ports have no TLS until you add
# STELE_TLS_CERT and STELE_TLS_KEY, and `scheme: HTTPS` to the probe.
apiVersion: batch/v1
kind: Job
metadata:
  name: stele-first-user
spec:
  template:
    spec:
      restartPolicy: OnFailure
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: stele
          image: stele:latest
          args: [user, add, admin, --admin]
          env:
            - {name: STELE_DATA, value: ""}
            - {name: STELE_STORE, valueFrom: {secretKeyRef: {name: stele-nodes, key: store}}}
            - {name: STELE_NEW_PASSWORD, valueFrom: {secretKeyRef: {name: stele-nodes, key: password}}}
          volumeMounts:
            - {name: authority, mountPath: /etc/stele, readOnly: true}
      volumes:
        - {name: authority, secret: {secretName: stele-nodes, items: [{key: ca.crt, path: ca.crt}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stele-nodes
spec:
  replicas: 2
  selector:
    matchLabels: {app: stele-nodes}
  template:
    metadata:
      labels: {app: stele-nodes}
    spec:
      # Otherwise a service named stele would set STELE_PORT, which is the flag --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: stele
          image: stele:latest
          env:
            - {name: STELE_DATA, value: ""}
            - {name: STELE_STORE, valueFrom: {secretKeyRef: {name: stele-nodes, key: store}}}
            - {name: STELE_ADVERTISE, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          readinessProbe:
            httpGet: {path: /healthz, port: 7070}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: authority, mountPath: /etc/stele, readOnly: true}
            - {name: spill, mountPath: /tmp}
      volumes:
        - {name: authority, secret: {secretName: stele-nodes, items: [{key: ca.crt, path: ca.crt}]}}
        - {name: spill, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: stele-nodes
spec:
  selector: {app: stele-nodes}
  # Cursors, scanners and open transactions belong to one node.
  sessionAffinity: ClientIP
  ports:
    - {name: mongo, port: 27017}
    - {name: cql, port: 9042}
    - {name: redis, port: 6379}
    - {name: memcached, port: 11211}
    - {name: hbase, port: 9090}
    - {name: hbase-rest, port: 8080}
    - {name: riak, port: 8098}
    - {name: riak-pb, port: 8087}
    - {name: sql, port: 3306}
    - {name: http, port: 7070}

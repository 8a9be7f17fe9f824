# A Vitess cluster for Stele, for version 2.17 of Vitess's Kubernetes operator.
# NOT RUN: this has been checked against the operator's schema, but never applied to a cluster.
#
# It needs a volume claim named stele-backups that every tablet can mount, and a secret:
#
#   kubectl create secret generic stele-vitess --from-file=users.json --from-file=init_db.sql \
#     --from-file=tls.crt --from-file=tls.key
#
# users.json is {"stele": [{"Password": "…", "UserData": "stele"}]}, init_db.sql is the one in the
# operator's examples, and the certificate names vtgate's service, which this finds:
#
#   kubectl get service --selector planetscale.com/component=vtgate,!planetscale.com/cell
#
# Then: stele serve --store 'vitess://stele:PASSWORD@SERVICE:3306/stele?ca=ca.crt'
# Or run the nodes in the cluster, with stele.yaml.
apiVersion: planetscale.com/v2
kind: VitessCluster
metadata:
  name: stele
spec:
  images:
    vtctld: &image vitess/lite:v24.0.0-mysql80
    vtgate: *image
    vttablet: *image
    vtorc: *image
    vtbackup: *image
    mysqld:
      mysql80Compatible: *image
  backup:
    engine: xtrabackup
    locations:
      - volume:
          persistentVolumeClaim:
            claimName: stele-backups
  vitessDashboard:
    cells: [z1]
    replicas: 1
  cells:
    - name: z1
      gateway:
        replicas: 2
        authentication:
          static:
            secret: {name: stele-vitess, key: users.json}
        secureTransport:
          required: true
          tls:
            certSecret: {name: stele-vitess, key: tls.crt}
            keySecret: {name: stele-vitess, key: tls.key}
        extraFlags:
          transaction-mode: TWOPC
          vschema-ddl-authorized-users: stele
        resources:
          requests: {cpu: "2", memory: 2Gi}
  keyspaces:
    - name: stele
      # No commit is acknowledged before a replica has it. Commits across shards need this too.
      durabilityPolicy: semi_sync
      vitessOrchestrator:
        extraFlags:
          instance-poll-time: 1s
      partitionings:
        - equal:
            parts: 2
            shardTemplate:
              databaseInitScriptSecret: {name: stele-vitess, key: init_db.sql}
              tabletPools:
                - cell: z1
                  type: replica
                  # The primary and two replicas: after a failover there is still one to acknowledge.
                  replicas: 3
                  vttablet:
                    extraFlags:
                      enable-consolidator: "false"
                      twopc-abandon-age: 30s
                      # The operator's own is 900 s. Stele relies on a commit's ending within 30.
                      queryserver-config-query-timeout: 30s
                      queryserver-config-transaction-timeout: 30s
                    resources:
                      requests: {cpu: "2", memory: 2Gi}
                  mysqld:
                    configOverrides: innodb_buffer_pool_size = 12G
                    resources:
                      requests: {cpu: "4", memory: 16Gi}
                  dataVolumeClaimTemplate:
                    accessModes: [ReadWriteOnce]
                    resources:
                      requests: {storage: 500Gi}

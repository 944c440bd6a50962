# docs/kubernetes.md has examples.

# `single` is one node with its data on a volume. `cluster` is several nodes on your NATS and database.
# A release cannot change its mode.
mode: single

# No image is published. Build deploy/Dockerfile, and push it to your registry.
image:
  repository: ""
  tag: ""
  # sha256:…, which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The server's settings file. `tidings serve --help` lists the settings; write each with `_` for `-`.
settings:
  log_format: json

# Settings that come from Secrets which you have made, such as
#   api_key: {name: tidings-keys, key: api-key}
# For a setting that names a file, such as tls_cert or postgres_ca, the Secret holds the file's content.
secrets: {}

# More files from Secrets, in the same form. Each appears as /run/secrets/tidings/NAME, for settings
# that name several files, such as apns_apps.
secretFiles: {}

single:
  # The data volume. It is kept when the release is uninstalled.
  volume:
    # Keep as much free as the data takes. It can grow, if the storage class allows that.
    size: 20Gi
    # Empty means the default class. Use block storage, not NFS.
    storageClass: ""
    # ReadWriteOncePod is stricter, but needs a CSI driver.
    accessMode: ReadWriteOnce
    # A claim of your own, in place of the chart's.
    existingClaim: ""
    annotations: {}

cluster:
  replicas: 3
  # A cluster needs settings.s3_url for attachments. Set this to run without them.
  withoutFiles: false
  # Each node's share of the search index. It is deleted with its node, since it holds messages' words.
  searchVolume:
    # With false it is an emptyDir, and is built again whenever a pod is replaced.
    persistent: true
    size: 10Gi
    storageClass: ""
  drain:
    # How long a stopping node serves on, until Services and ingresses have stopped choosing it.
    delaySeconds: 5
    # The time over which its connections are then closed.
    seconds: 30

# The Job that runs before each install and upgrade. It checks the settings and the Secrets, and in a
# cluster it then runs `tidings migrate`.
hook:
  enabled: true
  # Give Helm a --timeout that is as long as the migration.
  deadlineSeconds: 3600
  podAnnotations: {}

# How long a node may take to start. A single node migrates its data in this time.
startupSeconds: 3600

# Replaces every server with an idle container that has its settings and volume, for `tidings restore`
# and the other commands that need stopped nodes.
maintenance: false

# Listens on IPv6 as well as IPv4.
ipv6: false

# The public Service. It has only the client listener.
service:
  type: ClusterIP
  port: 7400
  # Local keeps the clients' addresses. It applies to a LoadBalancer or a NodePort.
  externalTrafficPolicy: Local
  loadBalancerClass: ""
  loadBalancerSourceRanges: []
  annotations: {}

# The private Service, for the backend API and the admin API. It is always a ClusterIP.
backendService:
  port: 7401
  # Serves it over TLS, with secrets.tls_cert.
  tls: false
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tls: true
  # The default is NAME-tls.
  tlsSecret: ""
  # Other controllers ignore these, and need their own equivalents.
  annotations:
    # Tidings has its own limit. With buffering, a cut upload could not resume.
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    # A picture may wait for its turn to be decoded.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
    # The URLs of files are credentials.
    nginx.ingress.kubernetes.io/enable-access-log: "false"

# A route of the Gateway API, in place of an Ingress.
httpRoute:
  enabled: false
  parentRefs: []
  hostnames: []
  annotations: {}

# Each list holds NetworkPolicy peers. Outgoing connections are not restricted.
networkPolicy:
  enabled: true
  # Who may reach the client listener. Empty means everybody.
  clientsFrom: []
  # Who may reach the private Service: by default, the pods of this namespace. Empty means nobody.
  backendFrom:
    - podSelector: {}
  # Who may read /metrics. It is on the admin port, where all else needs the API key.
  monitoringFrom: []

podDisruptionBudget:
  enabled: true
  # With 0, a single node blocks `kubectl drain` until you delete its pod yourself.
  maxUnavailable: 1

monitoring:
  # These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
  podMonitor:
    enabled: false
    interval: 15s
    labels: {}
  alerts:
    enabled: false
    labels: {}
    # Labels for each alert, for routing.
    alertLabels: {}
    # Names of alerts to leave out.
    disabled: []
    # The address of your copy of the repository's files, from which each alert gets a runbook_url.
    repositoryUrl: ""
  # A ConfigMap for Grafana's sidecar. One dashboard shows all releases, so enable it in only one.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}

# docs/performance.md gives the costs of connections and messages.
resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    memory: 2Gi

# Tidings never calls Kubernetes, so no token is mounted. Annotations can give it a role for S3.
serviceAccount:
  create: true
  name: ""
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  # Otherwise each start would visit every attachment, and widen its permissions.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

fullnameOverride: ""
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty means that a cluster's nodes prefer different machines and zones. An entry's labelSelector may be left out.
topologySpreadConstraints: []
# For variables other than the server's settings, such as AWS_….
extraEnv: []
# The hook mounts these too, so they must exist before the install.
extraVolumes: []
extraVolumeMounts: []

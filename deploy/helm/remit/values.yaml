# See docs/deploy.md.

# Built from deploy/Dockerfile, and pushed to a registry of yours.
image: remit:local
imagePullSecrets: []

# The chart makes no secret. It reads <prefix>-<party>, for admin, nats and each
# service, made from the folders of `remit init --deployment`. Empty means the release's name.
secretPrefix: ""

# The config file of docs/configuration.md. For a secret in it, write "${file:/files/SECRET/KEY:-}",
# and list SECRET under `secrets` for the one service that needs it.
config: {}
# With false, a changed config leaves the pods running, and takes effect at `remit reload`.
restartOnConfigChange: true

otlpEndpoint: ""

# What a service gets unless its entry under `services` says otherwise.
defaults:
  replicas: 2
  autoscaling: {enabled: false, maxReplicas: 10, cpuPercent: 70}
  maxUnavailable: 1
  # A stop waits for tool calls, so allow the longest tool timeout and 20 seconds.
  terminationGracePeriodSeconds: 80
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  env: []
  # The Jobs of backups and restores get this too, so it suits the credentials of an archive in S3.
  envFrom: []
  # Names of Secrets. Each is mounted at /files/<name>, and updates in place.
  secrets: []
  # /tmp is in memory, and counts towards a memory limit. It is also the HOME of stdio tool servers.
  tmpSize: 256Mi
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

services:
  authority: {}
  bidding: {}
  execution: {}
  verification: {}
  monitoring: {}
  edge: {}

edge:
  serviceType: ClusterIP
  serviceAnnotations: {}

# Evidence of how long the ledger was, kept outside NATS. Every replica that reads the ledger shares it.
checkpoints:
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteMany
  size: 1Gi

backup:
  # A cron schedule, such as "17 3 * * *". Empty means no backups.
  schedule: ""
  timeZone: Etc/UTC
  # How many to keep. The oldest is removed once a new one is complete, so the volume needs room for one more.
  keep: 7
  # A backup that hangs is ended after this long, so that it does not hold up the next.
  deadlineSeconds: 3600
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteOnce
  size: 20Gi
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# While this is enabled, the services are scaled to zero, and a Job restores from the backups' volume.
restore:
  enabled: false
  # A backup's name. Empty means the newest.
  file: ""
  acceptLoss: false
  # With true, the Job runs `remit prepare-trimming` instead, with the backups' volume for its copy of the ledger.
  prepareTrimming: false

# Pods run as user 65532, and ask for their volumes with fsGroup. Some storage, such as NFS, ignores that. With true, an init
# container gives that user the volumes of checkpoints and backups. It runs as root, so it needs the baseline Pod Security level.
chownVolumes: false

nats:
  # Set this to use servers of your own, which run the configuration from `remit init --deployment`.
  url: ""
  # Nodes, and copies of the ledger: 1, 3 or 5.
  replicas: 3
  image: nats:2.15.3-alpine
  storageClass: ""
  size: 20Gi
  resources:
    requests: {cpu: 250m, memory: 512Mi}

networkPolicy:
  enabled: true
  # Peers, as in a NetworkPolicy's `from`. Who may reach the edge's listeners, and NATS's client port:
  callers: [{ipBlock: {cidr: 0.0.0.0/0}}, {namespaceSelector: {}}]
  # Who may read /metrics:
  scrapers: [{namespaceSelector: {}}]
  # Rules for what lies beyond NATS and DNS, by service. `all` is for every service, such as a collector or the archive.
  egress:
    all: []
    authority: []    # an identity provider
    edge: []         # the same, for the console's sign-in
    execution: [{}]  # tool servers and the model; {} allows everything
    monitoring: []   # the receivers of webhooks
    verification: [] # the model

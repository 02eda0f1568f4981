image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ''
  # The chart's appVersion when empty.
  tag: ''
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# report removes only what an operator approves; enforce removes every confirmed leak.
mode: report

# Nodes that have all these labels enforce, while the others report. For example: {allocgc.dev/enforce: "true"}
enforceOn: {}

# Settings, as in the config file. For example: {grace: 2m, collect: [default, directory]}
settings: {}

nomad:
  # $(HOST_IP) stands for the node's address. When empty, http://127.0.0.1:4646.
  address: ''
  region: ''
  # An existing Secret with a read-only ACL token. It may rotate.
  tokenSecret:
    name: ''
    key: token
  # An existing Secret with certificates, which may rotate. Empty a key's name to do without that file.
  tlsSecret:
    name: ''
    ca: ca.crt
    cert: tls.crt
    key: tls.key
  tlsServerName: ''

swarm:
  # For example: [tcp://10.0.0.1:2376]
  managers: []
  # As for Nomad. All three files are needed.
  tlsSecret:
    name: ''
    ca: ca.crt
    cert: tls.crt
    key: tls.key

# A pod's token dies with its deleted Node. This adds a read-only account whose token lies in a Secret and does not,
# so that the agent can still clean that host. It is used only for verdicts.
verdictAccount:
  enabled: false

agent:
  enabled: true
  # On the node's address for metrics and probes, and on its loopback for /leaks too.
  port: 9753
  # The one hostPath: the ledger and the audit log.
  stateDir: /var/lib/allocgc
  # From docs/performance.md: an agent that reports, with room for passes that remove things.
  resources:
    requests:
      cpu: 10m
      memory: 128Mi
    limits:
      memory: 512Mi
  tolerations:
    - operator: Exists
  nodeSelector:
    kubernetes.io/os: linux
  priorityClassName: system-node-critical
  maxUnavailable: 10%
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

# Removes what the schedulers' servers keep, and marks silent agents.
controller:
  enabled: true
  replicas: 2
  # As the agents' when empty.
  mode: ''
  # On top of the settings above.
  settings: {}
  nomad:
    # As nomad.address when empty.
    address: ''
    # A token of its own, which may write. If only the agents have one, it does not ask Nomad.
    tokenSecret:
      name: ''
      key: token
  # For about 250 nodes that run Nomad. docs/performance.md has more.
  resources:
    requests:
      cpu: 20m
      memory: 256Mi
    limits:
      memory: 1Gi
  tolerations: []
  nodeSelector:
    kubernetes.io/os: linux
  priorityClassName: ''
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

outsideAgents:
  # An existing namespace. Each ServiceAccount in it may report for the host that it is named after.
  namespace: ''

crds:
  # They upgrade with the chart, and stay when it is uninstalled.
  enabled: true

# Keeps agents out of spec.approved, spec.hold and spec.paused, and out of other nodes' objects. Takes Kubernetes 1.30.
admissionPolicy:
  enabled: true

# These two take the Prometheus Operator.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where you publish the docs folder. Each runbook_url begins with it.
  docsUrl: docs

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: '1'

image:
  # Required. Build the image from the Dockerfile, push it, and give its repository here.
  repository: ''
  # Defaults to the chart's appVersion.
  tag: ''
  # Pins the image, and is used instead of the tag. For example: sha256:4f5c…
  digest: ''
  pullPolicy: IfNotPresent
  # The names of image pull Secrets.
  pullSecrets: []

# In report mode, only leaks that you approve are removed. In enforce mode, every confirmed leak is removed.
mode: report

# Nodes with all of these labels run in enforce mode, and the others in report mode.
# For example: {allocgc.dev/enforce: "true"}
enforceOn: {}

# Settings, with the same keys as the config file. For example: {grace: 2m, collect: [default, directory]}
settings: {}

nomad:
  # The address of Nomad's API. $(HOST_IP) is replaced by the node's address. Defaults to http://127.0.0.1:4646.
  address: ''
  region: ''
  # An existing Secret with a read-only ACL token. You can replace the token without a restart.
  tokenSecret:
    name: ''
    key: token
  # An existing Secret with certificates, which you can replace without a restart.
  # Set ca, cert or key to '' if the Secret does not have that file.
  tlsSecret:
    name: ''
    ca: ca.crt
    cert: tls.crt
    key: tls.key
  tlsServerName: ''

swarm:
  # The Swarm managers to try, in order. For example: [tcp://10.0.0.1:2376]
  managers: []
  # An existing Secret with certificates for the managers. All three files are needed.
  tlsSecret:
    name: ''
    ca: ca.crt
    cert: tls.crt
    key: tls.key

# A pod's token stops working when its Node is deleted. This adds a read-only account with a long-lived token in a
# Secret, so that the agent can still clean up that host. The agent uses it only to ask about pods and its Node.
verdictAccount:
  enabled: false

agent:
  enabled: true
  # Metrics and probes are served on this port of the node's address. /leaks is served only on the node's loopback.
  port: 9753
  # The host directory for the ledger (the agent's saved state) and the audit log. It is the only hostPath volume.
  stateDir: /var/lib/allocgc
  # The requests fit an agent in report mode, and the limit leaves room for removals. See docs/performance.md.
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
  # With enforceOn, a node must match both.
  affinity: {}
  priorityClassName: system-node-critical
  maxUnavailable: 10%
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

# The controller cleans up records on the schedulers' servers, and marks agents that have stopped reporting.
controller:
  enabled: true
  replicas: 2
  # Lets a drain evict only one replica at a time.
  podDisruptionBudget:
    enabled: true
  # Lets the controller delete a VolumeAttachment of a deleted node when you approve it. Otherwise it only reports it.
  # Kubernetes cannot limit this right to some VolumeAttachments.
  deleteVolumeAttachments: false
  # The controller's holds and pause are stored under this name. Defaults to the name of its Deployment.
  # Give the old name when you install again under another release name.
  leaseName: ''
  # Defaults to the agents' mode.
  mode: ''
  # These add to the top-level settings, and override them.
  settings: {}
  nomad:
    # Defaults to nomad.address.
    address: ''
    # The controller's own token, with write access. If only the agents have a token, the controller skips Nomad.
    tokenSecret:
      name: ''
      key: token
  # These fit about 1,000 Nomad nodes with 10 allocations each. See docs/performance.md for larger clusters.
  resources:
    requests:
      cpu: 20m
      memory: 256Mi
    limits:
      memory: 1Gi
  tolerations: []
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  priorityClassName: ''
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

outsideAgents:
  # For agents outside the cluster: an existing namespace.
  # Each ServiceAccount in it may report for the host that it is named after.
  namespace: ''

rbac:
  # Adds the viewer role to Kubernetes' own role view, and the approver role to admin.
  # This reaches only users who have those roles in the whole cluster. See docs/helm.md.
  aggregateToView: true
  aggregateToAdmin: true

# GKE allows a system priority class only in a namespace that has a ResourceQuota for it.
# This adds one, which limits nothing, if the agent or the controller has such a class.
priorityQuota:
  enabled: true

# Lets the agent use the SCC privileged, and leaves the controller's user and group to OpenShift.
# With auto, the chart asks the cluster. Set it to true for `helm template`, which cannot ask.
openshift:
  enabled: auto

crds:
  # The CRDs are upgraded with the chart, and are kept when it is uninstalled.
  enabled: true

# Stops agents from setting spec.approved, spec.hold and spec.paused, and from changing other nodes' objects.
# It also limits which Events an agent may create.
# It lets the controller engage the fleet brake, but not release it, pause or resume.
# It needs Kubernetes 1.30 or later.
admissionPolicy:
  enabled: true

# podMonitor and prometheusRule need the Prometheus Operator.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # The URL where you publish the docs folder. Each runbook_url begins with it.
  docsUrl: docs

# Creates a ConfigMap with the dashboard, for Grafana's sidecar to load.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: '1'

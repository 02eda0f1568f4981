{{- $name := include "allocgc.name" . }}
{{- $labels := include "allocgc.labels" . | fromYaml }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (dict) $labels .Values.podMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "allocgc.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval | quote }}
      # The alerts know the agents by this job, and a node by its instance.
      relabelings:
        - { action: replace, targetLabel: job, replacement: allocgc }
        - { action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name] }
        {{- range list "job" "instance" }}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_container_name]
          regex: controller
          targetLabel: {{ . }}
          replacement: allocgc-controller
        {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (dict) $labels .Values.prometheusRule.labels | toJson }}
{{- $rules := .Files.Get "generated/alerts.yaml" | fromYaml }}
{{- range $rules.groups }}{{ range .rules }}
{{- $page := .annotations.runbook_url | splitList "/" | last }}
{{- $_ := set .annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" $.Values.prometheusRule.docsUrl) $page) }}
{{- end }}{{ end }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (dict) $labels .Values.dashboard.labels | toJson }}
data:
  allocgc.json: {{ .Files.Get "generated/dashboard.json" | quote }}
{{- end }}

{{- if and .Values.controller.enabled (.Values.controller.podDisruptionBudget).enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "allocgc.name" . }}-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version }}
  # A controller that cannot reach Nomad is not ready, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "allocgc.selector" . | nindent 6 }}
      app.kubernetes.io/component: controller
{{- end }}

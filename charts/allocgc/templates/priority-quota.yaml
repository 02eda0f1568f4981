{{- $classes := list }}
{{- range list .Values.agent .Values.controller }}
{{- if and .enabled (hasPrefix "system-" (.priorityClassName | default "")) }}{{ $classes = append $classes .priorityClassName }}{{ end }}
{{- end }}
{{- if and $classes (.Values.priorityQuota).enabled }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "allocgc.name" . }}-priority
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
spec:
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: {{ uniq $classes | toJson }} }
{{- end }}

{{- $name := include "allocgc.name" . }}
{{- $reporters := list }}
{{- if .Values.agent.enabled }}
{{- $reporters = append $reporters (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) }}
{{- $asker := ternary (printf "%s-verdicts" $name) $name .Values.verdictAccount.enabled }}
{{- range list $name $asker | uniq }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "allocgc.labels" $ | nindent 4 }}
{{- end }}
{{- if .Values.verdictAccount.enabled }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $asker }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ $asker }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-verdicts
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
rules:
  - { apiGroups: [''], resources: [pods], verbs: [get, list] }
  - { apiGroups: [''], resources: [nodes], verbs: [get] }
  - { apiGroups: [''], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-verdicts
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-verdicts }
subjects:
  - { kind: ServiceAccount, name: {{ $asker }}, namespace: {{ .Release.Namespace | quote }} }
{{- end }}
{{- if .Values.controller.enabled }}
{{- $reporters = append $reporters (dict "kind" "ServiceAccount" "name" (printf "%s-controller" $name) "namespace" .Release.Namespace) }}
{{- end }}
{{- with .Values.outsideAgents.namespace }}
{{- if eq . $.Release.Namespace }}{{ fail "outsideAgents.namespace must be a namespace of its own, not the release's" }}{{ end }}
{{- $reporters = append $reporters (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" (printf "system:serviceaccounts:%s" .)) }}
{{- end }}
{{- if $reporters }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-reporter
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
rules:
  - { apiGroups: [allocgc.dev], resources: [leaks, nodereports], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [allocgc.dev], resources: [leaks/status, nodereports/status], verbs: [update] }
  - { apiGroups: [allocgc.dev], resources: [fleetcontrols], verbs: [get, list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-reporter
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-reporter }
subjects: {{ toJson $reporters }}
---
# Events about cluster-scoped objects live in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-events
  namespace: default
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
rules:
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-events
  namespace: default
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-events }
subjects: {{ toJson $reporters }}
{{- end }}

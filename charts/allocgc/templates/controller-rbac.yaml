{{- if .Values.controller.enabled }}
{{- $name := printf "%s-controller" (include "allocgc.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
---
# It also has the reporter's role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
rules:
  - { apiGroups: [allocgc.dev], resources: [leaks], verbs: [deletecollection] }
  - { apiGroups: [allocgc.dev], resources: [fleetcontrols], verbs: [create, patch] }
  - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list{{ if .Values.controller.deleteVolumeAttachments }}, get, delete{{ end }}] }
  - { apiGroups: [''], resources: [nodes], verbs: [get, list] }
  - { apiGroups: [''], resources: [namespaces], resourceNames: [kube-system], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "allocgc.leaseName" . | quote }}], verbs: [get, update] }
  # To see which agents crash.
  - { apiGroups: [''], resources: [pods], verbs: [list] }
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  name: {{ $name }}
  {{- if eq . "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
  labels:
    {{- include "allocgc.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
{{- end }}

{{- if .Values.agent.enabled }}
{{- $name := printf "%s-pod-events" (include "allocgc.name" .) }}
# The warning that a pod's port is taken is an Event in that pod's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
rules:
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "allocgc.name" . }}, namespace: {{ .Release.Namespace | quote }} }
{{- if .Values.admissionPolicy.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [events] }
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "allocgc.name" . }}'
  validations:
    - expression: >-
        object.involvedObject.kind == 'Leak' && request.namespace == 'default' ||
        object.involvedObject.kind == 'Pod' && object.reason == 'HostPortTaken'
      message: an agent may create events only about leaks, and about pods whose port is taken
      reason: Forbidden
    - expression: >-
        object.source.component == 'allocgc' &&
        object.source.host in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent's events must name allocgc and its own node as their source
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}

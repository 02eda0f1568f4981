{{- if .Values.admissionPolicy.enabled }}
{{- $name := include "allocgc.name" . }}
{{- $inside := printf "system:serviceaccount:%s:%s" .Release.Namespace $name }}
{{- /* No namespace is called "-", so that matches nobody. */}}
{{- $outside := printf "system:serviceaccount:%s:" (.Values.outsideAgents.namespace | default "-") }}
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
      - apiGroups: [allocgc.dev]
        apiVersions: ['*']
        operations: [CREATE, UPDATE, DELETE]
        resources: ['*/*']
  matchConditions:
    - name: allocgc
      expression: >-
        request.userInfo.username in ['{{ $inside }}', '{{ $inside }}-controller'] ||
        request.userInfo.username.startsWith('{{ $outside }}')
  variables:
    - name: isController
      expression: request.userInfo.username == '{{ $inside }}-controller'
    - name: isFleetControl
      expression: request.resource.resource == 'fleetcontrols'
    - name: node
      expression: >-
        request.userInfo.username.startsWith('{{ $outside }}')
        ? request.userInfo.username.substring({{ len $outside }})
        : request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
  validations:
    - expression: "!variables.isFleetControl || variables.isController"
      message: an agent may not change the fleet's pause or brake
      reason: Forbidden
    - expression: >-
        !variables.isFleetControl ||
        object != null && object.metadata.name == 'default' && (oldObject == null
        ? size(object.spec) == 0
        : object.spec.?braked.orValue(false) && has(object.spec.brake) &&
        ['paused', 'pause'].all(field, object.spec[?field] == oldObject.spec[?field]))
      message: the controller may only engage the fleet brake; only an operator may release it, pause or resume
      reason: Forbidden
    - expression: >-
        variables.isFleetControl || (oldObject == null
        ? ['approved', 'hold', 'paused'].all(field, !(field in object.spec) || object.spec[field] == false)
        : object == null || object.spec == oldObject.spec)
      message: only an operator may set spec.approved, spec.hold or spec.paused
      reason: Forbidden
    - expression: >-
        variables.isFleetControl || variables.isController ||
        variables.node != '' && (object == null ? oldObject : object).spec.node == variables.node
      message: an agent may change only the objects of its own node
      reason: Forbidden
    # A longer name does not fit in a label, and is hashed.
    - expression: >-
        variables.isFleetControl || variables.isController || object == null || size(variables.node) > 63 ||
        object.metadata.?labels[?'allocgc.dev/node'].orValue('') == variables.node &&
        (request.kind.kind != 'NodeReport' || object.metadata.name == variables.node)
      message: an agent's objects must carry the name of its own node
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

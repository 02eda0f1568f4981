{{- /* The roles for people. The chart binds them to nobody. */}}
{{- range $role, $aggregate := dict "viewer" "View" "approver" "Admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "allocgc.name" $ }}-{{ $role }}
  labels:
    {{- include "allocgc.labels" $ | nindent 4 }}
    {{- if get ($.Values.rbac | default dict) (print "aggregateTo" $aggregate) }}
    rbac.authorization.k8s.io/aggregate-to-{{ lower $aggregate }}: 'true'
    {{- end }}
rules:
  - { apiGroups: [allocgc.dev], resources: [leaks, nodereports, fleetcontrols], verbs: [get, list, watch] }
  {{- if eq $role "approver" }}
  - { apiGroups: [allocgc.dev], resources: [leaks], verbs: [patch] }
  {{- end }}
{{- end }}
---
# What `allocgc nodes` and the commands with --fleet need.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "allocgc.name" . }}-operator
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
rules:
  - { apiGroups: [allocgc.dev], resources: [leaks, nodereports], verbs: [get, list, watch, patch] }
  - { apiGroups: [allocgc.dev], resources: [fleetcontrols], resourceNames: [default], verbs: [get, list, watch, patch] }
  # Kubernetes cannot limit create to one name.
  - { apiGroups: [allocgc.dev], resources: [fleetcontrols], verbs: [create] }

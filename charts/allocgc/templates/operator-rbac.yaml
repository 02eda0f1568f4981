# What `allocgc nodes` and the commands with --fleet need. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "allocgc.name" . }}-operator
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
rules:
  - { apiGroups: [allocgc.dev], resources: [leaks, nodereports], verbs: [list, watch, patch] }
  - { apiGroups: [allocgc.dev], resources: [fleetcontrols], resourceNames: [default], verbs: [list, watch, patch] }
  # Kubernetes cannot limit create to one name.
  - { apiGroups: [allocgc.dev], resources: [fleetcontrols], verbs: [create] }

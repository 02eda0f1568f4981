{{- /* Templates, since Helm never upgrades what is in a chart's crds folder. */}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (include "allocgc.labels" $ | fromYaml) }}
{{- /* An older API server refuses this field, or drops it. */}}
{{- if semverCompare "<1.31-0" $.Capabilities.KubeVersion.Version }}
{{- range $crd.spec.versions }}{{ $_ := unset . "selectableFields" }}{{ end }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}

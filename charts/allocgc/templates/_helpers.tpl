{{/* After `helm upgrade --reuse-values`, a newer value is missing. So newer groups of values are read as (.group).key. */}}

{{- define "allocgc.name" -}}
{{- ternary .Release.Name (printf "%s-allocgc" .Release.Name) (contains "allocgc" .Release.Name) | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{- define "allocgc.leaseName" -}}
{{- .Values.controller.leaseName | default (printf "%s-controller" (include "allocgc.name" .)) -}}
{{- end -}}

{{/* Empty for any other cluster. */}}
{{- define "allocgc.onOpenShift" -}}
{{- $enabled := toString (.Values.openshift).enabled -}}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}true{{ end -}}
{{- end -}}

{{- define "allocgc.selector" -}}
app.kubernetes.io/name: allocgc
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "allocgc.labels" -}}
{{ include "allocgc.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "allocgc.pullSecrets" -}}
{{- with .Values.image.pullSecrets -}}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* What the containers share. */}}
{{- define "allocgc.container" -}}
{{- $repository := required "set image.repository to where you pushed the image that the Dockerfile builds" .Values.image.repository -}}
{{- $version := printf ":%s" (toString (.Values.image.tag | default .Chart.AppVersion)) -}}
{{- with .Values.image.digest }}{{ $version = printf "@%s" . }}{{ end -}}
image: {{ print $repository $version | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
startupProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: metrics }
  periodSeconds: 10
  timeoutSeconds: 5
{{- end -}}

{{/* agent.affinity, and not on a node that has all the labels of enforceOn. A node must match one whole term. */}}
{{- define "allocgc.affinityWithoutEnforcers" -}}
{{- $affinity := deepCopy (.Values.agent.affinity | default dict) -}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $terms := list -}}
{{- range $term := dig "nodeAffinity" $required "nodeSelectorTerms" list $affinity | default (list dict) -}}
  {{- range $key, $value := $.Values.enforceOn -}}
    {{- $expressions := append ($term.matchExpressions | default list) (dict "key" $key "operator" "NotIn" "values" (list $value)) -}}
    {{- $terms = append $terms (set (deepCopy $term) "matchExpressions" $expressions) -}}
  {{- end -}}
{{- end -}}
{{- set $affinity "nodeAffinity" (set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms)) | toJson -}}
{{- end -}}

{{/* Takes a dict of `values`, and `token`: the Secret with this pod's Nomad token. */}}
{{- define "allocgc.schedulerEnv" -}}
{{- $env := dict "NOMAD_ADDR" .values.nomad.address "NOMAD_REGION" .values.nomad.region "NOMAD_TLS_SERVER_NAME" .values.nomad.tlsServerName -}}
{{- $_ := set $env "ALLOCGC_SWARM_MANAGER" (join "," .values.swarm.managers) -}}
{{- if .token.name }}{{ $_ := set $env "ALLOCGC_NOMAD_TOKEN_FILE" "/etc/allocgc/nomad/token" }}{{ end -}}
{{- with .values.nomad.tlsSecret }}{{ if .name -}}
  {{- if .ca }}{{ $_ := set $env "NOMAD_CACERT" "/etc/allocgc/nomad/ca.pem" }}{{ end -}}
  {{- if .cert }}{{ $_ := set $env "NOMAD_CLIENT_CERT" "/etc/allocgc/nomad/cert.pem" }}{{ end -}}
  {{- if .key }}{{ $_ := set $env "NOMAD_CLIENT_KEY" "/etc/allocgc/nomad/key.pem" }}{{ end -}}
{{- end }}{{ end -}}
{{- if .values.swarm.tlsSecret.name }}{{ $_ := merge $env (dict "DOCKER_TLS_VERIFY" "1" "DOCKER_CERT_PATH" "/etc/allocgc/swarm") }}{{ end -}}
- name: HOST_IP
  valueFrom: { fieldRef: { fieldPath: status.hostIP } }
{{- range $name, $value := $env }}{{ if $value }}
- name: {{ $name }}
  value: {{ $value | quote }}
{{- end }}{{ end }}
{{- end -}}

{{/* The sources of the projected volume at /etc/allocgc. Takes the same dict. */}}
{{- define "allocgc.schedulerFiles" -}}
{{- if .token.name }}
- secret:
    name: {{ .token.name | quote }}
    items: [{ key: {{ .token.key | quote }}, path: nomad/token }]
{{- end }}
{{- range $scheduler := list "nomad" "swarm" }}
{{- $secret := (get $.values $scheduler).tlsSecret }}
{{- if $secret.name }}
- secret:
    name: {{ $secret.name | quote }}
    items:
      {{- range $file := list "ca" "cert" "key" }}{{ with get $secret $file }}
      - { key: {{ . | quote }}, path: {{ $scheduler }}/{{ $file }}.pem }
      {{- end }}{{ end }}
{{- end }}
{{- end }}
{{- end -}}

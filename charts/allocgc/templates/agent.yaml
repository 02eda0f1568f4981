{{- if .Values.agent.enabled }}
{{- $name := include "allocgc.name" . }}
{{- $agent := .Values.agent }}
{{- $credentials := dict "values" .Values "token" .Values.nomad.tokenSecret }}
{{- $files := include "allocgc.schedulerFiles" $credentials | trim }}
{{- $hasFiles := or $files .Values.verdictAccount.enabled }}
{{- $split := and .Values.enforceOn (eq .Values.mode "report") }}
{{- range $set := ternary (list "agent" "enforcer") (list "agent") (not (not $split)) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ ternary $name (printf "%s-enforcer" $name) (eq $set "agent") }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "allocgc.labels" $ | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "allocgc.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $set }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ $agent.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- merge (include "allocgc.labels" $ | fromYaml) (dict "app.kubernetes.io/component" $set) $agent.podLabels | toYaml | nindent 8 }}
      {{- with $agent.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # The agent reaches the host's files and tools through PID 1.
      hostPID: true
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      priorityClassName: {{ $agent.priorityClassName | quote }}
      tolerations: {{ toJson $agent.tolerations }}
      nodeSelector: {{ ternary $agent.nodeSelector (merge (dict) $.Values.enforceOn $agent.nodeSelector) (eq $set "agent") | toJson }}
      {{- if and $split (eq $set "agent") }}
      affinity: {{ include "allocgc.affinityWithoutEnforcers" $ }}
      {{- else if $agent.affinity }}
      affinity: {{ toJson $agent.affinity }}
      {{- end }}
      {{- include "allocgc.pullSecrets" $ | nindent 6 }}
      containers:
        - name: agent
          args: [run]
          {{- include "allocgc.container" $ | nindent 10 }}
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          ports:
            - { name: metrics, containerPort: {{ $agent.port }}, hostPort: {{ $agent.port }}, protocol: TCP }
          env:
            {{- include "allocgc.schedulerEnv" $credentials | nindent 12 }}
            - name: ALLOCGC_NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - name: ALLOCGC_POD_UID
              valueFrom: { fieldRef: { fieldPath: metadata.uid } }
            {{- $own := dict "mode" (ternary $.Values.mode "enforce" (eq $set "agent")) }}
            {{- $_ := set $own "listen" (printf "127.0.0.1:%v" $agent.port) }}
            {{- $_ := set $own "metricsListen" (printf "[$(HOST_IP)]:%v" $agent.port) }}
            {{- if $.Values.verdictAccount.enabled }}{{ $_ := set $own "verdictTokenFile" "/etc/allocgc/verdicts/token" }}{{ end }}
            {{- include "allocgc.settings" (dict "files" $.Files "settings" (merge $own $.Values.settings)) | trim | nindent 12 }}
            {{- with $agent.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources: {{ toJson $agent.resources }}
          volumeMounts:
            - { name: ledger, mountPath: /var/lib/allocgc }
            {{- if $hasFiles }}
            - { name: credentials, mountPath: /etc/allocgc, readOnly: true }
            {{- end }}
      volumes:
        - name: ledger
          hostPath: { path: {{ $agent.stateDir | quote }}, type: DirectoryOrCreate }
        {{- if $hasFiles }}
        - name: credentials
          projected:
            defaultMode: 256
            sources:
              {{- $files | nindent 14 }}
              {{- if $.Values.verdictAccount.enabled }}
              - secret:
                  name: {{ $name }}-verdicts
                  items: [{ key: token, path: verdicts/token }]
              {{- end }}
        {{- end }}
{{- end }}
{{- end }}

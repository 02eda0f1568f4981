{{- if .Values.controller.enabled }}
{{- $name := printf "%s-controller" (include "allocgc.name" .) }}
{{- $controller := .Values.controller }}
{{- /* It never borrows the agents' token, and an address on their loopback is out of its reach. */}}
{{- $address := $controller.nomad.address | default .Values.nomad.address }}
{{- $lacksToken := and .Values.nomad.tokenSecret.name (not $controller.nomad.tokenSecret.name) }}
{{- $asksNomad := and $address (not $lacksToken) (not (regexMatch "^unix:|//(127\\.|localhost|\\[::1\\])" $address)) }}
{{- if and $controller.nomad.tokenSecret.name (not $asksNomad) }}
{{- fail "controller.nomad.tokenSecret needs an address that a pod can reach: set controller.nomad.address" }}
{{- end }}
{{- $values := deepCopy .Values }}
{{- $_ := set $values.nomad "address" (ternary $address "" (not (not $asksNomad))) }}
{{- $credentials := dict "values" $values "token" $controller.nomad.tokenSecret }}
{{- $files := include "allocgc.schedulerFiles" $credentials | trim }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "allocgc.labels" . | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels:
      {{- include "allocgc.selector" . | nindent 6 }}
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        {{- merge (include "allocgc.labels" . | fromYaml) (dict "app.kubernetes.io/component" "controller") $controller.podLabels | toYaml | nindent 8 }}
      {{- with $controller.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      priorityClassName: {{ $controller.priorityClassName | quote }}
      tolerations: {{ toJson $controller.tolerations }}
      nodeSelector: {{ toJson $controller.nodeSelector }}
      {{- with $controller.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "allocgc.selector" . | nindent 14 }}
              app.kubernetes.io/component: controller
      securityContext:
        runAsNonRoot: true
        {{- if not (include "allocgc.onOpenShift" .) }}
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        {{- end }}
        seccompProfile: { type: RuntimeDefault }
      {{- include "allocgc.pullSecrets" . | nindent 6 }}
      containers:
        - name: controller
          args: [controller]
          {{- include "allocgc.container" . | nindent 10 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          ports:
            - { name: metrics, containerPort: 9753, protocol: TCP }
          env:
            {{- include "allocgc.schedulerEnv" $credentials | nindent 12 }}
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            {{- $own := dict "mode" ($controller.mode | default .Values.mode) "leaseName" (include "allocgc.leaseName" .) "metricsListen" "[$(POD_IP)]:9753" }}
            {{- include "allocgc.settings" (dict "files" .Files "settings" (merge $own $controller.settings (omit .Values.settings "source"))) | trim | nindent 12 }}
            {{- with $controller.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources: {{ toJson $controller.resources }}
          {{- if $files }}
          volumeMounts:
            - { name: credentials, mountPath: /etc/allocgc, readOnly: true }
      volumes:
        - name: credentials
          projected:
            defaultMode: 288
            sources:
              {{- $files | nindent 14 }}
          {{- end }}
{{- end }}

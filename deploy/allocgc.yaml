# Written by `npm run generate`. Edit its source instead.
apiVersion: v1
kind: Namespace
metadata:
  name: allocgc
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: allocgc-priority
  namespace: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
spec:
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values:
          - system-node-critical
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: allocgc-controller
  namespace: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: allocgc
      app.kubernetes.io/instance: allocgc
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: allocgc-controller
  namespace: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: allocgc
  namespace: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allocgc-controller
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - allocgc.dev
    resources:
      - leaks
    verbs:
      - deletecollection
  - apiGroups:
      - allocgc.dev
    resources:
      - fleetcontrols
    verbs:
      - create
      - patch
  - apiGroups:
      - storage.k8s.io
    resources:
      - volumeattachments
    verbs:
      - list
  - apiGroups:
      - ''
    resources:
      - nodes
    verbs:
      - get
      - list
  - apiGroups:
      - ''
    resources:
      - namespaces
    resourceNames:
      - kube-system
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allocgc-approver
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
  - apiGroups:
      - allocgc.dev
    resources:
      - leaks
      - nodereports
      - fleetcontrols
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - allocgc.dev
    resources:
      - leaks
    verbs:
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allocgc-viewer
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups:
      - allocgc.dev
    resources:
      - leaks
      - nodereports
      - fleetcontrols
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allocgc-operator
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - allocgc.dev
    resources:
      - leaks
      - nodereports
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - allocgc.dev
    resources:
      - fleetcontrols
    resourceNames:
      - default
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - allocgc.dev
    resources:
      - fleetcontrols
    verbs:
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allocgc-pod-events
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - ''
    resources:
      - events
    verbs:
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allocgc-verdicts
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - ''
    resources:
      - pods
    verbs:
      - get
      - list
  - apiGroups:
      - ''
    resources:
      - nodes
    verbs:
      - get
  - apiGroups:
      - ''
    resources:
      - namespaces
    resourceNames:
      - kube-system
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allocgc-reporter
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - allocgc.dev
    resources:
      - leaks
      - nodereports
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - allocgc.dev
    resources:
      - leaks/status
      - nodereports/status
    verbs:
      - update
  - apiGroups:
      - allocgc.dev
    resources:
      - fleetcontrols
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allocgc-controller
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: allocgc-controller
subjects:
  - kind: ServiceAccount
    name: allocgc-controller
    namespace: allocgc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allocgc-pod-events
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: allocgc-pod-events
subjects:
  - kind: ServiceAccount
    name: allocgc
    namespace: allocgc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allocgc-verdicts
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: allocgc-verdicts
subjects:
  - kind: ServiceAccount
    name: allocgc
    namespace: allocgc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allocgc-reporter
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: allocgc-reporter
subjects:
  - kind: ServiceAccount
    name: allocgc
    namespace: allocgc
  - kind: ServiceAccount
    name: allocgc-controller
    namespace: allocgc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: allocgc-controller
  namespace: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - allocgc-controller
    verbs:
      - get
      - update
  - apiGroups:
      - ''
    resources:
      - pods
    verbs:
      - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: allocgc-events
  namespace: default
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - ''
    resources:
      - events
    verbs:
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allocgc-controller
  namespace: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: allocgc-controller
subjects:
  - kind: ServiceAccount
    name: allocgc-controller
    namespace: allocgc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allocgc-events
  namespace: default
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: allocgc-events
subjects:
  - kind: ServiceAccount
    name: allocgc
    namespace: allocgc
  - kind: ServiceAccount
    name: allocgc-controller
    namespace: allocgc
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: allocgc
  namespace: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: allocgc
      app.kubernetes.io/instance: allocgc
      app.kubernetes.io/component: agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: allocgc
        app.kubernetes.io/name: allocgc
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: allocgc
      hostPID: true
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: agent
          args:
            - run
          image: allocgc:0.1.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          ports:
            - name: metrics
              containerPort: 9753
              hostPort: 9753
              protocol: TCP
          env:
            - name: HOST_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            - name: ALLOCGC_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: ALLOCGC_POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
            - name: ALLOCGC_LISTEN
              value: 127.0.0.1:9753
            - name: ALLOCGC_METRICS_LISTEN
              value: '[$(HOST_IP)]:9753'
            - name: ALLOCGC_MODE
              value: report
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 128Mi
          volumeMounts:
            - name: ledger
              mountPath: /var/lib/allocgc
      volumes:
        - name: ledger
          hostPath:
            path: /var/lib/allocgc
            type: DirectoryOrCreate
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: allocgc-controller
  namespace: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: allocgc
      app.kubernetes.io/instance: allocgc
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: allocgc
        app.kubernetes.io/name: allocgc
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: allocgc-controller
      enableServiceLinks: false
      priorityClassName: ''
      tolerations: []
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: allocgc
              app.kubernetes.io/instance: allocgc
              app.kubernetes.io/component: controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          args:
            - controller
          image: allocgc:0.1.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          ports:
            - name: metrics
              containerPort: 9753
              protocol: TCP
          env:
            - name: HOST_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: ALLOCGC_LEASE_NAME
              value: allocgc-controller
            - name: ALLOCGC_METRICS_LISTEN
              value: '[$(POD_IP)]:9753'
            - name: ALLOCGC_MODE
              value: report
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 20m
              memory: 256Mi
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - allocgc.dev
        apiVersions:
          - '*'
        operations:
          - CREATE
          - UPDATE
          - DELETE
        resources:
          - '*/*'
  matchConditions:
    - name: allocgc
      expression: request.userInfo.username in ['system:serviceaccount:allocgc:allocgc', 'system:serviceaccount:allocgc:allocgc-controller'] || request.userInfo.username.startsWith('system:serviceaccount:-:')
  variables:
    - name: isController
      expression: request.userInfo.username == 'system:serviceaccount:allocgc:allocgc-controller'
    - name: isFleetControl
      expression: request.resource.resource == 'fleetcontrols'
    - name: node
      expression: "request.userInfo.username.startsWith('system:serviceaccount:-:') ? request.userInfo.username.substring(24) : request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]"
  validations:
    - expression: '!variables.isFleetControl || variables.isController'
      message: an agent may not change the fleet's pause or brake
      reason: Forbidden
    - expression: "!variables.isFleetControl || object != null && object.metadata.name == 'default' && (oldObject == null ? size(object.spec) == 0 : object.spec.?braked.orValue(false) && has(object.spec.brake) && ['paused', 'pause'].all(field, object.spec[?field] == oldObject.spec[?field]))"
      message: the controller may only engage the fleet brake; only an operator may release it, pause or resume
      reason: Forbidden
    - expression: "variables.isFleetControl || (oldObject == null ? ['approved', 'hold', 'paused'].all(field, !(field in object.spec) || object.spec[field] == false) : object == null || object.spec == oldObject.spec)"
      message: only an operator may set spec.approved, spec.hold or spec.paused
      reason: Forbidden
    - expression: "variables.isFleetControl || variables.isController || variables.node != '' && (object == null ? oldObject : object).spec.node == variables.node"
      message: an agent may change only the objects of its own node
      reason: Forbidden
    - expression: variables.isFleetControl || variables.isController || object == null || size(variables.node) > 63 || object.metadata.?labels[?'allocgc.dev/node'].orValue('') == variables.node && (request.kind.kind != 'NodeReport' || object.metadata.name == variables.node)
      message: an agent's objects must carry the name of its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: allocgc-pod-events
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ''
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - events
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:allocgc:allocgc'
  validations:
    - expression: object.involvedObject.kind == 'Leak' && request.namespace == 'default' || object.involvedObject.kind == 'Pod' && object.reason == 'HostPortTaken'
      message: an agent may create events only about leaks, and about pods whose port is taken
      reason: Forbidden
    - expression: object.source.component == 'allocgc' && object.source.host in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent's events must name allocgc and its own node as their source
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allocgc
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: allocgc
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allocgc-pod-events
  labels:
    app.kubernetes.io/name: allocgc
    app.kubernetes.io/instance: allocgc
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: allocgc-pod-events
  validationActions:
    - Deny

# Written by `npm run generate`. Edit its source instead.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodereports.allocgc.dev
spec:
  group: allocgc.dev
  scope: Cluster
  names:
    kind: NodeReport
    singular: nodereport
    plural: nodereports
    shortNames:
      - nrep
    categories:
      - allocgc
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Mode
          jsonPath: .status.mode
          type: string
        - name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          type: string
        - name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
          type: string
        - name: Leaks
          jsonPath: .status.counts.leaks
          type: integer
        - name: Held
          jsonPath: .status.counts.held
          type: integer
        - name: Paused
          jsonPath: .status.paused
          type: boolean
        - name: Heartbeat
          jsonPath: .status.heartbeat
          type: date
        - name: Version
          jsonPath: .status.version
          type: string
          priority: 1
        - name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          type: string
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                node:
                  type: string
                  description: The node that the agent runs on, or the name of the controller's Lease.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed
                paused:
                  type: boolean
                  description: Set to true to stop all removals on this node, and to false to resume. Deleting the object does not end the pause.
              required:
                - node
              description: The node of this report, and the field that an operator sets.
            status:
              type: object
              properties:
                mode:
                  type: string
                  description: "The agent's mode: report or enforce."
                version:
                  type: string
                  description: The agent's version.
                sources:
                  type: array
                  items:
                    type: string
                  description: The schedulers that the agent checks.
                nodeId:
                  type: string
                  description: The node's ID in Nomad.
                heartbeat:
                  type: string
                  description: When the agent last wrote this report.
                  format: date-time
                heartbeatSeconds:
                  type: integer
                  description: The seconds between writes while nothing changes.
                lastGoodPass:
                  type: string
                  description: When the last successful pass ended, as of the last heartbeat.
                  format: date-time
                blind:
                  type: array
                  items:
                    type: object
                    properties:
                      source:
                        type: string
                        description: The scheduler that the agent cannot check.
                      reason:
                        type: string
                        description: The cause, as one CamelCase word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                    required:
                      - source
                      - reason
                      - message
                  description: Why the agent cannot check for leaks. Empty when it can.
                brake:
                  type: boolean
                  description: Whether leaks are held because the scheduler suddenly forgot most workloads here.
                paused:
                  type: boolean
                  description: Whether a pause is in effect, set on this object or on the node.
                fleet:
                  type: object
                  properties:
                    pause:
                      type: object
                      properties:
                        isOn:
                          type: boolean
                          description: Whether it is in effect.
                        by:
                          type: string
                          description: Who set it.
                        at:
                          type: string
                          description: When it was set.
                          format: date-time
                        reason:
                          type: string
                          description: Why it was set.
                      required:
                        - isOn
                        - at
                      description: The fleet's pause.
                    brake:
                      type: object
                      properties:
                        isOn:
                          type: boolean
                          description: Whether it is in effect.
                        by:
                          type: string
                          description: Who set it.
                        at:
                          type: string
                          description: When it was set.
                          format: date-time
                        reason:
                          type: string
                          description: Why it was set.
                      required:
                        - isOn
                        - at
                      description: The fleet's brake.
                  description: The fleet's pause and brake, as this agent last read them.
                counts:
                  type: object
                  properties:
                    leaks:
                      type: integer
                      description: The leaks that have not been removed yet.
                    held:
                      type: integer
                      description: The leaks in the phase Held.
                    resources:
                      type: integer
                      description: The resources that the leaks still have.
                    findings:
                      type: integer
                      description: The problems that are reported, but not removed.
                    unlisted:
                      type: integer
                      description: Leaks and findings that have no object, because of --max-objects or the size of a report.
                    forgotten:
                      type: integer
                      description: The running owners that count for the fleet brake, because they recently turned Forgotten.
                  required:
                    - leaks
                    - held
                    - resources
                    - findings
                    - unlisted
                  description: The counts from the last successful pass.
                ledger:
                  type: string
                  description: The controller's saved state for this object, which the next leader reads.
                observedGeneration:
                  type: integer
                  description: The generation of the spec that the agent has applied.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: The name of the condition.
                      status:
                        type: string
                        enum:
                          - 'True'
                          - 'False'
                        description: Whether the condition is true.
                      reason:
                        type: string
                        description: The cause, as one CamelCase word.
                      message:
                        type: string
                        description: The cause, as a sentence.
                      lastTransitionTime:
                        type: string
                        description: When the condition last changed.
                        format: date-time
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready is false while the agent cannot check, or has stopped. Stale is true when it crashes or stops reporting.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: The agent's own state. The agent overwrites any edit.
          required:
            - spec
          description: The state of one agent.

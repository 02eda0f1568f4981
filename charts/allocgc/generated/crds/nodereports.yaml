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
                  description: Set it to remove nothing on this node; set it to false to resume. Deleting the object resumes nothing.
              required:
                - node
              description: Whose report it is, and an operator's say.
            status:
              type: object
              properties:
                mode:
                  type: string
                  description: report or enforce.
                version:
                  type: string
                  description: The agent's version.
                sources:
                  type: array
                  items:
                    type: string
                  description: The schedulers that it asks.
                heartbeat:
                  type: string
                  description: When the agent last wrote this report.
                  format: date-time
                heartbeatSeconds:
                  type: integer
                  description: How often it does so while nothing changes.
                lastGoodPass:
                  type: string
                  description: When the last pass that was not blind ended, as of the heartbeat.
                  format: date-time
                blind:
                  type: array
                  items:
                    type: object
                    properties:
                      source:
                        type: string
                        description: The scheduler that cannot be seen.
                      reason:
                        type: string
                        description: Why, in one word.
                      message:
                        type: string
                        description: Why, and what to do.
                    required:
                      - source
                      - reason
                      - message
                  description: Why passes are blind. Empty when they are not.
                brake:
                  type: boolean
                  description: Whether the brake holds a leak.
                paused:
                  type: boolean
                  description: Whether a pause is in force, from this object or from the node.
                counts:
                  type: object
                  properties:
                    leaks:
                      type: integer
                      description: Leaks that are not yet collected.
                    held:
                      type: integer
                      description: Those of them that are Held.
                    resources:
                      type: integer
                      description: The resources that they have.
                    findings:
                      type: integer
                      description: Things that are reported and left alone.
                    unlisted:
                      type: integer
                      description: Leaks and findings that have no object, because of --max-objects.
                  required:
                    - leaks
                    - held
                    - resources
                    - findings
                    - unlisted
                  description: A blind pass keeps the last counts.
                ledger:
                  type: string
                  description: "On the controller's objects only: their share of its ledger, for the next leader."
                observedGeneration:
                  type: integer
                  description: The generation whose spec the ledger has taken in.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What is or is not so.
                      status:
                        type: string
                        enum:
                          - 'True'
                          - 'False'
                        description: Whether it is so.
                      reason:
                        type: string
                        description: Why, in one word.
                      message:
                        type: string
                        description: Why, in a sentence.
                      lastTransitionTime:
                        type: string
                        description: Since when.
                        format: date-time
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready, which is false while passes are blind; and Stale, once the agent is silent.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: The agent's own state. An edit here is undone.
          required:
            - spec
          description: The state of one agent.

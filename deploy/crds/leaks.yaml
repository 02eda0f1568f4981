# Written by `npm run generate`. Edit its source instead.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: leaks.allocgc.dev
spec:
  group: allocgc.dev
  scope: Cluster
  names:
    kind: Leak
    singular: leak
    plural: leaks
    shortNames:
      - lk
    categories:
      - allocgc
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Node
          jsonPath: .spec.node
          type: string
        - name: Source
          jsonPath: .spec.owner.source
          type: string
        - name: Owner
          jsonPath: .status.brief.id
          type: string
        - name: Namespace
          jsonPath: .spec.owner.namespace
          type: string
        - name: Workload
          jsonPath: .status.brief.workload
          type: string
        - name: Phase
          jsonPath: .status.phase
          type: string
        - name: Reason
          jsonPath: .status.reason
          type: string
        - name: Held-By
          jsonPath: .status.heldBy
          type: string
        - name: Due
          jsonPath: .status.dueAt
          type: string
        - name: Resources
          jsonPath: .status.brief.resources
          type: string
        - name: Age
          jsonPath: .status.firstSeen
          type: date
        - name: Message
          jsonPath: .status.message
          type: string
          priority: 1
      selectableFields:
        - jsonPath: .spec.node
        - jsonPath: .spec.owner.source
        - jsonPath: .spec.owner.namespace
        - jsonPath: .status.phase
        - jsonPath: .status.reason
        - jsonPath: .status.heldBy
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                node:
                  type: string
                  description: The node whose agent reports this leak, or the name of the controller's Lease.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed
                owner:
                  type: object
                  properties:
                    source:
                      type: string
                      description: 'The scheduler: nomad, swarm or kubernetes.'
                    id:
                      type: string
                      description: The full ID of the allocation, task or pod.
                    name:
                      type: string
                      description: Its name, if known.
                    namespace:
                      type: string
                      description: Its namespace in that scheduler, if known.
                  required:
                    - source
                    - id
                  description: The allocation, task or pod that left the resources behind.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed
                approved:
                  type: boolean
                  description: Set to true to collect the leak now, in any mode. The approval covers the reason and the holds in the current status, and ends if they change.
                hold:
                  type: boolean
                  description: Set to true to keep the leak, even if it is approved. Set to false to end the hold. Deleting the object does not end it.
              required:
                - node
                - owner
              description: The owner of the leak, and the fields that an operator sets.
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Suspected
                    - Confirmed
                    - Held
                    - Collecting
                    - Collected
                    - Failed
                    - Reported
                  description: The state of the leak. Reported marks a finding, which is left alone.
                reason:
                  type: string
                  description: Why this is a leak or a finding, such as Forgotten or Terminated.
                message:
                  type: string
                  description: What is wrong, what the agent is waiting for, and what you can do.
                heldBy:
                  type: string
                  description: Why the leak is held, such as OperatorHold or ClientDown.
                firstSeen:
                  type: string
                  description: When the leak was first seen.
                  format: date-time
                dueAt:
                  type: string
                  description: When its grace period ends, or since when it has been Confirmed, Collecting or Failed. Absent while it is held.
                  format: date-time
                resources:
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        description: The kind of resource, as named in --collect.
                      id:
                        type: string
                        description: The full ID of the resource, unique within its kind.
                      detail:
                        type: string
                        description: A short description of the resource.
                    required:
                      - kind
                      - id
                      - detail
                  description: What is left or, once Collected, what was removed. Kubernetes stores the first 100.
                ports:
                  type: array
                  items:
                    type: integer
                  description: The host ports that these resources have.
                approved:
                  type: boolean
                  description: Whether an approval is in effect.
                hold:
                  type: boolean
                  description: Whether an operator's hold is in effect, set on this object or on the node.
                releases:
                  type: array
                  items:
                    type: string
                  description: The holds that an approval would release.
                brief:
                  type: object
                  properties:
                    id:
                      type: string
                      description: The owner's short ID.
                    workload:
                      type: string
                      description: The owner's name, or a dash if it is not known.
                    owner:
                      type: string
                      description: The owner's name, or its short ID if the name is not known.
                    resources:
                      type: string
                      description: The resources, counted by kind.
                  required:
                    - owner
                    - resources
                  description: Short values for the columns of a table.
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
                  description: The conditions Confirmed, Held and Collected.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: A copy of the agent's saved state. The agent overwrites any edit.
          required:
            - spec
          description: What an unwanted workload left on a node. Deleting this object removes nothing.

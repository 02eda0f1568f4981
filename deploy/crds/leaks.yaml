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
          jsonPath: .status.brief.owner
          type: string
        - name: Phase
          jsonPath: .status.phase
          type: string
        - name: Reason
          jsonPath: .status.reason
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
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                node:
                  type: string
                  description: The node whose agent reports it, or the name of the controller's Lease.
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
                      description: Its full ID.
                    name:
                      type: string
                      description: Its name, where that is known.
                    namespace:
                      type: string
                      description: Its namespace in that scheduler, where that is known.
                  required:
                    - source
                    - id
                  description: The allocation, task or pod that left the resources behind.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed
                approved:
                  type: boolean
                  description: Set it to collect the leak now, in any mode. It covers the verdict and the holds on show, and lapses when they change.
                hold:
                  type: boolean
                  description: Set it to keep the leak, whatever else is said; set it to false to release it. Deleting the object releases nothing.
              required:
                - node
                - owner
              description: Whose leak it is, and an operator's say.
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
                  description: Where it stands. Reported is a finding, which is never removed unasked.
                reason:
                  type: string
                  description: The verdict, or the finding.
                message:
                  type: string
                  description: What is wrong, and what the agent waits for.
                firstSeen:
                  type: string
                  description: When it was first seen.
                  format: date-time
                resources:
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        description: As --collect names it.
                      id:
                        type: string
                        description: Exact, and unique within the kind.
                      detail:
                        type: string
                        description: What it is, for people.
                    required:
                      - kind
                      - id
                      - detail
                  description: What it still has, or once Collected, what was removed. A cluster holds the first 100.
                approved:
                  type: boolean
                  description: Whether an approval is in force.
                hold:
                  type: boolean
                  description: Whether an operator's hold is in force, from this object or from the node.
                releases:
                  type: array
                  items:
                    type: string
                  description: The reasons to hold it that an approval would release.
                brief:
                  type: object
                  properties:
                    id:
                      type: string
                      description: The owner's short ID.
                    workload:
                      type: string
                      description: Its namespace and name, where they are known.
                    owner:
                      type: string
                      description: Its name, or else its short ID.
                    resources:
                      type: string
                      description: Its resources, by kind.
                  required:
                    - owner
                    - resources
                  description: The columns of a table.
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
                  description: Confirmed, Held and Collected.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: The agent's ledger, mirrored. An edit here is undone.
          required:
            - spec
          description: An owner that is no longer wanted, with the resources that it still has. Deleting it removes nothing.

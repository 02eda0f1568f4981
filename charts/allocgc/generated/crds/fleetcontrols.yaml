# Written by `npm run generate`. Edit its source instead.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetcontrols.allocgc.dev
spec:
  group: allocgc.dev
  scope: Cluster
  names:
    kind: FleetControl
    singular: fleetcontrol
    plural: fleetcontrols
    shortNames: []
    categories:
      - allocgc
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Paused
          jsonPath: .spec.paused
          type: boolean
        - name: Braked
          jsonPath: .spec.braked
          type: boolean
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                paused:
                  type: boolean
                  description: Set to true to stop all removals on every node, and to false to resume.
                braked:
                  type: boolean
                  description: While true, every running leak is held. The controller sets it, and an operator sets it to false.
                pause:
                  type: object
                  properties:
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
                    - at
                  description: The last change of paused that allocgc made.
                brake:
                  type: object
                  properties:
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
                    - at
                  description: The last change of braked that allocgc made.
              description: What every agent obeys. Deleting the object ends neither the pause nor the brake.
          required:
            - spec
          description: The pause and the brake of the whole fleet. Only the object named default counts.

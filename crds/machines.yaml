# Generated from operator/kuntur/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.kuntur.dev
spec:
  group: kuntur.dev
  scope: Cluster
  names:
    kind: Machine
    plural: machines
    singular: machine
    shortNames:
    - kmachine
    - kmachines
    categories:
    - kuntur
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.state
    - name: Class
      type: string
      jsonPath: .status.class
    - name: Tasks
      type: integer
      jsonPath: .status.tasks
    - name: Free CPU
      type: string
      jsonPath: .status.free.cpu
    - name: Free memory
      type: string
      jsonPath: .status.free.memory
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The terms on which the node of the same name runs tasks.
        properties:
          spec:
            description: A machine's terms.
            properties:
              start:
                description: A ClassAd expression for the jobs that may start here.
                  Turning false evicts nothing. Default true.
                maxLength: 8192
                x-kubernetes-preserve-unknown-fields: true
              attributes:
                description: Strings, numbers, booleans and lists for the machine's
                  ad. Built-in names are refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: The machine as the scheduler sees it.
            properties:
              observedGeneration:
                description: The generation of the spec that this describes.
                type: integer
              state:
                description: Unclaimed, Claimed, Offline or Invalid.
                enum:
                - Unclaimed
                - Claimed
                - Offline
                - Invalid
                type: string
              reason:
                type: string
                description: Why it starts nothing.
              class:
                type: string
                description: The entry of the Policy's machineClasses that it takes
                  its terms from.
              free:
                additionalProperties:
                  type: string
                type: object
                description: Allocatable resources less the requests of every unfinished
                  pod, Kuntur's or not.
              tasks:
                description: Tasks that have room here.
                type: integer
              ad:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The attributes that expressions see, but for the labels
                  and those that change with time.
                x-kubernetes-map-type: atomic
              conditions:
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                description: 'Valid: whether the terms can be used.'
            type: object

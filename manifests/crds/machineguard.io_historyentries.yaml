---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: historyentries.machineguard.io
spec:
  group: machineguard.io
  names:
    kind: HistoryEntry
    listKind: HistoryEntryList
    plural: historyentries
    singular: historyentry
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .spec.objects[0].name
      name: Object
      type: string
    - jsonPath: .spec.objectCount
      name: Objects
      type: integer
    - jsonPath: .spec.began
      name: Began
      type: date
    - jsonPath: .spec.ended
      name: Ended
      type: date
    - jsonPath: .spec.user
      name: User
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          HistoryEntry records what happened that no Repair or Rejection holds. `machineguard history` prints them all.
          No decision reads one.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: HistoryEntrySpec says what happened, to what, and when.
            properties:
              action:
                description: Action is that of an Observed Repair.
                enum:
                - DeleteMachine
                - SkipDrain
                - DeleteNode
                - HealthCheckDelete
                - ReleaseWorkload
                - Fence
                type: string
              approval:
                description: Approval is the reason that a person gave for one.
                type: string
              began:
                description: Began is when it first happened, and Last when it last
                  happened or began again.
                format: date-time
                type: string
              beganUnseen:
                description: BeganUnseen is true if a silence began earlier, at a
                  time that the Node's Lease did not give.
                type: boolean
              details:
                description: Details has an admission's findings, or the policy's
                  changes.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              endUnseen:
                description: EndUnseen is true if it may have ended earlier, while
                  no replica was leading.
                type: boolean
              ended:
                description: Ended is absent while a fault, silence, hold, storm,
                  pause or taint stands.
                format: date-time
                type: string
              kind:
                description: Kind is that of the objects.
                type: string
              last:
                format: date-time
                type: string
              message:
                description: Message is about the first object.
                type: string
              objectCount:
                format: int32
                type: integer
              objects:
                description: Objects has the first of them, and ObjectCount counts
                  them all.
                items:
                  description: EntryObject is one of the objects of a HistoryEntry.
                  properties:
                    name:
                      type: string
                    node:
                      description: Node is a Machine's.
                      type: string
                    providerError:
                      description: ProviderError is the provider's error text, which
                        deletion erases from the Machine.
                      type: string
                    troubled:
                      description: Troubled is true, in a fault, until the Machine
                        recovers or its deletion begins.
                      type: boolean
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              pools:
                description: Pools names their MachineSets. Only a storm has several.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              reason:
                description: 'Reason is a stable word: a hold''s reason, an admission''s
                  verdict, or what became of the policy or of a silent Node.'
                type: string
              settings:
                additionalProperties:
                  type: string
                description: Settings is the policy after the change, by path, for
                  the next change to be compared with.
                type: object
              times:
                description: Times counts how often it happened or began.
                format: int64
                type: integer
              type:
                description: |-
                  Type is Fault, Silence, Hold, Storm, Deletion, Replacement, Registration, Observed, Policy, Pause, OutOfService,
                  Admission or Intervention.
                type: string
              user:
                description: User sent the request. For the policy it names the field
                  managers, since the API server keeps no user.
                type: string
              workloads:
                description: Workloads has the pods that a silent Node stranded.
                items:
                  description: EntryWorkload is one stranded pod, and what became
                    of it.
                  properties:
                    ended:
                      format: date-time
                      type: string
                    kind:
                      description: Kind and Name are those of its Deployment, of its
                        other controller, or else of the pod.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    node:
                      type: string
                    pod:
                      type: string
                    result:
                      description: Result is Running, NoSuccessor or NotReady. Like
                        Ended, it is absent while the workload is down.
                      type: string
                    successor:
                      description: Successor is the pod that became Ready, and Node
                        is where. It is the same pod if that came back with its Node.
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - pod
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              zone:
                description: Zone is a storm's. It is empty for one of the whole cluster.
                type: string
            required:
            - began
            - kind
            - last
            - times
            - type
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: repairs.machineguard.io
spec:
  group: machineguard.io
  names:
    kind: Repair
    listKind: RepairList
    plural: repairs
    singular: repair
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.machine.name
      name: Machine
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .status.replacement.result
      name: Replacement
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.fence.step
      name: Fence
      priority: 1
      type: string
    - jsonPath: .spec.pool.name
      name: Pool
      priority: 1
      type: string
    - jsonPath: .spec.node.name
      name: Node
      priority: 1
      type: string
    - jsonPath: .spec.providerError
      name: Provider-Error
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Repair records one action on one object. It is written before
          the action, and the limits are computed from it.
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
            description: RepairSpec says what is done, to what, and why.
            properties:
              action:
                description: RepairAction is something that machineguard does to an
                  object.
                enum:
                - DeleteMachine
                - SkipDrain
                - DeleteNode
                - HealthCheckDelete
                - ReleaseWorkload
                - Fence
                type: string
              approval:
                description: Approval is the reason that a person gave, if the action
                  went ahead on an approval.
                type: string
              backoffStep:
                description: BackoffStep counts the pool's failed replacements in
                  a row before this repair.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              evidence:
                description: Evidence lists the facts that the decision rests on.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              instanceMissing:
                description: InstanceMissing is true if the provider said, without
                  misreporting, that the instance was missing.
                type: boolean
              localData:
                description: LocalData names the volumes that existed only on a fenced
                  instance. Their pods may since have been released.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              machine:
                description: Reference names an object. The UID tells it from a later
                  one of the same name.
                properties:
                  name:
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - name
                type: object
              node:
                description: Reference names an object. The UID tells it from a later
                  one of the same name.
                properties:
                  name:
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - name
                type: object
              overrides:
                description: Overrides lists the pods that a skipped drain takes from
                  their PodDisruptionBudgets.
                items:
                  description: Override is a pod that goes although its PodDisruptionBudget
                    allows no disruption. Both are named as namespace/name.
                  properties:
                    budget:
                      type: string
                    pod:
                      type: string
                  required:
                  - budget
                  - pod
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              pods:
                description: Pods names those that are released, as namespace/name.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              pool:
                description: Pool is the Machine's MachineSet.
                properties:
                  name:
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - name
                type: object
              providerError:
                description: ProviderError keeps the provider's and the cloud's error
                  text, which deletion erases from the Machine.
                type: string
              providerID:
                description: ProviderID names the instance.
                type: string
              reason:
                description: Reason is a stable word for the cause.
                type: string
              silence:
                description: Silence is set on a Fence, and on the release that follows
                  it.
                properties:
                  bootID:
                    description: BootID is that of the guest that fell silent.
                    type: string
                  lastRenewal:
                    description: LastRenewal is the renewTime at which the Node's
                      Lease stood still.
                    type: string
                type: object
              templateHash:
                description: TemplateHash identifies the pool's template. A change
                  resets the backoff.
                type: string
              troubleSince:
                description: TroubleSince is the earliest sign of the trouble.
                format: date-time
                type: string
              volumes:
                description: |-
                  Volumes names those of the pods and those whose attachments are deleted: by their claims, as namespace/name, or else
                  by their PersistentVolumes.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            required:
            - action
            - reason
            type: object
          status:
            description: Status is no subresource, so that one write records the intent
              and its state together.
            properties:
              backoffCleared:
                description: BackoffCleared is true once a replacement has stayed
                  alive, so that this repair no longer slows the pool.
                type: boolean
              executedAt:
                description: ExecutedAt is when the action was done, with six decimals.
                format: date-time
                pattern: \.[0-9]{6}(Z|[+-][0-9:]+)$
                type: string
              fence:
                description: Fence is how far a Fence has got. Its outcome is Pending
                  until the instance is confirmed off.
                properties:
                  requested:
                    format: date-time
                    type: string
                  requests:
                    description: |-
                      Requests counts the requests to the cloud at this step, and Requested is when the last was made.
                      At Booting it counts the starts before it, if the cloud took the last.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  since:
                    description: Since is when it reached that step.
                    format: date-time
                    type: string
                  step:
                    description: FenceStep is where a Fence stands. It has none until
                      the cloud is known to have taken the stop.
                    enum:
                    - SwitchingOff
                    - "Off"
                    - SwitchingOn
                    - Booting
                    - Back
                    - Ended
                    type: string
                  stopped:
                    description: Stopped has the last signs of the guest when it was
                      confirmed off. It may have returned or rebooted since the record.
                    properties:
                      bootID:
                        description: BootID is that of the guest that fell silent.
                        type: string
                      lastRenewal:
                        description: LastRenewal is the renewTime at which the Node's
                          Lease stood still.
                        type: string
                    type: object
                type: object
              message:
                description: Message explains an outcome that is not plain.
                type: string
              outcome:
                description: RepairOutcome is how far an action got.
                enum:
                - Pending
                - Executed
                - Abandoned
                - Observed
                type: string
              replacement:
                description: Replacement is absent while a Machine's deletion is in
                  flight.
                properties:
                  name:
                    type: string
                  result:
                    description: ReplacementResult is how the wait for a replacement
                      ended.
                    enum:
                    - Joined
                    - Failed
                    - TimedOut
                    type: string
                required:
                - result
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}

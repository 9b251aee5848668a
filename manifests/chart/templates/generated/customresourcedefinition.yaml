{{- /* Generated from the kustomize sources by `make generate`. Do not edit. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/name: machineguard
  name: guardpolicies.machineguard.io
spec:
  group: machineguard.io
  names:
    kind: GuardPolicy
    listKind: GuardPolicyList
    plural: guardpolicies
    singular: guardpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.admissionMode
      name: Admission
      type: string
    - jsonPath: .status.repairMode
      name: Repair
      type: string
    - jsonPath: .status.findingCount
      name: Findings
      type: integer
    - jsonPath: .status.holdCount
      name: Holds
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: GuardPolicy configures machineguard, live. A field that is left
          out keeps its default.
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
            description: GuardPolicySpec holds the settings.
            properties:
              admission:
                description: AdmissionPolicy configures the rules for MachineHealthChecks.
                properties:
                  allowWaivers:
                    description: AllowWaivers lets a check waive rules by annotation.
                      Default true.
                    type: boolean
                  exemptUsers:
                    description: ExemptUsers are user names whose checks are warned
                      about, not denied.
                    items:
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  maxUnhealthyPercent:
                    description: MaxUnhealthyPercent is the largest share of a pool
                      that one check may remediate at once. Default 50.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  minConditionTimeout:
                    description: MinConditionTimeout is the shortest timeout allowed
                      on a kubelet trigger. Default 60s.
                    maxLength: 24
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  minNodeStartupTimeout:
                    description: MinNodeStartupTimeout is the shortest nodeStartupTimeout
                      allowed, other than 0. Default 5m.
                    maxLength: 24
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  mode:
                    description: Mode is Enforce (the default), Fix or Warn.
                    enum:
                    - Enforce
                    - Fix
                    - Warn
                    type: string
                  rules:
                    additionalProperties:
                      description: RuleAction says what a rule's finding leads to.
                      enum:
                      - Deny
                      - Warn
                      - Ignore
                      type: string
                    description: Rules overrides the action of rules, by rule id.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: unknown rule id
                      rule: self.all(id, id in ['unreadable-value','selects-everything','control-plane-quorum','healthy-condition','never-remediates','no-short-circuit','hasty-timeout','hasty-startup','includes-control-plane','disables-node-health-check','dead-condition','misses-dead-nodes','remediation-off','overlap','matches-nothing','uncovered-pool'])
                type: object
              drain:
                description: DrainPolicy holds the drain timeouts of Machines that
                  have none of their own.
                properties:
                  timeout:
                    description: Timeout is how long a live Node may drain before
                      it is overdue. Default 1h.
                    maxLength: 24
                    pattern: ^(never|([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                  unreachableTimeout:
                    description: UnreachableTimeout is how long a down Node may drain
                      before the drain is skipped. Default 5m.
                    maxLength: 24
                    pattern: ^(never|([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                type: object
              pools:
                description: Pools gives some Machines settings of their own. The
                  first entry whose selector matches a Machine applies.
                items:
                  description: PoolPolicy holds the settings of some Machines. A field
                    that is left out keeps the cluster's value.
                  properties:
                    drain:
                      description: DrainPolicy holds the drain timeouts of Machines
                        that have none of their own.
                      properties:
                        timeout:
                          description: Timeout is how long a live Node may drain before
                            it is overdue. Default 1h.
                          maxLength: 24
                          pattern: ^(never|([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+)$
                          type: string
                        unreachableTimeout:
                          description: UnreachableTimeout is how long a down Node
                            may drain before the drain is skipped. Default 5m.
                          maxLength: 24
                          pattern: ^(never|([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+)$
                          type: string
                      type: object
                    name:
                      description: Name is for messages.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    repair:
                      description: PoolRepairPolicy is RepairPolicy without the settings
                        that concern the whole cluster.
                      properties:
                        backoff:
                          description: BackoffPolicy sets the waits in a MachineSet
                            whose replacements fail too.
                          properties:
                            initial:
                              description: Initial is the first wait. Default 1m.
                              maxLength: 24
                              pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                              type: string
                            max:
                              description: Max is where the doubling stops. Default
                                2h.
                              maxLength: 24
                              pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: initial must be above 0
                            rule: duration(self.?initial.orValue('1m')) > duration('0s')
                          - message: initial (default 1m) must not exceed max (default
                              2h)
                            rule: duration(self.?initial.orValue('1m')) <= duration(self.?max.orValue('2h'))
                        delay:
                          description: Delay is how long a Machine must have looked
                            lost.
                          maxLength: 24
                          pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        fenceAfter:
                          description: 'FenceAfter is how long a Node''s Lease may
                            stand still before it is fenced: never, or at least 30s.'
                          maxLength: 24
                          pattern: ^(never|([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+)$
                          type: string
                          x-kubernetes-validations:
                          - message: must be never, or at least 30s
                            rule: self == 'never' || duration(self) >= duration('30s')
                        healthCheckDeletes:
                          description: HealthCheckDeletes is Guard, Refuse or Allow.
                            It refuses also when this entry's own mode is Observe.
                          enum:
                          - Guard
                          - Refuse
                          - Allow
                          type: string
                        joinTimeout:
                          description: JoinTimeout is how long a new Machine may take
                            to join.
                          maxLength: 24
                          pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                          x-kubernetes-validations:
                          - message: must be above 0
                            rule: duration(self) > duration('0s')
                        maxInFlight:
                          description: MaxInFlight is how many repairs of one MachineSet
                            may await a replacement, and how many fences may be under
                            way.
                          format: int32
                          maximum: 1000000
                          minimum: 1
                          type: integer
                        mode:
                          description: Mode is Act or Observe. The cluster's Observe
                            overrides it.
                          enum:
                          - Act
                          - Observe
                          type: string
                        orphanNodeAfter:
                          description: OrphanNodeAfter is how long a Node whose Machine
                            is gone must be down before it is deleted.
                          maxLength: 24
                          pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        rebootGrace:
                          description: RebootGrace is how long a Machine gets to come
                            back after a fence, or when only the provider says that
                            it is lost.
                          maxLength: 24
                          pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        release:
                          description: Release is Proved or Never.
                          enum:
                          - Proved
                          - Never
                          type: string
                      type: object
                    selector:
                      description: Selector picks Machines by their labels. An empty
                        one picks all that no earlier entry has.
                      properties:
                        matchExpressions:
                          items:
                            description: LabelRequirement is one of a selector's expressions.
                            properties:
                              key:
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 100
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values, and the other operators
                                take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxProperties: 16
                          type: object
                      type: object
                  required:
                  - name
                  - selector
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: each entry needs a name of its own
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
              repair:
                description: RepairPolicy configures replacement and finalization.
                properties:
                  backoff:
                    description: BackoffPolicy sets the waits in a MachineSet whose
                      replacements fail too.
                    properties:
                      initial:
                        description: Initial is the first wait. Default 1m.
                        maxLength: 24
                        pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      max:
                        description: Max is where the doubling stops. Default 2h.
                        maxLength: 24
                        pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: initial must be above 0
                      rule: duration(self.?initial.orValue('1m')) > duration('0s')
                    - message: initial (default 1m) must not exceed max (default 2h)
                      rule: duration(self.?initial.orValue('1m')) <= duration(self.?max.orValue('2h'))
                  delay:
                    description: Delay is how long a Machine must have looked lost.
                      Default 10s.
                    maxLength: 24
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  fenceAfter:
                    description: |-
                      FenceAfter is how long a Node's Lease may stand still before its instance is switched off, its workload released and
                      the instance switched on again: never (the default), or at least 30s.
                    maxLength: 24
                    pattern: ^(never|([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                    x-kubernetes-validations:
                    - message: must be never, or at least 30s
                      rule: self == 'never' || duration(self) >= duration('30s')
                  healthCheckDeletes:
                    description: HealthCheckDeletes is Guard (the default), Refuse
                      or Allow.
                    enum:
                    - Guard
                    - Refuse
                    - Allow
                    type: string
                  joinTimeout:
                    description: JoinTimeout is how long a new Machine may take to
                      join, before it is reported and its repair is no longer in flight.
                      Default 30m.
                    maxLength: 24
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be above 0
                      rule: duration(self) > duration('0s')
                  maxInFlight:
                    description: MaxInFlight is how many repairs of one MachineSet
                      may await a replacement, and how many fences may be under way.
                      Default 3.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  maxPerHour:
                    description: MaxPerHour limits Machine deletions in the cluster.
                      A pool's first in an hour is always allowed. Default 60.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  mode:
                    description: Mode is Act (the default) or Observe, which records
                      what would be done and changes nothing.
                    enum:
                    - Act
                    - Observe
                    type: string
                  orphanNodeAfter:
                    description: OrphanNodeAfter is how long a Node whose Machine
                      is gone must be down before it is deleted. Default 10m.
                    maxLength: 24
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  rebootGrace:
                    description: RebootGrace is how long a Machine gets to come back
                      after a fence, or when only the provider says that it is lost.
                      Default 10m.
                    maxLength: 24
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  release:
                    description: Release is Proved (the default) or Never.
                    enum:
                    - Proved
                    - Never
                    type: string
                  storm:
                    description: StormPolicy says how many lost Nodes point at the
                      network or the control plane, not at the machines.
                    properties:
                      minNodes:
                        description: MinNodes is the fewest lost Nodes that make a
                          storm. Default 3.
                        format: int32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      percent:
                        description: Percent is the share of a zone's or the cluster's
                          workers that a storm exceeds. Default 40.
                        format: int32
                        maximum: 100
                        minimum: 0
                        type: integer
                    type: object
                type: object
            type: object
          status:
            description: GuardPolicyStatus reports what needs attention. Its lists
              are cut short; its counts are not.
            properties:
              admissionMode:
                description: AdmissionMode is the admission mode in force.
                enum:
                - Enforce
                - Fix
                - Warn
                type: string
              conditions:
                description: Conditions are Ready, HealthChecksSafe and RepairsHeld.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              findingCount:
                description: FindingCount counts the findings of the background scan.
                format: int32
                type: integer
              findings:
                description: Findings lists them, the gravest first.
                items:
                  description: ScanFinding is a finding on a stored object.
                  properties:
                    action:
                      description: Action is what the finding leads to.
                      enum:
                      - Deny
                      - Warn
                      - Ignore
                      type: string
                    field:
                      description: Field is the path of the field at fault.
                      type: string
                    kind:
                      description: Kind is MachineHealthCheck or MachineSet.
                      type: string
                    message:
                      description: Message gives the value, its consequence and a
                        value that passes.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    rule:
                      description: Rule is the rule's id.
                      type: string
                  required:
                  - action
                  - kind
                  - message
                  - name
                  - rule
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              holdCount:
                description: HoldCount counts the objects in trouble that machineguard
                  is not acting on.
                format: int32
                type: integer
              holds:
                description: Holds lists them.
                items:
                  description: Hold says why machineguard is not acting on an object
                    in trouble.
                  properties:
                    kind:
                      description: Kind is Machine, MachineSet, MachineHealthCheck
                        or Node, or that of any object that cannot be read.
                      type: string
                    message:
                      description: Message explains it.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    reason:
                      description: Reason is a stable word for the cause.
                      type: string
                    until:
                      description: Until is when the hold ends, if it ends by itself.
                      format: date-time
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  is in force.
                format: int64
                minimum: 0
                type: integer
              repairMode:
                description: RepairMode is the repair mode in force.
                enum:
                - Act
                - Observe
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: the GuardPolicy must be named cluster
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/name: machineguard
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/name: machineguard
  name: rejections.machineguard.io
spec:
  group: machineguard.io
  names:
    kind: Rejection
    listKind: RejectionList
    plural: rejections
    singular: rejection
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.name
      name: Object
      type: string
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .spec.rules
      name: Rules
      type: string
    - jsonPath: .status.count
      name: Count
      type: integer
    - jsonPath: .status.lastSeen
      name: Last-Seen
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.kind
      name: Kind
      priority: 1
      type: string
    - jsonPath: .spec.findings[0].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rejection records a denied request. Repeats of it raise the count.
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
            description: RejectionSpec says who was denied what, and why.
            properties:
              findings:
                items:
                  description: Finding is one way in which a MachineHealthCheck breaks
                    a rule.
                  properties:
                    action:
                      description: Action is what the finding leads to.
                      enum:
                      - Deny
                      - Warn
                      - Ignore
                      type: string
                    field:
                      description: Field is the path of the field at fault.
                      type: string
                    message:
                      description: Message gives the value, its consequence and a
                        value that passes.
                      type: string
                    rule:
                      description: Rule is the rule's id.
                      type: string
                  required:
                  - action
                  - message
                  - rule
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              kind:
                description: Kind is MachineHealthCheck, MachineSet or Machine.
                type: string
              name:
                description: Name is the name of the denied object.
                type: string
              operation:
                description: Operation is CREATE, UPDATE or DELETE.
                type: string
              rules:
                description: Rules holds the ids of the rules that denied it, separated
                  by commas.
                type: string
              submittedSpec:
                description: SubmittedSpec is the denied spec as JSON text, cut short
                  if it is long.
                type: string
              user:
                description: User sent the request.
                type: string
            required:
            - kind
            - name
            - operation
            - rules
            - user
            type: object
          status:
            description: Status is no subresource, so that a new Rejection takes one
              write.
            properties:
              count:
                format: int64
                type: integer
              firstSeen:
                format: date-time
                type: string
              lastRequestUID:
                description: LastRequestUID finds the latest counted request in the
                  audit log.
                type: string
              lastSeen:
                format: date-time
                type: string
            required:
            - count
            - firstSeen
            - lastSeen
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/name: machineguard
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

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
    - name: Window
      type: string
      jsonPath: .status.window
    - name: Closure
      type: string
      jsonPath: .status.closure.summary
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
            description: The terms on which the machine runs tasks.
            properties:
              start:
                description: A ClassAd expression that must be true of a Job for its
                  tasks to start on the machine. Running tasks are not evicted when
                  it becomes false. Defaults to true.
                maxLength: 8192
                x-kubernetes-preserve-unknown-fields: true
              rank:
                description: A ClassAd expression that says which Jobs the machine
                  prefers. Free room on the machine goes first to the Job with the
                  highest value, if that value is above 0. Defaults to 0.
                maxLength: 8192
                x-kubernetes-preserve-unknown-fields: true
              rankPreempts:
                description: If true, a waiting Job that the machine ranks above 0
                  may preempt running tasks that the machine ranks lower. Those tasks
                  are evicted after their retirement time. Defaults to false.
                type: boolean
              preempt:
                description: A ClassAd expression that says when to evict a running
                  task. If it is true of a task, the task is evicted once its retirement
                  time is over. A task of which it is already true does not start.
                  Defaults to false.
                maxLength: 8192
                x-kubernetes-preserve-unknown-fields: true
              chargeFactor:
                description: A ClassAd expression that multiplies what a Job's task
                  on the machine counts toward fair share, quotas and ceilings. With
                  0 the task is free. A value that is not a number from 0 to 1000
                  counts as 1. Defaults to 1.
                maxLength: 8192
                x-kubernetes-preserve-unknown-fields: true
              retirementTime:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: How long each task may run, counted from its start, before
                  it can be evicted because of `rank`, fair share or `preempt`. Defaults
                  to 1h.
                maxLength: 64
                x-kubernetes-int-or-string: true
              vacateTime:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: How long an evicted task has between SIGTERM and SIGKILL.
                  A Job's pod template may set a shorter grace period, but not a longer
                  one. Defaults to 2m.
                maxLength: 64
                x-kubernetes-int-or-string: true
              attributes:
                description: Custom attributes for the machine's ad, which is the
                  set of attributes that ClassAd expressions can read. A value is
                  a string, a number, a boolean or a list of those. The names of built-in
                  attributes are refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              dedicated:
                description: Dedicates the machine to the Jobs whose `dedicatedHost`
                  has this value. Kuntur also taints the node with the value. An empty
                  string means that the machine is not dedicated.
                maxLength: 63
                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                type: string
              deniedDataClasses:
                description: The data classes that the machine refuses. A task that
                  carries one of them never runs here. The machine also refuses those
                  that are denied by any machine class that selects its node. The
                  rule does not cover pods that Kuntur does not schedule.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 256
                type: array
              timeZone:
                description: The machine's time zone, as an IANA name such as Europe/Berlin.
                  It applies to `windows` and to the attributes ClockMin and ClockDay.
                  Defaults to UTC.
                maxLength: 64
                type: string
              windows:
                description: The periods in which tasks may run on the machine, by
                  day of the week or by date. Windows that touch or overlap are merged.
                  If the list is absent or empty, tasks may run at any time.
                items:
                  properties:
                    days:
                      description: The days on which the window opens, such as `[Mon-Fri]`
                        or `[Sat, Sunday]`. Defaults to every day.
                      x-kubernetes-preserve-unknown-fields: true
                    dates:
                      description: The dates on which the window opens, such as `[2027-12-24,
                        2027-12-27..2027-12-31]`, instead of `days`. A range includes
                        both of its ends. A window may have up to 1,000 dates.
                      x-kubernetes-preserve-unknown-fields: true
                    from:
                      description: The time of day at which the window opens, such
                        as "18:00". Defaults to midnight.
                      x-kubernetes-int-or-string: true
                    to:
                      description: The time of day at which the window closes, such
                        as "08:00". If this is not later than `from`, the window closes
                        on the next day. Defaults to midnight.
                      x-kubernetes-int-or-string: true
                  type: object
                maxItems: 64
                type: array
              ownerIdle:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: How long the machine's owner must have been idle before
                  tasks may run, as reported by `kuntur agent`. If the report is missing
                  or stale, the owner counts as present. If the field is absent or
                  0, the owner is ignored.
                maxLength: 64
                x-kubernetes-int-or-string: true
              devices:
                items:
                  type: string
                maxItems: 64
                type: array
                description: The extended resources that are scarce devices, such
                  as nvidia.com/gpu. A task that uses none of them runs on the machine
                  only as a last resort. By default they are GPUs, MIG slices, and
                  other resources of which the machine has only a few, except network
                  interfaces and device files. An empty list means none.
              keepPerDevice:
                properties:
                  cpu:
                    x-kubernetes-preserve-unknown-fields: true
                    description: The cores to keep for each free device, such as 4
                      or 500m. Defaults to three quarters of the machine's cores divided
                      by its devices, and at most 8.
                  memory:
                    x-kubernetes-preserve-unknown-fields: true
                    description: The memory to keep for each free device, such as
                      32Gi. Defaults to three quarters of the machine's memory divided
                      by its devices, and at most 64Gi.
                type: object
                description: The CPU and memory that tasks which use none of the machine's
                  `devices` must leave for each free device. Set both to 0 to keep
                  nothing.
              maxBorrowTime:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: A task whose `maxRuntime` is at most this long may use
                  the room that is kept for free devices, while no task waits for
                  those devices. 0 turns borrowing off. Defaults to 30m.
                maxLength: 64
                x-kubernetes-int-or-string: true
              bindDirectly:
                description: If true, a task's pod that needs nothing from kube-scheduler
                  is created with `nodeName` set. That skips other pods' anti-affinity
                  and the cluster's own scheduler plug-ins. Defaults to false.
                type: boolean
              closures:
                description: The machine's planned downtimes. Before a closure, the
                  machine starts only tasks that are expected to end in time and `resumable`
                  ones. A task with no estimate starts only if the closure is more
                  than a day away. The closures of the machine's class apply as well
                  as its own.
                items:
                  properties:
                    from:
                      description: The time at which the machine closes and evicts
                        its tasks, such as 2027-03-02T08:00:00Z.
                      type: string
                    to:
                      type: string
                      description: The time at which the machine opens again. Without
                        it, the machine stays closed until the entry is removed.
                    reason:
                      description: A few words on why the machine closes. Users see
                        them.
                      maxLength: 200
                      type: string
                  required:
                  - from
                  type: object
                maxItems: 64
                type: array
              drain:
                type: boolean
                description: If true, the machine starts no new tasks and lets its
                  running tasks finish. If false, `drainBy` has no effect.
              drainBy:
                type: string
                description: The time at which the machine evicts its tasks and closes
                  until this field is removed, such as 2026-03-02T09:00:00Z. Until
                  then, it takes tasks as it does before a closure, unless `drain`
                  is true.
            type: object
          status:
            description: The machine as the scheduler sees it.
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              state:
                description: 'The state of the machine: Unclaimed (open, with no tasks),
                  Claimed (open, with tasks), Retiring (a task is due to be evicted),
                  Owner (outside its windows, or its owner is present), Draining (`drain`
                  is true, or a closure has begun), Quarantined, Offline or Invalid.'
                enum:
                - Unclaimed
                - Claimed
                - Retiring
                - Owner
                - Draining
                - Quarantined
                - Offline
                - Invalid
                type: string
              reason:
                type: string
                description: Why the machine starts no tasks, or only some tasks.
              class:
                type: string
                description: The name of the entry in the Policy's `machineClasses`
                  from which the machine takes its terms.
              free:
                additionalProperties:
                  type: string
                type: object
                description: The node's allocatable resources, minus the requests
                  of every unfinished pod on it. Pods that Kuntur did not create count
                  too.
              kept:
                additionalProperties:
                  type: string
                type: object
                description: The part of `free` that is set aside for waiting tasks
                  that have a nomination on the machine.
              headroom:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                type: object
                description: The part of `free` that the machine keeps for each job
                  class that has a `headroom`.
              hostPorts:
                items:
                  properties:
                    number:
                      description: The port's number.
                      type: integer
                    protocol:
                      description: TCP, UDP or SCTP.
                      type: string
                    address:
                      description: The node's address on which the port is held. 0.0.0.0
                        stands for all of its addresses.
                      type: string
                  required:
                  - number
                  - protocol
                  - address
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                description: The host ports that pods hold on the node, and those
                  that are set aside for nominated tasks.
              owner:
                enum:
                - Away
                - Present
                - Unknown
                type: string
                description: Whether the machine's owner is Away or Present. The value
                  is Unknown if the agent is not reporting. It is set only if the
                  machine's terms include `ownerIdle`.
              node:
                properties:
                  allocatable:
                    additionalProperties:
                      type: string
                    description: The resources that the node has available for pods.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: The node's labels.
                    type: object
                    x-kubernetes-map-type: atomic
                  taints:
                    description: The node's taints that keep pods off it.
                    items:
                      properties:
                        key:
                          description: The key of the taint.
                          type: string
                        value:
                          description: The value of the taint.
                          type: string
                        effect:
                          description: 'The effect of the taint: NoSchedule or NoExecute.'
                          type: string
                      required:
                      - key
                      - value
                      - effect
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  ready:
                    description: Whether the node is ready.
                    type: boolean
                  cordoned:
                    description: Whether the node is cordoned.
                    type: boolean
                  removal:
                    enum:
                    - Planned
                    - Imminent
                    - Done
                    type: string
                    description: 'Set if the node is going away: Planned (its tasks
                      may finish), Imminent (it has only moments left) or Done (it
                      has been switched off).'
                required:
                - allocatable
                - labels
                - taints
                - ready
                - cordoned
                type: object
                description: A copy of the facts about the Node that matchmaking needs,
                  for users who may not read Nodes.
                x-kubernetes-preserve-unknown-fields: true
              tasks:
                description: The number of tasks whose pod is starting, running or
                  stopping on the machine.
                type: integer
              window:
                type: string
                description: When the machine's window next opens or closes, as text
                  in the machine's own time zone.
              windowOpens:
                format: date-time
                type: string
                description: The time at which the next window opens. It is set only
                  while no window is open.
              windowCloses:
                format: date-time
                type: string
                description: The time at which the current window closes or, if none
                  is open, the next one.
              closure:
                properties:
                  from:
                    description: The time at which the machine closes, or closed.
                    format: date-time
                    type: string
                  to:
                    format: date-time
                    type: string
                    description: The time at which the machine opens again, if that
                      is planned.
                  reason:
                    type: string
                    description: The closure's reason, or `drainBy`.
                  begun:
                    description: Whether the closure is in force.
                    type: boolean
                  summary:
                    description: The times and the reason in one line, in the machine's
                      own time zone.
                    type: string
                required:
                - from
                - begun
                - summary
                type: object
                description: The closure that is in force or, if none is, the next
                  one. `drainBy` counts as a closure with no end, and closures that
                  touch or overlap are shown as one.
                x-kubernetes-preserve-unknown-fields: true
              quarantines:
                items:
                  properties:
                    namespace:
                      description: The namespace whose tasks kept failing on the machine.
                      type: string
                    until:
                      description: The time at which the quarantine ends. The entry
                        stays in the list until one of the namespace's tasks succeeds
                        on the machine.
                      format: date-time
                      type: string
                    times:
                      description: How many times in a row the machine has been quarantined
                        for the namespace. Each quarantine lasts twice as long as
                        the one before.
                      type: integer
                    forAll:
                      description: Whether the quarantine keeps the tasks of all namespaces
                        off the machine.
                      type: boolean
                  required:
                  - namespace
                  - until
                  - times
                  - forAll
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 10000
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                x-kubernetes-list-type: map
                description: The machine's quarantines, one for each namespace whose
                  tasks kept failing here. To end them early, annotate the Machine
                  with kuntur.dev/lift-quarantine=true.
              ad:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The machine's attributes as ClassAd expressions see them,
                  except for the labels and the attributes that change with time.
                x-kubernetes-map-type: atomic
              validTerms:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The last valid value of each field of the spec. While
                  a field has a mistake, its value here stays in force.
                x-kubernetes-map-type: atomic
              conditions:
                items:
                  properties:
                    type:
                      description: The name of the condition, such as Complete or
                        Valid.
                      type: string
                    status:
                      description: 'Whether the condition holds: True, False or Unknown.'
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: One word that says why the condition has this status.
                      type: string
                    message:
                      description: A readable explanation of `reason`.
                      type: string
                    lastTransitionTime:
                      description: The time at which `status` last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that this condition
                        describes.
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                description: The condition Valid, which says whether the machine's
                  terms can be used.
            type: object
            x-kubernetes-preserve-unknown-fields: true

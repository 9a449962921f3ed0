# Generated from operator/kuntur/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.kuntur.dev
spec:
  group: kuntur.dev
  scope: Cluster
  names:
    kind: Policy
    plural: policies
    singular: policy
    shortNames:
    - kpolicy
    - kpolicies
    categories:
    - kuntur
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Valid
      type: string
      jsonPath: .status.conditions[?(@.type=="Valid")].status
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Valid")].message
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The settings of the whole pool. A cluster has one Policy, named
          default.
        properties:
          spec:
            description: Which nodes form the pool, and how the pool is shared.
            properties:
              nodeSelector:
                properties:
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: The labels that a node must have in order to be selected.
                    type: object
                  matchExpressions:
                    description: Requirements on a node's labels. A node is selected
                      only if it meets all of them.
                    items:
                      properties:
                        key:
                          description: The key of the node label to test.
                          type: string
                        operator:
                          description: The test to apply. In and NotIn compare the
                            label's value with `values`. Exists and DoesNotExist test
                            whether the node has the label.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values with which In and NotIn compare
                            the label. The other operators take no values.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                type: object
                description: Selects the nodes that form the pool. By default, all
                  nodes are selected.
              defaultImage:
                maxLength: 1024
                minLength: 1
                type: string
                description: The image for `kuntur run`, and for HTCondor files that
                  name none, when the user gives no `--image`.
              images:
                description: Registry images that replace the `.sif` files, `/cvmfs`
                  folders and `oras://` images of HTCondor submit files. The first
                  rule whose pattern matches is used.
                items:
                  properties:
                    pattern:
                      description: The image as HTCondor submit files name it, such
                        as `/cvmfs/images.example.org/*`. The pattern may have one
                        `*`, which matches any text.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[^*]*\*?[^*]*$
                      type: string
                    image:
                      description: The image in a registry that has the same software.
                        A `*` stands for the text that the pattern's `*` matched.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[-\w./:@]*\*?[-\w./:@]*$
                      type: string
                  required:
                  - pattern
                  - image
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - pattern
                x-kubernetes-list-type: map
              urlSchemes:
                additionalProperties:
                  maxLength: 1024
                  pattern: ^(http|https|s3|file)://[^\s?#]+$
                  type: string
                description: Lets inputs use URLs with other schemes than `http`,
                  `https`, `s3` and `file`. Each key is a scheme, such as `osdf`,
                  and its value is the start of the URL that replaces `osdf://`.
                maxProperties: 100
                type: object
              fairShare:
                properties:
                  submitter:
                    description: 'What counts as one submitter, which is the unit
                      that gets a fair share: each Namespace (the default), each User
                      (named namespace/user) or each Job (named namespace/job). User
                      and Job trust people not to gain extra shares by using more
                      user names or more Jobs.'
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be one of Namespace, User, Job
                      rule: self.lowerAscii() in ['namespace', 'user', 'job']
                  halfLife:
                    anyOf:
                    - enum:
                      - a duration longer than 0; write 90s, 1h30m, 2d or whole seconds
                    - not:
                        not:
                          allOf:
                          - pattern: '[1-9]'
                          minimum: 1
                          pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                            *){1,4}) *$
                    description: How quickly past usage is forgotten. After this long,
                      usage counts half as much toward a submitter's priority. Defaults
                      to 24h.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                  defaultPriorityFactor:
                    description: The priority factor of a submitter that gets none
                      from `submitters`. Defaults to 1000.
                    exclusiveMinimum: true
                    maximum: 1000000000000.0
                    type: number
                    minimum: 0
                  jobOrder:
                    description: How a user's part of a submitter's share is divided
                      among that user's Jobs of equal priority. Share (the default)
                      divides it equally. FIFO serves the oldest Job first.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be one of Share, FIFO
                      rule: self.lowerAscii() in ['share', 'fifo']
                  resourceWeights:
                    additionalProperties:
                      maximum: 1000000000000.0
                      minimum: 0
                      type: number
                    description: 'The weight of each resource: per core for CPU, per
                      GiB for memory and storage, and per unit for the rest. A task''s
                      weight, which is what it costs in fair share, is the sum of
                      its requests times these weights, and is at least 0.01. Setting
                      this field replaces the whole default, which is cpu 1, nvidia.com/gpu
                      8 and amd.com/gpu 8, with memory charged as the cores that it
                      leaves idle.'
                    type: object
                type: object
                description: 'The settings for fair share: who gets a share, what
                  a task costs, and how long past usage counts.'
              submitters:
                description: The priority factors, ceilings and limits of individual
                  submitters.
                items:
                  properties:
                    name:
                      description: The name of the submitter, written as namespace,
                        namespace/user or namespace/job.
                      maxLength: 320
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(/.+)?$
                      type: string
                    priorityFactor:
                      exclusiveMinimum: true
                      maximum: 1000000000000.0
                      type: number
                      description: The number by which the submitter's priority is
                        multiplied. A submitter with a lower factor gets a larger
                        share. A namespace's factor is the default for the submitters
                        in that namespace.
                      minimum: 0
                    ceiling:
                      maximum: 1000000000000.0
                      minimum: 0
                      type: number
                      description: The maximum total weight of tasks that the submitter
                        may have at the same time (see `fairShare.resourceWeights`).
                        A namespace's ceiling limits the sum over all its submitters.
                    limits:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: 'The most that the submitter''s tasks may request
                        at the same time, such as {cpu: 200, memory: 1Ti}. The key
                        `tasks` counts tasks. A namespace''s limits apply to the sum
                        over all its submitters.'
                      maxProperties: 64
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 10000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              groups:
                description: The groups among which the pool is divided by quota.
                  Groups can be nested to form a tree.
                items:
                  properties:
                    name:
                      description: 'The name of the group. Dots express nesting: a.b
                        is a child of the group a, which must be listed too.'
                      maxLength: 253
                      pattern: ^[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+){0,15}$
                      type: string
                    quota:
                      description: The group's part of the pool, either as a total
                        weight of tasks such as 200, or as a percentage of the parent
                        group such as "60%". At the top level, a percentage refers
                        to the machines that can take work now. The quota applies
                        to the cores and to each kind of device separately. If the
                        quotas of a parent's children add up to more than the parent
                        has, they are scaled down.
                      x-kubernetes-preserve-unknown-fields: true
                    acceptSurplus:
                      description: If true, the group may exceed its quota by using
                        room that other groups leave free. If false, the quota is
                        a hard limit. Defaults to true.
                      type: boolean
                    namespaces:
                      description: The namespaces that belong to the group. A Job
                        is charged to the first group that lists its namespace, unless
                        its `accountingGroup` names another.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      type: array
                    limits:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: 'The most that the tasks of the group and of its
                        children may request at the same time, such as {nvidia.com/gpu:
                        16}. The key `tasks` counts tasks.'
                      maxProperties: 64
                      type: object
                  required:
                  - name
                  - quota
                  type: object
                maxItems: 2000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              jobClasses:
                description: The job classes, each of which gives the same run times,
                  limits and precedence to the Jobs in it.
                items:
                  properties:
                    name:
                      description: The name by which a Job's `jobClass` refers to
                        the class.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    default:
                      type: boolean
                      description: If true, the Jobs that name no class are in this
                        one. Several classes may be defaults if they have different
                        `namespaces`, and a class that lists a Job's namespace then
                        goes before one that lists none. Defaults to false.
                    defaultRuntime:
                      anyOf:
                      - enum:
                        - a duration longer than 0; write 90s, 1h30m, 2d or whole
                          seconds
                      - not:
                          not:
                            allOf:
                            - pattern: '[1-9]'
                            minimum: 1
                            pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                              *){1,4}) *$
                      maxLength: 64
                      x-kubernetes-int-or-string: true
                      description: The `maxRuntime` of the class's Jobs that set none.
                        Defaults to the class's `maxRuntime`.
                    maxRuntime:
                      anyOf:
                      - enum:
                        - a duration longer than 0; write 90s, 1h30m, 2d or whole
                          seconds
                      - not:
                          not:
                            allOf:
                            - pattern: '[1-9]'
                            minimum: 1
                            pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                              *){1,4}) *$
                      maxLength: 64
                      x-kubernetes-int-or-string: true
                      description: The longest `maxRuntime` that a Job of the class
                        may ask for. A Job that asks for more is held. By default,
                        there is no limit.
                    express:
                      description: If true, the class's tasks take the next free room
                        ahead of fair share. They stay within every limit and hard
                        quota, and are charged as usual. Defaults to false.
                      type: boolean
                    limits:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: 'The most that all the tasks of the class may request
                        at the same time, such as {nvidia.com/gpu: 4}. The key `tasks`
                        counts tasks.'
                      maxProperties: 64
                      type: object
                    submitterLimits:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: 'The most that each submitter''s tasks of the class
                        may request at the same time, such as {tasks: 2}.'
                      maxProperties: 64
                      type: object
                    headroom:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: 'The room that is kept free for the class, such
                        as {cpu: 16, nvidia.com/gpu: 1}. The class''s running tasks
                        count toward it.'
                      maxProperties: 64
                      type: object
                    namespaces:
                      description: The namespaces whose Jobs may use the class. By
                        default, all may.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      maxItems: 10000
                      type: array
                    nodeSelector:
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: The labels that a node must have in order to
                            be selected.
                          type: object
                        matchExpressions:
                          description: Requirements on a node's labels. A node is
                            selected only if it meets all of them.
                          items:
                            properties:
                              key:
                                description: The key of the node label to test.
                                type: string
                              operator:
                                description: The test to apply. In and NotIn compare
                                  the label's value with `values`. Exists and DoesNotExist
                                  test whether the node has the label.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values with which In and NotIn compare
                                  the label. The other operators take no values.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                      type: object
                      description: Selects the nodes on which the class's tasks may
                        run. By default, all nodes are selected.
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              preemption:
                properties:
                  fairShare:
                    description: If true, running tasks may be evicted to give a submitter
                      its fair share or a group its quota. A task is evicted only
                      after its retirement time. Defaults to false.
                    type: boolean
                  requirements:
                    description: A ClassAd expression that must be true for a task
                      to be evicted for another submitter of the same group. MY is
                      the machine that runs the task, and TARGET is the waiting Job.
                      Defaults to `RemoteUserPrio > 1.2 * SubmitterUserPrio`.
                    maxLength: 8192
                    x-kubernetes-preserve-unknown-fields: true
                  rank:
                    maxLength: 8192
                    x-kubernetes-preserve-unknown-fields: true
                    description: A ClassAd expression that orders the tasks that could
                      be evicted. The task with the highest value is evicted first.
                      By default, Kuntur takes the submitter with the worst priority,
                      and of its tasks those of the Job with the lowest `priority`,
                      then `resumable` ones, and then the youngest.
                  patience:
                    anyOf:
                    - enum:
                      - a duration; write 90s, 1h30m, 2d or whole seconds
                    - not:
                        not:
                          minimum: 0
                          pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                            *){1,4}) *$
                    description: Nothing is evicted for fair share if enough room
                      is expected to become free within this time. 0 means that Kuntur
                      does not wait. Defaults to 30m.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                  protectedTime:
                    anyOf:
                    - enum:
                      - a duration; write 90s, 1h30m, 2d or whole seconds
                    - not:
                        not:
                          minimum: 0
                          pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                            *){1,4}) *$
                    description: How long another controller's pod that nothing would
                      recreate, such as a bare pod, is safe from preemption, counted
                      from its start. Defaults to 24h.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                type: object
                description: Whether and how running tasks are evicted for the sake
                  of fair share.
              claimWorklife:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: How long a submitter may keep room on a machine, counted
                  from when it got the room. During this time, when one of its tasks
                  finishes, its next task takes the room without competing for it.
                  Defaults to 0.
                maxLength: 64
                x-kubernetes-int-or-string: true
              reserveAfter:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: How long a task must wait, while smaller tasks start
                  on machines that it could use, before it may reserve a machine.
                  Defaults to 10m.
                maxLength: 64
                x-kubernetes-int-or-string: true
              concurrencyLimits:
                additionalProperties:
                  maximum: 1000000000000.0
                  minimum: 0
                  type: number
                description: 'The total amount of each thing that tasks share across
                  the pool, such as {matlab: 10} for ten software licences. A Job
                  says in its own `concurrencyLimits` how much each task takes.'
                maxProperties: 1000
                type: object
              lostAfter:
                anyOf:
                - enum:
                  - a duration longer than 0; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      allOf:
                      - pattern: '[1-9]'
                      minimum: 1
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: How long a node may be not ready before its tasks are
                  requeued. While most nodes are not ready, tasks are requeued slowly.
                  While no node is ready, none are requeued. Defaults to 10m.
                maxLength: 64
                x-kubernetes-int-or-string: true
              startTimeout:
                anyOf:
                - enum:
                  - a duration longer than 0; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      allOf:
                      - pattern: '[1-9]'
                      minimum: 1
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: How long a task's pod may take to start a container,
                  for example while it waits for a volume or pulls an image. After
                  this time the attempt is withdrawn, which uses no retry. The time
                  does not run while an init container runs, and starts again when
                  one ends. Defaults to 15m.
                maxLength: 64
                x-kubernetes-int-or-string: true
              priorityClasses:
                description: The Kubernetes PriorityClasses that the pod template
                  of a Job may name.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                type: array
              dataClasses:
                description: The kinds of data that Jobs may carry and Machines may
                  deny.
                items:
                  properties:
                    name:
                      description: The name by which Jobs and Machines refer to the
                        data class.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespaces:
                      description: The namespaces whose Jobs always carry this data
                        class, even if they do not list it.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      type: array
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              quarantine:
                properties:
                  failures:
                    description: The minimum number of tasks that must fail in a row
                      on one machine, while their Jobs run well elsewhere, before
                      the machine is quarantined. 0 turns off both quarantine and
                      the slowing of suspect machines. Defaults to 5.
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  duration:
                    anyOf:
                    - enum:
                      - a duration longer than 0; write 90s, 1h30m, 2d or whole seconds
                    - not:
                        not:
                          allOf:
                          - pattern: '[1-9]'
                          minimum: 1
                          pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                            *){1,4}) *$
                    description: How long the first quarantine of a machine lasts.
                      Each repeat lasts twice as long as the one before. Defaults
                      to 1h.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                type: object
                description: When, and for how long, a machine on which tasks keep
                  failing is kept from starting them.
              machineClasses:
                description: The machine classes, each of which gives the same terms
                  to a set of nodes. A node takes its terms from the first class that
                  selects it.
                items:
                  properties:
                    name:
                      description: The name of the machine class. Each Machine of
                        the class shows it in `status.class`.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    nodeSelector:
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: The labels that a node must have in order to
                            be selected.
                          type: object
                        matchExpressions:
                          description: Requirements on a node's labels. A node is
                            selected only if it meets all of them.
                          items:
                            properties:
                              key:
                                description: The key of the node label to test.
                                type: string
                              operator:
                                description: The test to apply. In and NotIn compare
                                  the label's value with `values`. Exists and DoesNotExist
                                  test whether the node has the label.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values with which In and NotIn compare
                                  the label. The other operators take no values.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                      type: object
                      description: Selects the nodes that belong to the class. By
                        default, all nodes are selected.
                    spec:
                      description: The terms for the machines of the class. A Machine
                        can override them field by field.
                      properties:
                        start:
                          description: A ClassAd expression that must be true of a
                            Job for its tasks to start on the machine. Running tasks
                            are not evicted when it becomes false. Defaults to true.
                          maxLength: 8192
                          x-kubernetes-preserve-unknown-fields: true
                        rank:
                          description: A ClassAd expression that says which Jobs the
                            machine prefers. Free room on the machine goes first to
                            the Job with the highest value, if that value is above
                            0. Defaults to 0.
                          maxLength: 8192
                          x-kubernetes-preserve-unknown-fields: true
                        rankPreempts:
                          description: If true, a waiting Job that the machine ranks
                            above 0 may preempt running tasks that the machine ranks
                            lower. Those tasks are evicted after their retirement
                            time. Defaults to false.
                          type: boolean
                        preempt:
                          description: A ClassAd expression that says when to evict
                            a running task. If it is true of a task, the task is evicted
                            once its retirement time is over. A task of which it is
                            already true does not start. Defaults to false.
                          maxLength: 8192
                          x-kubernetes-preserve-unknown-fields: true
                        chargeFactor:
                          description: A ClassAd expression that multiplies what a
                            Job's task on the machine counts toward fair share, quotas
                            and ceilings. With 0 the task is free. A value that is
                            not a number from 0 to 1000 counts as 1. Defaults to 1.
                          maxLength: 8192
                          x-kubernetes-preserve-unknown-fields: true
                        retirementTime:
                          anyOf:
                          - enum:
                            - a duration; write 90s, 1h30m, 2d or whole seconds
                          - not:
                              not:
                                minimum: 0
                                pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})?
                                  *[dhmsDHMS] *){1,4}) *$
                          description: How long each task may run, counted from its
                            start, before it can be evicted because of `rank`, fair
                            share or `preempt`. Defaults to 1h.
                          maxLength: 64
                          x-kubernetes-int-or-string: true
                        vacateTime:
                          anyOf:
                          - enum:
                            - a duration; write 90s, 1h30m, 2d or whole seconds
                          - not:
                              not:
                                minimum: 0
                                pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})?
                                  *[dhmsDHMS] *){1,4}) *$
                          description: How long an evicted task has between SIGTERM
                            and SIGKILL. A Job's pod template may set a shorter grace
                            period, but not a longer one. Defaults to 2m.
                          maxLength: 64
                          x-kubernetes-int-or-string: true
                        attributes:
                          description: Custom attributes for the machine's ad, which
                            is the set of attributes that ClassAd expressions can
                            read. A value is a string, a number, a boolean or a list
                            of those. The names of built-in attributes are refused.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        dedicated:
                          description: Dedicates the machine to the Jobs whose `dedicatedHost`
                            has this value. Kuntur also taints the node with the value.
                            An empty string means that the machine is not dedicated.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        deniedDataClasses:
                          description: The data classes that the machine refuses.
                            A task that carries one of them never runs here. The machine
                            also refuses those that are denied by any machine class
                            that selects its node. The rule does not cover pods that
                            Kuntur does not schedule.
                          items:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          maxItems: 256
                          type: array
                        timeZone:
                          description: The machine's time zone, as an IANA name such
                            as Europe/Berlin. It applies to `windows` and to the attributes
                            ClockMin and ClockDay. Defaults to UTC.
                          maxLength: 64
                          type: string
                        windows:
                          description: The periods in which tasks may run on the machine,
                            by day of the week or by date. Windows that touch or overlap
                            are merged. If the list is absent or empty, tasks may
                            run at any time.
                          items:
                            properties:
                              days:
                                description: The days on which the window opens, such
                                  as `[Mon-Fri]` or `[Sat, Sunday]`. Defaults to every
                                  day.
                                x-kubernetes-preserve-unknown-fields: true
                              dates:
                                description: The dates on which the window opens,
                                  such as `[2027-12-24, 2027-12-27..2027-12-31]`,
                                  instead of `days`. A range includes both of its
                                  ends. A window may have up to 1,000 dates.
                                x-kubernetes-preserve-unknown-fields: true
                              from:
                                description: The time of day at which the window opens,
                                  such as "18:00". Defaults to midnight.
                                x-kubernetes-int-or-string: true
                              to:
                                description: The time of day at which the window closes,
                                  such as "08:00". If this is not later than `from`,
                                  the window closes on the next day. Defaults to midnight.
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
                                pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})?
                                  *[dhmsDHMS] *){1,4}) *$
                          description: How long the machine's owner must have been
                            idle before tasks may run, as reported by `kuntur agent`.
                            If the report is missing or stale, the owner counts as
                            present. If the field is absent or 0, the owner is ignored.
                          maxLength: 64
                          x-kubernetes-int-or-string: true
                        devices:
                          items:
                            type: string
                          maxItems: 64
                          type: array
                          description: The extended resources that are scarce devices,
                            such as nvidia.com/gpu. A task that uses none of them
                            runs on the machine only as a last resort. By default
                            they are GPUs, MIG slices, and other resources of which
                            the machine has only a few, except network interfaces
                            and device files. An empty list means none.
                        keepPerDevice:
                          properties:
                            cpu:
                              x-kubernetes-preserve-unknown-fields: true
                              description: The cores to keep for each free device,
                                such as 4 or 500m. Defaults to three quarters of the
                                machine's cores divided by its devices, and at most
                                8.
                            memory:
                              x-kubernetes-preserve-unknown-fields: true
                              description: The memory to keep for each free device,
                                such as 32Gi. Defaults to three quarters of the machine's
                                memory divided by its devices, and at most 64Gi.
                          type: object
                          description: The CPU and memory that tasks which use none
                            of the machine's `devices` must leave for each free device.
                            Set both to 0 to keep nothing.
                        maxBorrowTime:
                          anyOf:
                          - enum:
                            - a duration; write 90s, 1h30m, 2d or whole seconds
                          - not:
                              not:
                                minimum: 0
                                pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})?
                                  *[dhmsDHMS] *){1,4}) *$
                          description: A task whose `maxRuntime` is at most this long
                            may use the room that is kept for free devices, while
                            no task waits for those devices. 0 turns borrowing off.
                            Defaults to 30m.
                          maxLength: 64
                          x-kubernetes-int-or-string: true
                        bindDirectly:
                          description: If true, a task's pod that needs nothing from
                            kube-scheduler is created with `nodeName` set. That skips
                            other pods' anti-affinity and the cluster's own scheduler
                            plug-ins. Defaults to false.
                          type: boolean
                        closures:
                          description: The machine's planned downtimes. Before a closure,
                            the machine starts only tasks that are expected to end
                            in time and `resumable` ones. A task with no estimate
                            starts only if the closure is more than a day away. The
                            closures of the machine's class apply as well as its own.
                          items:
                            properties:
                              from:
                                description: The time at which the machine closes
                                  and evicts its tasks, such as 2027-03-02T08:00:00Z.
                                type: string
                              to:
                                type: string
                                description: The time at which the machine opens again.
                                  Without it, the machine stays closed until the entry
                                  is removed.
                              reason:
                                description: A few words on why the machine closes.
                                  Users see them.
                                maxLength: 200
                                type: string
                            required:
                            - from
                            type: object
                          maxItems: 64
                          type: array
                        drain:
                          type: boolean
                          description: If true, the machine starts no new tasks and
                            lets its running tasks finish. If false, `drainBy` has
                            no effect.
                        drainBy:
                          type: string
                          description: The time at which the machine evicts its tasks
                            and closes until this field is removed, such as 2026-03-02T09:00:00Z.
                            Until then, it takes tasks as it does before a closure,
                            unless `drain` is true.
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              nodeGroups:
                description: The sets of alike nodes that an autoscaler can add. Kuntur
                  asks for such a node when a task lacks only a machine.
                items:
                  properties:
                    name:
                      description: The name of the node group, as messages and metrics
                        show it.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    max:
                      description: The most nodes that the group can have. Kuntur
                        asks for no node beyond this number.
                      maximum: 10000
                      minimum: 0
                      type: integer
                    labels:
                      additionalProperties:
                        type: string
                      description: The labels that every node of the group has. A
                        node belongs to the group if it has all of them. If that is
                        true of several groups, it belongs to the first of those that
                        list the most labels.
                      maxProperties: 64
                      minProperties: 1
                      type: object
                    resources:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: 'The room that one node has for tasks, such as
                        {cpu: 32, memory: 240Gi, nvidia.com/gpu: 4}. That is what
                        the node can allocate, less what its DaemonSets request.'
                      maxProperties: 64
                      type: object
                    taints:
                      description: The taints that every node of the group keeps after
                        it has started.
                      items:
                        properties:
                          key:
                            description: The key of the taint.
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          value:
                            description: The value of the taint. By default, it is
                              empty.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          effect:
                            description: The effect of the taint. Defaults to NoSchedule.
                            enum:
                            - NoSchedule
                            - PreferNoSchedule
                            - NoExecute
                            type: string
                        required:
                        - key
                        type: object
                      maxItems: 64
                      type: array
                    addTimeout:
                      anyOf:
                      - enum:
                        - a duration longer than 0; write 90s, 1h30m, 2d or whole
                          seconds
                      - not:
                          not:
                            allOf:
                            - pattern: '[1-9]'
                            minimum: 1
                            pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                              *){1,4}) *$
                      description: How long Kuntur waits for the group's next node
                        before it prefers other groups. Defaults to 15m.
                      maxLength: 64
                      x-kubernetes-int-or-string: true
                    simulated:
                      properties:
                        addAfter:
                          anyOf:
                          - enum:
                            - a duration; write 90s, 1h30m, 2d or whole seconds
                          - not:
                              not:
                                minimum: 0
                                pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})?
                                  *[dhmsDHMS] *){1,4}) *$
                          description: How long a node takes to become ready after
                            Kuntur has asked for it. Defaults to 2m.
                          maxLength: 64
                          x-kubernetes-int-or-string: true
                        removeAfter:
                          anyOf:
                          - enum:
                            - a duration; write 90s, 1h30m, 2d or whole seconds
                          - not:
                              not:
                                minimum: 0
                                pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})?
                                  *[dhmsDHMS] *){1,4}) *$
                          description: How long a node must be empty before it is
                            removed. Defaults to 10m.
                          maxLength: 64
                          x-kubernetes-int-or-string: true
                      type: object
                      description: The delays with which the simulator and the sandbox
                        add and remove the group's nodes. They have no effect on a
                        real cluster.
                  required:
                  - name
                  - max
                  - labels
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workSources:
                description: External queues that the operator asks for Jobs when
                  machines have room that no queued task can use.
                items:
                  properties:
                    name:
                      description: The name of the work source. Its Jobs carry the
                        name in the label kuntur.dev/source.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    url:
                      description: The URL to which the operator sends its POST requests.
                        The URL must not contain credentials, because many users may
                        read the Policy.
                      maxLength: 2000
                      pattern: ^https?://[^/@\s]+(/\S*)?$
                      type: string
                    tokenSecret:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                      description: The name of a Secret in the operator's namespace.
                        The value of its key `token` is sent to the work source as
                        a bearer token. By default, no token is sent.
                    allowInsecureToken:
                      description: If true, the token may be sent over plain HTTP
                        to an address other than loopback. Defaults to false.
                      type: boolean
                    namespace:
                      description: The namespace in which the work source's Jobs are
                        created.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    nodeSelector:
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: The labels that a node must have in order to
                            be selected.
                          type: object
                        matchExpressions:
                          description: Requirements on a node's labels. A node is
                            selected only if it meets all of them.
                          items:
                            properties:
                              key:
                                description: The key of the node label to test.
                                type: string
                              operator:
                                description: The test to apply. In and NotIn compare
                                  the label's value with `values`. Exists and DoesNotExist
                                  test whether the node has the label.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values with which In and NotIn compare
                                  the label. The other operators take no values.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                      type: object
                      description: Selects the machines whose free room is offered
                        to the work source. By default, all machines are selected.
                    interval:
                      anyOf:
                      - enum:
                        - a duration longer than 0; write 90s, 1h30m, 2d or whole
                          seconds
                      - not:
                          not:
                            allOf:
                            - pattern: '[1-9]'
                            minimum: 1
                            pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                              *){1,4}) *$
                      description: How long the operator waits before it asks the
                        work source again, after a request that brought nothing to
                        run. Defaults to 30s.
                      maxLength: 64
                      x-kubernetes-int-or-string: true
                  required:
                  - name
                  - url
                  - namespace
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              whenBacklogFull:
                description: What the operator does when a backlog nears its limit.
                  One backlog holds rows for the history database, and the other holds
                  notices for work sources. Pause (the default) stops starting or
                  fetching new work, so that nothing is lost. Drop continues, and
                  discards the rows or notices that do not fit.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be one of Pause, Drop
                  rule: self.lowerAscii() in ['pause', 'drop']
            type: object
          status:
            description: Whether the Policy is in force.
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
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
                description: The conditions of the Policy. While Valid is false, the
                  last valid Policy stays in force. WorkSourcesReady is present if
                  the Policy has work sources. QuotaLeftOver is present if the Policy
                  has groups, and is false if their quotas leave nothing for the namespaces
                  that are in no group. NamesExist is false if the Policy names a
                  namespace, a submitter or a node label that does not exist.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: self.metadata.name == 'default'
          message: the one Policy is named default

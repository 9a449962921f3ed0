# Generated from operator/kuntur/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobs.kuntur.dev
spec:
  group: kuntur.dev
  scope: Namespaced
  names:
    kind: Job
    plural: jobs
    singular: job
    shortNames:
    - kjob
    - kjobs
    categories:
    - kuntur
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Idle
      type: integer
      jsonPath: .status.idle
    - name: Running
      type: integer
      jsonPath: .status.running
    - name: Succeeded
      type: integer
      jsonPath: .status.succeeded
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Gang
      type: integer
      jsonPath: .status.gangSize
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: An array of tasks, which Kuntur matches to machines and runs
          as pods.
        properties:
          spec:
            description: The tasks that the Job runs, and how to schedule them.
            properties:
              template:
                description: The pod template from which the pod of every task is
                  made.
                properties:
                  metadata:
                    description: The labels and annotations of every task's pod.
                    properties:
                      labels:
                        additionalProperties:
                          anyOf:
                          - enum:
                            - a string; put the value in quotes
                          - not:
                              maxLength: 0
                              minLength: 1
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        description: The pod's labels.
                        x-kubernetes-preserve-unknown-fields: true
                      annotations:
                        additionalProperties:
                          anyOf:
                          - enum:
                            - a string; put the value in quotes
                          - not:
                              maxLength: 0
                              minLength: 1
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        description: The pod's annotations.
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              count:
                description: The number of tasks. Each task gets its index in the
                  environment variable KUNTUR_INDEX and the number of its attempt
                  in KUNTUR_ATTEMPT. Both count from 0. Defaults to 1.
                maximum: 1000000
                minimum: 1
                type: integer
              items:
                items:
                  additionalProperties:
                    anyOf:
                    - enum:
                      - a string; put the value in quotes
                    - not:
                        maxLength: 0
                        minLength: 1
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  anyOf:
                  - enum:
                    - no variable named true or false; put a name such as N, Y, NO
                      or ON in quotes
                  - not:
                      anyOf:
                      - required:
                        - 'true'
                      - required:
                        - 'false'
                  type: object
                maxItems: 70000
                minItems: 1
                type: array
                description: A list of maps of environment variables, to use instead
                  of `count`. The Job runs one task for each map. The list may take
                  up to 200 KiB. Every value is a string, so if you use kubectl, put
                  numbers and words such as NO in quotes.
              itemsFrom:
                items:
                  properties:
                    path:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: The file to read when the step starts. It needs
                        either `step` or `folder`.
                    step:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                      description: Takes the file from the outputs of this earlier
                        step of the same Workflow.
                    folder:
                      description: If true, takes the file from the Workflow's `folder`.
                      type: boolean
                    name:
                      description: The name of a ConfigMap in the Job's namespace.
                        The ConfigMap must be immutable. A step of a Workflow can
                        give `path` instead, to take its items from a file that an
                        earlier step has written.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    key:
                      maxLength: 253
                      type: string
                      description: The key of the ConfigMap that holds the JSON lines.
                        By default, all keys are read in sorted order.
                    uid:
                      maxLength: 64
                      type: string
                      description: The UID that the ConfigMap must have. Defaults
                        to the UID that the ConfigMap has when Kuntur first reads
                        it.
                  type: object
                maxItems: 256
                minItems: 1
                type: array
                description: A list of ConfigMaps, to use instead of `count` or `items`.
                  Each line in them is a JSON map of environment variables, and the
                  Job runs one task for each line.
              indexes:
                maxLength: 200000
                pattern: ^ *[0-9]{1,7}( *- *[0-9]{1,7})?( *, *[0-9]{1,7}( *- *[0-9]{1,7})?)*[
                  ,]*$
                x-kubernetes-int-or-string: true
                description: The indexes of the tasks to run, written as ranges such
                  as 0-17,19. By default, all tasks run.
              gang:
                properties:
                  size:
                    maximum: 2048
                    minimum: 1
                    type: integer
                    description: The number of members in each gang. It must divide
                      the number of tasks. By default, all the tasks are one gang.
                  topology:
                    properties:
                      required:
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                        type: string
                        description: The key of a node label, such as topology.example.org/rack.
                          All members of a gang run on nodes that have the same value
                          of this label.
                      preferred:
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                        type: string
                        description: The key of a node label. The members of a gang
                          run on nodes with as few values of this label as the free
                          room allows.
                    type: object
                    x-kubernetes-validations:
                    - message: give a node label in required or preferred
                      rule: has(self.required) || has(self.preferred)
                    description: Keeps the members of a gang close together.
                  onePerMachine:
                    description: If true, no two members of a gang run on the same
                      machine. Defaults to false.
                    type: boolean
                  endsWith:
                    description: With All, a gang succeeds when all its members have.
                      With Leader, the gang ends when its first member does, and succeeds
                      or fails with that member, whatever the exit codes of the others.
                      Defaults to All.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be one of All, Leader
                      rule: self.lowerAscii() in ['all', 'leader']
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
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    description: How long a gang may take until all its members run.
                      After this time the whole gang is withdrawn, which uses no retry.
                      Defaults to the Policy's `startTimeout`.
                type: object
                description: Makes gangs of consecutive tasks. The members of a gang
                  start together or not at all, and if one of them fails or is evicted,
                  all run again. By default, each task runs by itself.
              inputs:
                items:
                  properties:
                    path:
                      description: The file or folder to take from the source. `$(NAME)`
                        stands for the task's variable of that name, so each task
                        can get a file of its own. Defaults to all of the source's
                        files.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    to:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: Where to put the file or folder, relative to the
                        task's working folder. With a final slash, a file keeps its
                        name and goes into that folder. Defaults to `path`.
                    spooled:
                      maxLength: 64
                      pattern: ^[0-9a-f]{64}$
                      type: string
                      description: Takes the files from an upload with this digest.
                        For an input that has no source, `kuntur submit` uploads `path`
                        from your computer and fills this field in.
                    job:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                      description: Takes the files from the outputs of this Job, which
                        must be in the same namespace. The tasks wait until that Job
                        has succeeded.
                    step:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                      description: Takes the files from the outputs of this earlier
                        step of the same Workflow.
                    folder:
                      description: If true, takes the files from the Workflow's `folder`,
                        as that is when the attempt starts.
                      type: boolean
                    url:
                      maxLength: 8192
                      minLength: 1
                      type: string
                      description: Has the task download one file from this `http`,
                        `https`, `s3` or `file` URL, or from a URL whose scheme is
                        in the Policy's `urlSchemes`. `$(NAME)` works here too. Such
                        an input takes no `path`, and its `to` defaults to the last
                        part of the URL's path.
                    optional:
                      description: If true, the task starts even if the source lacks
                        the file or folder. Defaults to false.
                      type: boolean
                    executable:
                      description: If true, the task may run the files as programs,
                        whatever mode they have in the source. Defaults to false.
                      type: boolean
                  type: object
                maxItems: 256
                type: array
                description: The files that the gateway puts in each task's working
                  folder before the task starts.
              outputs:
                items:
                  properties:
                    path:
                      description: The file or folder to bring back, relative to the
                        task's working folder. `$(NAME)` stands for the task's variable
                        of that name. A single dot means every new or changed file
                        that no other output names.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    to:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: The path under which the file or folder is stored.
                        `$(NAME)` works here too. With a single dot, a file keeps
                        only its name, and a folder gives only its contents. With
                        a final slash, a file keeps its name and goes into that folder.
                        Defaults to `path`.
                    optional:
                      description: If true, the task may succeed without having written
                        the file or folder. Defaults to false.
                      type: boolean
                    onSuccess:
                      description: If true, the output is not stored from an attempt
                        that fails. Defaults to false.
                      type: boolean
                    topOnly:
                      description: If true, the output `.` leaves out all folders
                        and what is in them. Defaults to false.
                      type: boolean
                    mirror:
                      description: 'If true, the output `.` also carries the task''s
                        other changes to the Workflow''s `folder`: an input that the
                        task deleted is deleted there, and one that it made executable
                        becomes so. Defaults to false.'
                      type: boolean
                  required:
                  - path
                  type: object
                maxItems: 256
                type: array
                description: The files that the gateway stores when a task ends. For
                  a Job that has `inputs`, the default is every new or changed file.
              keepLogs:
                description: If true, the gateway keeps the log of every attempt.
                  It always does so for a Job that has `inputs` or `outputs`. Defaults
                  to false.
                type: boolean
              after:
                description: 'The Jobs of the same namespace that must end before
                  any task starts, such as [{job: prepare, when: Succeeded}]. If one
                  of them does not exist or ends in another way, the Job is held.'
                items:
                  properties:
                    job:
                      description: The name of a Job in the same namespace.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    when:
                      description: 'How that Job must end: Succeeded, Failed, or Finished
                        for either of them. Defaults to Succeeded.'
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be one of Succeeded, Failed, Finished
                        rule: self.lowerAscii() in ['succeeded', 'failed', 'finished']
                  required:
                  - job
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - job
                x-kubernetes-list-type: map
              notBefore:
                type: string
                description: The time before which no task starts, such as 2027-03-02T18:00:00Z.
              maxRunning:
                description: The maximum number of the Job's tasks that may have a
                  pod at the same time. Lowering it evicts nothing, so 0 pauses the
                  Job and lets its running tasks finish. Defaults to 20000.
                maximum: 20000
                minimum: 0
                type: integer
              priority:
                description: The Job's priority among the Jobs of the same submitter
                  and user. A Job with a higher value goes first. The value has no
                  effect between users or submitters. Defaults to 0.
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              requirements:
                description: A ClassAd expression that must be true of a machine for
                  the Job's tasks to run there. Defaults to true.
                maxLength: 8192
                x-kubernetes-preserve-unknown-fields: true
              rank:
                description: A ClassAd expression that says which machines the Job
                  prefers. Among the matching machines that have room, a task takes
                  the one with the highest value, unless another of them ranks the
                  Job higher. Defaults to 0.
                maxLength: 8192
                x-kubernetes-preserve-unknown-fields: true
              attributes:
                description: Custom attributes for the Job's ad, which is the set
                  of attributes that ClassAd expressions can read. A value is a string,
                  a number, a boolean or a list of those. The names of built-in attributes
                  are refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              user:
                maxLength: 253
                minLength: 1
                type: string
                description: The name of the user who creates the Job. It is required
                  when the Policy's `fairShare.submitter` is User. The users of one
                  submitter share its room equally.
              accountingGroup:
                maxLength: 253
                pattern: ^[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+){0,15}$
                type: string
                description: The group of the Policy that is charged for the Job's
                  tasks. The group must list the Job's namespace. Defaults to the
                  first group that lists the namespace.
              jobClass:
                maxLength: 63
                minLength: 1
                type: string
                description: The class, among the Policy's `jobClasses`, whose run
                  times and limits apply to the Job. Letter case is ignored. A change
                  applies to the attempts that start afterwards. Defaults to the Policy's
                  default class, if it has one.
              concurrencyLimits:
                additionalProperties:
                  maximum: 1000000000000.0
                  minimum: 0
                  type: number
                description: 'How much of each of the Policy''s `concurrencyLimits`
                  one task takes, such as {matlab: 1}. A task starts only when it
                  can take all of these amounts.'
                maxProperties: 1000
                type: object
              dedicatedHost:
                maxLength: 63
                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                type: string
                description: Restricts the Job to the machines whose `dedicated` field
                  has this value.
              dataClasses:
                description: The kinds of data that the tasks handle. The tasks never
                  run on a machine that denies one of them. Each must be declared
                  in the Policy's `dataClasses`.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 64
                type: array
              expectedRuntime:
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
                maxLength: 64
                x-kubernetes-int-or-string: true
                description: An estimate of how long one task runs. On a machine that
                  has `windows`, a task starts only if the window stays open this
                  long. Reservations use the estimate too. Defaults to `maxRuntime`.
              resumable:
                description: Set this to true if the tasks save checkpoints and can
                  continue from them. A task may then start in a window of any length,
                  and is requeued instead of failed when it reaches `maxRuntime`.
                  Defaults to false.
                type: boolean
              retirementTime:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                maxLength: 64
                x-kubernetes-int-or-string: true
                description: A shorter retirement time for the Job's tasks. The retirement
                  time is how long a machine lets a task run before the task may be
                  preempted. The lower of this value and the machine's `retirementTime`
                  applies.
              maxRuntime:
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
                maxLength: 64
                x-kubernetes-int-or-string: true
                description: The longest that one attempt of a task may run. An attempt
                  that runs longer is stopped and fails, unless the Job is `resumable`.
                  A higher value also applies to running attempts, except those that
                  got their place because of the earlier value. A lower value never
                  cuts the time with which an attempt started.
              retries:
                description: How many times each task may run again after a failure.
                  A retry avoids the machines where the task has failed. Defaults
                  to 0.
                maximum: 1000
                minimum: 0
                type: integer
              retryDelay:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                description: How long a failed task waits before its first retry.
                  The wait doubles with each further retry of the task. Defaults to
                  0.
                maxLength: 64
                x-kubernetes-int-or-string: true
              growMemory:
                properties:
                  factor:
                    description: The number by which the task's memory requests and
                      limits are multiplied each time. Defaults to 2.
                    maximum: 100
                    minimum: 1.1
                    type: number
                  max:
                    description: The most memory that a task may grow to, such as
                      64Gi.
                    maxLength: 40
                    x-kubernetes-int-or-string: true
                required:
                - max
                type: object
                description: Runs a task again with more memory when it is killed
                  for using too much. That uses no retry, and the other tasks keep
                  their size. By default, such a task fails like any other.
              exitCodes:
                properties:
                  requeue:
                    description: A task that exits with one of these codes runs again
                      without using a retry.
                    items:
                      maximum: 255
                      minimum: 1
                      type: integer
                    maxItems: 255
                    type: array
                  noRetry:
                    description: A task that exits with one of these codes fails at
                      once, even if it has retries left.
                    items:
                      maximum: 255
                      minimum: 1
                      type: integer
                    maxItems: 255
                    type: array
                type: object
                x-kubernetes-validations:
                - message: an exit code cannot be in both requeue and noRetry
                  rule: '!has(self.requeue) || !has(self.noRetry) || !sets.intersects(self.requeue,
                    self.noRetry)'
                description: The exit codes that requeue a task, and those that fail
                  it without a retry.
              maxFailures:
                description: The number of failed tasks that the Job tolerates. When
                  more tasks than this have failed, the Job stops and fails. Defaults
                  to 10000.
                maximum: 10000
                minimum: 0
                type: integer
              suspend:
                description: If true, the Job's running tasks are evicted at once
                  and no more tasks start. Defaults to false.
                type: boolean
              cancel:
                maxLength: 8000
                pattern: ^ *[0-9]{1,7}( *- *[0-9]{1,7})?( *, *[0-9]{1,7}( *- *[0-9]{1,7})?)*[
                  ,]*$
                x-kubernetes-int-or-string: true
                description: The indexes of the tasks to cancel, written as ranges
                  such as 7,20-29 in up to 8,000 characters. Those that have not ended
                  are stopped and count as failed, but are not retried and do not
                  count toward `maxFailures`. `kuntur rm --tasks` adds to this field.
              keepPods:
                properties:
                  succeeded:
                    description: How many of the Job's most recent succeeded pods
                      to keep. Defaults to 10.
                    maximum: 20000
                    minimum: 0
                    type: integer
                  failed:
                    description: How many of the Job's most recent failed pods to
                      keep. Defaults to 100.
                    maximum: 20000
                    minimum: 0
                    type: integer
                type: object
                description: How many finished pods to keep, so that their logs can
                  still be read.
              ttlAfterFinished:
                anyOf:
                - enum:
                  - a duration; write 90s, 1h30m, 2d or whole seconds
                - not:
                    not:
                      minimum: 0
                      pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})? *[dhmsDHMS]
                        *){1,4}) *$
                maxLength: 64
                x-kubernetes-int-or-string: true
                description: How long after the Job succeeds or fails it is deleted.
                  By default, it is never deleted.
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: set only one of count, items and itemsFrom
              rule: '[has(self.count), has(dyn(self).items), has(self.itemsFrom)].filter(x,
                x).size() <= 1'
            - message: a gang may have 2,048 members; set a smaller gang.size
              rule: '!has(self.gang) || has(self.gang.size) || has(self.itemsFrom)
                || (has(self.count) ? self.count : has(dyn(self).items) ? size(dyn(self).items)
                : 1) <= 2048'
            - message: the tasks do not divide into gangs of gang.size; change the
                size or the count
              rule: '!has(self.gang) || !has(self.gang.size) || self.gang.size < 1
                || has(self.itemsFrom) || (has(self.count) ? self.count : has(dyn(self).items)
                ? size(dyn(self).items) : 1) % self.gang.size == 0'
            - message: template cannot be changed, added or removed; submit a new
                Job
              rule: has(dyn(self).template) == has(dyn(oldSelf).template) && (!has(dyn(self).template)
                || [dyn(self).template] == [dyn(oldSelf).template])
            - message: count cannot be changed, added or removed; submit a new Job
              rule: has(dyn(self).count) == has(dyn(oldSelf).count) && (!has(dyn(self).count)
                || [dyn(self).count] == [dyn(oldSelf).count])
            - message: items cannot be changed, added or removed; submit a new Job
              rule: has(dyn(self).items) == has(dyn(oldSelf).items) && (!has(dyn(self).items)
                || [dyn(self).items] == [dyn(oldSelf).items])
            - message: itemsFrom cannot be changed, added or removed; submit a new
                Job
              rule: has(dyn(self).itemsFrom) == has(dyn(oldSelf).itemsFrom) && (!has(dyn(self).itemsFrom)
                || [dyn(self).itemsFrom] == [dyn(oldSelf).itemsFrom])
            - message: indexes cannot be changed, added or removed; submit a new Job
              rule: has(dyn(self).indexes) == has(dyn(oldSelf).indexes) && (!has(dyn(self).indexes)
                || [dyn(self).indexes] == [dyn(oldSelf).indexes])
            - message: gang cannot be changed, added or removed; submit a new Job
              rule: has(dyn(self).gang) == has(dyn(oldSelf).gang) && (!has(dyn(self).gang)
                || [dyn(self).gang] == [dyn(oldSelf).gang])
            - message: user cannot be changed, added or removed; submit a new Job
              rule: has(dyn(self).user) == has(dyn(oldSelf).user) && (!has(dyn(self).user)
                || [dyn(self).user] == [dyn(oldSelf).user])
            - message: accountingGroup cannot be changed, added or removed; submit
                a new Job
              rule: has(dyn(self).accountingGroup) == has(dyn(oldSelf).accountingGroup)
                && (!has(dyn(self).accountingGroup) || [dyn(self).accountingGroup]
                == [dyn(oldSelf).accountingGroup])
            - message: dedicatedHost cannot be changed, added or removed; submit a
                new Job
              rule: has(dyn(self).dedicatedHost) == has(dyn(oldSelf).dedicatedHost)
                && (!has(dyn(self).dedicatedHost) || [dyn(self).dedicatedHost] ==
                [dyn(oldSelf).dedicatedHost])
            - message: dataClasses cannot be changed, added or removed; submit a new
                Job
              rule: has(dyn(self).dataClasses) == has(dyn(oldSelf).dataClasses) &&
                (!has(dyn(self).dataClasses) || [dyn(self).dataClasses] == [dyn(oldSelf).dataClasses])
            - message: inputs cannot be changed, added or removed; submit a new Job
              rule: has(dyn(self).inputs) == has(dyn(oldSelf).inputs) && (!has(dyn(self).inputs)
                || [dyn(self).inputs] == [dyn(oldSelf).inputs])
            - message: outputs cannot be changed, added or removed; submit a new Job
              rule: has(dyn(self).outputs) == has(dyn(oldSelf).outputs) && (!has(dyn(self).outputs)
                || [dyn(self).outputs] == [dyn(oldSelf).outputs])
            - message: keepLogs cannot be changed, added or removed; submit a new
                Job
              rule: has(dyn(self).keepLogs) == has(dyn(oldSelf).keepLogs) && (!has(dyn(self).keepLogs)
                || [dyn(self).keepLogs] == [dyn(oldSelf).keepLogs])
          status:
            description: The progress of the Job's tasks.
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              recordOf:
                type: string
                description: The Job's namespace and name, which tell a restored Job
                  from a copy under a new name.
              originalUid:
                type: string
                description: The UID that the Job had before any restore. The spool
                  keeps its files under this UID.
              phase:
                description: 'The phase of the Job: Idle, Running, Held, Succeeded
                  or Failed.'
                enum:
                - Idle
                - Running
                - Held
                - Succeeded
                - Failed
                type: string
              reason:
                type: string
                description: One word that says why tasks are waiting, why the Job
                  is held, or why it failed.
              message:
                type: string
                description: A readable explanation of `reason`, and how to fix the
                  problem.
              idle:
                description: The number of tasks that are waiting to start. If `maxFailures`
                  stopped the Job, this is the number of tasks that will not run.
                type: integer
              running:
                description: The number of tasks whose pod is starting, running or
                  stopping.
                type: integer
              succeeded:
                description: The number of tasks that have succeeded.
                type: integer
              failed:
                description: The number of tasks that have failed and have no retry
                  left.
                type: integer
              evictions:
                description: The number of attempts that were stopped through no fault
                  of their own.
                type: integer
              gangSize:
                type: integer
                description: The number of members in each gang, if the Job has gangs.
                  The other counts are still of tasks.
              succeededIndexes:
                description: The indexes of the tasks that have succeeded, as ranges
                  such as 0-17,19.
                type: string
              failedIndexes:
                description: The indexes of the tasks that have failed, as ranges
                  such as 0-17,19.
                type: string
              cancelledIndexes:
                type: string
                description: The indexes of the failed tasks that `spec.cancel` cancelled,
                  as ranges such as 0-17,19.
              attempts:
                additionalProperties:
                  type: string
                type: object
                description: 'The attempts that unfinished tasks have made. Each key
                  is two counts, and its value lists the tasks that have those counts.
                  For example, "2/1": "0-3" means that tasks 0 to 3 have each ended
                  two attempts, of which one failed.'
                x-kubernetes-map-type: atomic
              failedOn:
                additionalProperties:
                  type: string
                type: object
                description: The machines on which unfinished tasks have failed. Each
                  key is a machine's name, and its value lists the tasks as ranges.
                  A retry avoids the machines where its task has failed.
                x-kubernetes-map-type: atomic
              retryTimes:
                additionalProperties:
                  type: string
                type: object
                description: The failed tasks that wait for `spec.retryDelay`. Each
                  key is a time, and its value is ranges of tasks. Those of the tasks
                  that have failed and are idle may run again from that time.
                x-kubernetes-map-type: atomic
              dependencies:
                additionalProperties:
                  enum:
                  - Succeeded
                  - Failed
                  type: string
                type: object
                description: 'How each Job in `spec.after` has ended, if it has: Succeeded
                  or Failed. The entry stays when that Job is deleted.'
                x-kubernetes-map-type: atomic
              grownMemory:
                additionalProperties:
                  type: string
                type: object
                description: The unfinished tasks that `spec.growMemory` has given
                  more memory. Each key is an amount, and its value lists the tasks
                  as ranges.
                x-kubernetes-map-type: atomic
              nextMemory:
                type: string
                description: The memory of the task that is next to start, if that
                  task has grown.
              failures:
                items:
                  properties:
                    index:
                      description: The index of the task.
                      type: integer
                    attempt:
                      description: The number of the attempt that failed, counted
                        from 0.
                      type: integer
                    machine:
                      description: The machine on which the attempt ran.
                      type: string
                    exitCode:
                      type: integer
                      description: The exit code of the first container that failed.
                    reason:
                      description: The cause of the failure in one word, such as Error,
                        OOMKilled or MaxRuntime.
                      type: string
                    logTail:
                      description: The end of the container's log, or its termination
                        message.
                      type: string
                    item:
                      type: string
                      description: The task's item on one line, shortened to 200 characters.
                  required:
                  - index
                  - attempt
                  - machine
                  - reason
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                description: The Job's last ten failed attempts, oldest first.
              expectedStart:
                format: date-time
                type: string
                description: The time by which the Job's next task should start. It
                  is set only if room on a machine is being freed or is reserved for
                  the task.
              jobClass:
                type: string
                description: The job class that the Job is in, which is the default
                  class if the Job names none.
              defaultRuntime:
                type: string
                description: The `maxRuntime` that the Job gets from its class. It
                  is set only if the Job's spec has none.
              learnedRuntime:
                type: integer
                description: The longest time, in seconds, that one of the Job's tasks
                  had before a closing window evicted it. The Job's tasks then wait
                  for a window that stays open longer than this.
              volumes:
                items:
                  properties:
                    claim:
                      description: The name of the claim, or of an ephemeral volume
                        in the template.
                      type: string
                    nodeSelectorTerms:
                      description: The volume can be used from a node that meets any
                        one of these terms.
                      items:
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  description: The label or the field of the node
                                    to test.
                                  type: string
                                operator:
                                  description: The test to apply, as in a pod's node
                                    affinity.
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                                  description: The values with which the test compares.
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                            description: Requirements on the node's labels.
                          matchFields:
                            items:
                              properties:
                                key:
                                  description: The label or the field of the node
                                    to test.
                                  type: string
                                operator:
                                  description: The test to apply, as in a pod's node
                                    affinity.
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                                  description: The values with which the test compares.
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                            description: Requirements on the node's name.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  required:
                  - claim
                  - nodeSelectorTerms
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                description: The limits that the Job's volumes put on its nodes. `kuntur
                  why` reads them here, since most users may not read PersistentVolumes.
              itemSources:
                items:
                  type: string
                type: array
                description: The UIDs of the ConfigMaps in `spec.itemsFrom`.
              itemCount:
                type: integer
                description: The number of items, one on each line, in the ConfigMaps
                  of `spec.itemsFrom`.
              completionTime:
                format: date-time
                type: string
                description: The time at which the Job succeeded or failed.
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
                description: The conditions Complete and Failed, which you can wait
                  for with `kubectl wait`.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name goes in a label, so 63 characters is the most

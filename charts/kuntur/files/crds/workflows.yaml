# Generated from operator/kuntur/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflows.kuntur.dev
spec:
  group: kuntur.dev
  scope: Namespaced
  names:
    kind: Workflow
    plural: workflows
    singular: workflow
    shortNames:
    - kflow
    - kflows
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
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: A set of steps that depend on each other (a DAG). Each step runs
          as a Job.
        properties:
          spec:
            description: The steps of the Workflow, and the settings that they share.
            properties:
              steps:
                description: The steps of the Workflow. Each step becomes a Job when
                  the steps in its `after` have succeeded. An edit applies only to
                  the Jobs that are created afterwards.
                items:
                  properties:
                    name:
                      description: The name of the step. It must be unique in the
                        Workflow.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    after:
                      description: The names of the steps that must succeed before
                        this step starts.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      maxItems: 5000
                      type: array
                    afterEach:
                      description: The names of the steps that this step follows task
                        by task. Each of its tasks starts once the task with the same
                        index has succeeded in all of those steps, and does not wait
                        for their other tasks.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      maxItems: 5000
                      type: array
                    templateName:
                      maxLength: 253
                      type: string
                      description: The name of the entry in `spec.templates` on which
                        the step's Job is based.
                    job:
                      description: The spec of the step's Job. If the step also has
                        a `templateName`, each field that is set here replaces the
                        same field of that template.
                      properties:
                        template:
                          description: The pod template, as in a Job's `spec.template`.
                          properties:
                            metadata:
                              description: The labels and annotations of every task's
                                pod.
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
                        items:
                          description: One map of environment variables for each task,
                            as in a Job's `spec.items`.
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
                              - no variable named true or false; put a name such as
                                N, Y, NO or ON in quotes
                            - not:
                                anyOf:
                                - required:
                                  - 'true'
                                - required:
                                  - 'false'
                            type: object
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    vars:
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
                        - no variable named true or false; put a name such as N, Y,
                          NO or ON in quotes
                      - not:
                          anyOf:
                          - required:
                            - 'true'
                          - required:
                            - 'false'
                      description: Environment variables to set in every container
                        of the step's tasks.
                      type: object
                    workflow:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: The spec of a Workflow that the step runs in place
                        of a Job. It inherits the user, the group, the data classes
                        and the folder. Its steps and scripts get this step's `vars`,
                        and can use `spec.templates`.
                    workflowFrom:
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
                          description: If true, takes the file from the Workflow's
                            `folder`.
                          type: boolean
                      type: object
                      description: Like `workflow`, but the spec is in a YAML or JSON
                        file that an earlier step has written.
                    retries:
                      description: How many times the step is retried when its Job
                        fails. Each retry is a new Job for the tasks that have not
                        succeeded and were not cancelled. If this is above 0, the
                        tasks get the number of the retry in the environment variable
                        KUNTUR_RETRY. Defaults to 0.
                      maximum: 1000
                      minimum: 0
                      type: integer
                    retryAll:
                      description: If true, the tasks that have succeeded also run
                        again when the step is retried or resumed. They always do
                        in a step that has a `post` script. Defaults to false.
                      type: boolean
                    onRetry:
                      description: Changes for the step's retries, such as more memory.
                        The fields of the first entry replace the step's own in the
                        first retry, and so on. The last entry also applies to all
                        later retries.
                      items:
                        properties:
                          templateName:
                            maxLength: 253
                            type: string
                            description: The name of the entry in `spec.templates`
                              on which the Job is based.
                          job:
                            description: The spec of the Job. If there is also a `templateName`,
                              each field that is set here replaces the same field
                              of that template.
                            properties:
                              template:
                                description: The pod template, as in a Job's `spec.template`.
                                properties:
                                  metadata:
                                    description: The labels and annotations of every
                                      task's pod.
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
                              items:
                                description: One map of environment variables for
                                  each task, as in a Job's `spec.items`.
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
                                    - no variable named true or false; put a name
                                      such as N, Y, NO or ON in quotes
                                  - not:
                                      anyOf:
                                      - required:
                                        - 'true'
                                      - required:
                                        - 'false'
                                  type: object
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          vars:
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
                              - no variable named true or false; put a name such as
                                N, Y, NO or ON in quotes
                            - not:
                                anyOf:
                                - required:
                                  - 'true'
                                - required:
                                  - 'false'
                            description: Environment variables to set in every container
                              of the Job's tasks.
                            type: object
                        type: object
                      maxItems: 1000
                      type: array
                    unlessExit:
                      maximum: 255
                      minimum: 1
                      type: integer
                      description: The step is not retried if it fails with this exit
                        code.
                    abortOn:
                      properties:
                        exitCode:
                          description: The exit code that aborts the Workflow. It
                            is compared with the exit codes of the step's scripts,
                            and with that of the step's Job if there is no `post`
                            script.
                          maximum: 255
                          minimum: 0
                          type: integer
                        succeed:
                          description: If true, the aborted Workflow succeeds. Defaults
                            to false.
                          type: boolean
                        exitWith:
                          maximum: 255
                          minimum: 1
                          type: integer
                          description: If the aborted Workflow is nested and fails,
                            the exit code that it has for the step that ran it. Defaults
                            to `exitCode`.
                      required:
                      - exitCode
                      type: object
                      description: Stops the whole Workflow when the step exits with
                        a certain code. Only the final step still runs.
                    pre:
                      properties:
                        templateName:
                          maxLength: 253
                          type: string
                          description: The name of the entry in `spec.templates` on
                            which the Job is based.
                        job:
                          description: The spec of the Job. If there is also a `templateName`,
                            each field that is set here replaces the same field of
                            that template.
                          properties:
                            template:
                              description: The pod template, as in a Job's `spec.template`.
                              properties:
                                metadata:
                                  description: The labels and annotations of every
                                    task's pod.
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
                            items:
                              description: One map of environment variables for each
                                task, as in a Job's `spec.items`.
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
                                  - no variable named true or false; put a name such
                                    as N, Y, NO or ON in quotes
                                - not:
                                    anyOf:
                                    - required:
                                      - 'true'
                                    - required:
                                      - 'false'
                                type: object
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        vars:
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
                            - no variable named true or false; put a name such as
                              N, Y, NO or ON in quotes
                          - not:
                              anyOf:
                              - required:
                                - 'true'
                              - required:
                                - 'false'
                          description: Environment variables to set in every container
                            of the Job's tasks.
                          type: object
                        defer:
                          properties:
                            exitCode:
                              description: The exit code with which the script asks
                                to run again later. This uses no retry.
                              maximum: 255
                              minimum: 1
                              type: integer
                            delay:
                              anyOf:
                              - enum:
                                - a duration longer than 0; write 90s, 1h30m, 2d or
                                  whole seconds
                              - not:
                                  not:
                                    allOf:
                                    - pattern: '[1-9]'
                                    minimum: 1
                                    pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})?
                                      *[dhmsDHMS] *){1,4}) *$
                              description: How long to wait before the script runs
                                again.
                              maxLength: 64
                              x-kubernetes-int-or-string: true
                          required:
                          - exitCode
                          - delay
                          type: object
                          description: Lets the script ask to run again later.
                        skipOn:
                          maximum: 255
                          minimum: 1
                          type: integer
                          description: If the script exits with this code, the step
                            succeeds without running its Job or its `post` script.
                      type: object
                      description: A script, which is a small Job, that runs before
                        the step's Job in every try. If it fails, so does the try.
                    post:
                      properties:
                        templateName:
                          maxLength: 253
                          type: string
                          description: The name of the entry in `spec.templates` on
                            which the Job is based.
                        job:
                          description: The spec of the Job. If there is also a `templateName`,
                            each field that is set here replaces the same field of
                            that template.
                          properties:
                            template:
                              description: The pod template, as in a Job's `spec.template`.
                              properties:
                                metadata:
                                  description: The labels and annotations of every
                                    task's pod.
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
                            items:
                              description: One map of environment variables for each
                                task, as in a Job's `spec.items`.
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
                                  - no variable named true or false; put a name such
                                    as N, Y, NO or ON in quotes
                                - not:
                                    anyOf:
                                    - required:
                                      - 'true'
                                    - required:
                                      - 'false'
                                type: object
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        vars:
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
                            - no variable named true or false; put a name such as
                              N, Y, NO or ON in quotes
                          - not:
                              anyOf:
                              - required:
                                - 'true'
                              - required:
                                - 'false'
                          description: Environment variables to set in every container
                            of the Job's tasks.
                          type: object
                        defer:
                          properties:
                            exitCode:
                              description: The exit code with which the script asks
                                to run again later. This uses no retry.
                              maximum: 255
                              minimum: 1
                              type: integer
                            delay:
                              anyOf:
                              - enum:
                                - a duration longer than 0; write 90s, 1h30m, 2d or
                                  whole seconds
                              - not:
                                  not:
                                    allOf:
                                    - pattern: '[1-9]'
                                    minimum: 1
                                    pattern: ^ *([0-9]{1,9}|([0-9]{1,9}(\.[0-9]{1,9})?
                                      *[dhmsDHMS] *){1,4}) *$
                              description: How long to wait before the script runs
                                again.
                              maxLength: 64
                              x-kubernetes-int-or-string: true
                          required:
                          - exitCode
                          - delay
                          type: object
                          description: Lets the script ask to run again later.
                        always:
                          description: If true, the script also runs, and decides
                            the step's result, when the `pre` script has failed. Defaults
                            to false.
                          type: boolean
                      type: object
                      description: A script that runs after the step's Job, whether
                        or not that Job has succeeded, and decides the step's result.
                        It gets the Job's exit code in the environment variable KUNTUR_EXIT_CODE.
                    onHold:
                      properties:
                        templateName:
                          maxLength: 253
                          type: string
                          description: The name of the entry in `spec.templates` on
                            which the Job is based.
                        job:
                          description: The spec of the Job. If there is also a `templateName`,
                            each field that is set here replaces the same field of
                            that template.
                          properties:
                            template:
                              description: The pod template, as in a Job's `spec.template`.
                              properties:
                                metadata:
                                  description: The labels and annotations of every
                                    task's pod.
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
                            items:
                              description: One map of environment variables for each
                                task, as in a Job's `spec.items`.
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
                                  - no variable named true or false; put a name such
                                    as N, Y, NO or ON in quotes
                                - not:
                                    anyOf:
                                    - required:
                                      - 'true'
                                    - required:
                                      - 'false'
                                type: object
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        vars:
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
                            - no variable named true or false; put a name such as
                              N, Y, NO or ON in quotes
                          - not:
                              anyOf:
                              - required:
                                - 'true'
                              - required:
                                - 'false'
                          description: Environment variables to set in every container
                            of the Job's tasks.
                          type: object
                      type: object
                      description: A script that runs once if the step's Job is held.
                        Its result has no effect on the Workflow.
                    noop:
                      description: If true, the step has no Job of its own and runs
                        only its scripts. Defaults to false.
                      type: boolean
                    progressVars:
                      description: If true, the step's tasks and scripts get environment
                        variables that say how the Workflow stands, such as KUNTUR_STEPS_FAILED.
                        Defaults to false.
                      type: boolean
                    category:
                      maxLength: 253
                      type: string
                      description: The name of the entry in `spec.categories` whose
                        limit applies to the step.
                    final:
                      description: If true, the step runs last, whether or not the
                        other steps succeeded. Its tasks get the environment variable
                        KUNTUR_WORKFLOW_FAILED, which is 1 if a step failed and 0
                        otherwise.
                      type: boolean
                    decidesResult:
                      description: If true, the Workflow succeeds whenever this step
                        does. Only the final step may set it. Defaults to false.
                      type: boolean
                    passesExitCode:
                      description: If true, a nested Workflow in which this step fails
                        has the step's exit code in place of 1. Defaults to false.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 5000
                minItems: 1
                type: array
              templates:
                additionalProperties:
                  properties:
                    template:
                      description: The pod template, as in a Job's `spec.template`.
                      properties:
                        metadata:
                          description: The labels and annotations of every task's
                            pod.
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
                    items:
                      description: One map of environment variables for each task,
                        as in a Job's `spec.items`.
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
                          - no variable named true or false; put a name such as N,
                            Y, NO or ON in quotes
                        - not:
                            anyOf:
                            - required:
                              - 'true'
                            - required:
                              - 'false'
                        type: object
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: Named Job specs that steps can share. A step refers to
                  one with `templateName`.
                maxProperties: 5000
                type: object
              folder:
                properties:
                  path:
                    maxLength: 4096
                    minLength: 1
                    type: string
                    description: The folder on your computer that `kuntur submit`
                      uploads as the first content. Without it, the Workflow's folder
                      starts empty.
                  onlyInputs:
                    description: If true, `kuntur submit` uploads only those files
                      in `path` that the steps' inputs name. Defaults to false.
                    type: boolean
                  spooled:
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    type: string
                    description: The digest of the upload. `kuntur submit` fills this
                      field in.
                type: object
                description: 'Gives the steps one folder to share. It starts as an
                  upload, and the outputs of each task that ends are laid over it.
                  A step reads it with an input that has `folder: true`. A nested
                  Workflow shares the folder of the outermost one.'
              maxJobs:
                maximum: 2147483647
                minimum: 0
                type: integer
                description: The maximum number of steps that may have an unfinished
                  Job at the same time. By default, there is no limit.
              maxRunning:
                maximum: 2147483647
                minimum: 0
                type: integer
                description: The maximum number of tasks, over all steps, that may
                  have a pod at the same time. Lowering it evicts nothing. By default,
                  there is no limit.
              categories:
                additionalProperties:
                  maximum: 2147483647
                  minimum: 0
                  type: integer
                description: Limits for categories of steps. Each key names a category,
                  and its value is the maximum number of that category's steps that
                  may have an unfinished Job at the same time.
                maxProperties: 5000
                type: object
              attempt:
                description: Raise this number to resume the Workflow after a failure.
                  Only the tasks that have not succeeded run again.
                maximum: 2147483647
                minimum: 0
                type: integer
              user:
                maxLength: 253
                minLength: 1
                type: string
                description: The name of the user who creates the Workflow. The Workflow's
                  Jobs inherit it.
              accountingGroup:
                maxLength: 253
                pattern: ^[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+){0,15}$
                type: string
                description: The group of the Policy that is charged for the Workflow's
                  Jobs.
              dataClasses:
                description: The kinds of data that every step handles. A step's Job
                  may add more.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 64
                type: array
              priority:
                description: The Workflow's priority among the Jobs of the same submitter
                  and user, where the whole Workflow counts as one Job. A higher value
                  goes first. A priority in a step's Job only orders that step among
                  the other steps. Defaults to 0.
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              suspend:
                description: If true, the Workflow's running tasks are evicted at
                  once and no more tasks start. Defaults to false.
                type: boolean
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
                description: How long after the Workflow succeeds or fails it is deleted,
                  together with its Jobs. By default, it is never deleted.
            required:
            - steps
            type: object
            x-kubernetes-validations:
            - message: user cannot be changed, added or removed; submit a new Workflow
              rule: has(dyn(self).user) == has(dyn(oldSelf).user) && (!has(dyn(self).user)
                || [dyn(self).user] == [dyn(oldSelf).user])
            - message: accountingGroup cannot be changed, added or removed; submit
                a new Workflow
              rule: has(dyn(self).accountingGroup) == has(dyn(oldSelf).accountingGroup)
                && (!has(dyn(self).accountingGroup) || [dyn(self).accountingGroup]
                == [dyn(oldSelf).accountingGroup])
            - message: dataClasses cannot be changed, added or removed; submit a new
                Workflow
              rule: has(dyn(self).dataClasses) == has(dyn(oldSelf).dataClasses) &&
                (!has(dyn(self).dataClasses) || [dyn(self).dataClasses] == [dyn(oldSelf).dataClasses])
            - message: folder cannot be added or removed; submit a new Workflow
              rule: has(self.folder) == has(oldSelf.folder)
          status:
            description: The progress of the Workflow's steps.
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              recordOf:
                type: string
                description: The Workflow's namespace and name, which tell a restored
                  Workflow from a copy under a new name.
              originalUid:
                type: string
                description: The UID that the Workflow had before any restore. The
                  spool keeps its files under this UID.
              attempt:
                description: The value of `spec.attempt` that this status describes.
                type: integer
              phase:
                description: 'The phase of the Workflow: Idle, Running, Held, Succeeded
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
                description: One word that says why the Workflow is waiting, why it
                  is held, or why it failed.
              message:
                type: string
                description: A readable explanation of `reason`, and how to fix the
                  problem.
              idle:
                description: The number of steps that are waiting. After a failure,
                  this includes the steps that will not run.
                type: integer
              running:
                description: The number of steps that have an unfinished Job.
                type: integer
              succeeded:
                description: The number of steps that have succeeded.
                type: integer
              failed:
                description: The number of steps that have failed and have no retry
                  left.
                type: integer
              abortedBy:
                type: string
                description: The name of the step whose `abortOn` has stopped the
                  Workflow.
              succeededSteps:
                items:
                  type: string
                type: array
                description: The names of the steps that have succeeded, except for
                  the final step.
              steps:
                items:
                  properties:
                    name:
                      description: The name of the step.
                      type: string
                    phase:
                      description: 'The phase of the step: Idle, Running, Succeeded
                        or Failed.'
                      enum:
                      - Idle
                      - Running
                      - Succeeded
                      - Failed
                      type: string
                    job:
                      type: string
                      description: The name of the step's Job or nested Workflow,
                        while the step is running.
                    runs:
                      type: integer
                      description: The number of the step's Jobs that have ended.
                    failures:
                      type: integer
                      description: The number of the step's Jobs that have failed
                        since `spec.attempt` was last raised.
                    reason:
                      type: string
                      description: Why the step's last Job failed.
                    message:
                      type: string
                      description: What was wrong, if the step failed because of a
                        file with its items or its Workflow.
                    succeededIndexes:
                      type: string
                      description: The indexes of the step's tasks that have succeeded
                        and need not run again, as ranges.
                    cancelledIndexes:
                      type: string
                      description: The indexes of the step's tasks that were cancelled,
                        as ranges. The step's retries leave them out.
                    itemCount:
                      type: integer
                      description: The number of items, one on each line, in the ConfigMaps
                        of the step's `itemsFrom`.
                    stage:
                      enum:
                      - pre
                      - job
                      - post
                      type: string
                      description: 'The stage that a step with scripts has reached:
                        job after its `pre` script, and post after its Job.'
                    notBefore:
                      format: date-time
                      type: string
                      description: The time at which a script that was deferred runs
                        again.
                    preExitCode:
                      type: integer
                      description: The exit code of the `pre` script, if it has failed
                        and the `post` script is still to decide.
                    exitCode:
                      type: integer
                      description: The exit code of the step's Job, if it has failed
                        and the `post` script is still to decide. Also that of a failed
                        step with `passesExitCode`.
                    exitCodes:
                      additionalProperties:
                        maximum: 255
                        minimum: 0
                        type: integer
                      type: object
                      description: The exit codes of that Job's failed tasks, by index.
                      x-kubernetes-map-type: atomic
                    itemDigest:
                      type: string
                      description: A digest of the files from which the step took
                        its items. If a retry finds others, all tasks run.
                  required:
                  - name
                  - phase
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                description: The status of each step that has had a Job and is not
                  listed in `succeededSteps`.
              completionTime:
                format: date-time
                type: string
                description: The time at which the Workflow succeeded or failed.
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

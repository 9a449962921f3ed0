apiVersion: kuntur.dev/v1alpha1
kind: Workflow
metadata: {name: survey}
spec:
  maxJobs: 10                # steps with an unfinished Job at once
  maxRunning: 2000           # tasks with a pod at once, over all steps
  categories: {db: 1}        # a maxJobs for each category
  templates:
    shell:
      template:
        metadata:
          annotations: {sim.kuntur.dev/runtime: 1s}   # for the sandbox
        spec:
          containers:
          - {name: main, image: busybox, command: [sh, -c, 'echo "$REGION"']}
  steps:
  - {name: extract, templateName: shell, category: db, retries: 2}
  - {name: north, after: [extract], templateName: shell, vars: {REGION: north}, job: {count: 20}}
  - {name: south, after: [extract], templateName: shell, vars: {REGION: south}, job: {count: 30}}
  - {name: report, final: true, templateName: shell}

# Two batches, each of which would fill the sandbox.
apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata:
  name: backlog
spec:
  count: 500
  template:
    metadata:
      annotations: {sim.kuntur.dev/runtime: 10m}
    spec:
      containers:
      - {name: main, image: busybox, command: [sleep, "600"]}
---
apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata:
  name: paper
spec:
  count: 100
  template:
    metadata:
      annotations: {sim.kuntur.dev/runtime: 10m}
    spec:
      containers:
      - {name: main, image: busybox, command: [sleep, "600"]}

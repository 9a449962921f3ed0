# A second submitter. The pool is split between submitters first, and only then between their jobs,
# so Bob's one job gets as much as Alice's two: submitting more batches earns nobody more.
apiVersion: v1
kind: Namespace
metadata:
  name: bob
---
apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata:
  name: render
  namespace: bob
spec:
  count: 500
  template:
    metadata:
      annotations: {sim.kuntur.dev/runtime: 4s}
    spec:
      containers:
      - {name: main, image: busybox, command: [sleep, "4"], resources: {requests: {cpu: "1"}}}

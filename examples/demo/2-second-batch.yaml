# Alice's second batch. In a first-come, first-served queue, it would wait for all of the first one.
# Here, room that a task frees goes to whichever of her jobs holds less, until they hold the same.
apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata:
  name: fit
  namespace: alice
spec:
  count: 500
  # Raise this, and the job takes all of Alice's share. It never takes from another submitter.
  priority: 0
  template:
    metadata:
      annotations: {sim.kuntur.dev/runtime: 4s}
    spec:
      containers:
      - {name: main, image: busybox, command: [sleep, "4"], resources: {requests: {cpu: "1"}}}

# With no Policy, each namespace is one submitter. This one is Alice's.
apiVersion: v1
kind: Namespace
metadata:
  name: alice
---
# A Job is an array of tasks. However long the array, it is one object:
# a task gets a pod only when a machine has room for it.
apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata:
  name: sweep
  namespace: alice
spec:
  count: 1000
  template:
    metadata:
      annotations:
        # Emulated nodes run no containers, and take the run time from here. Real nodes ignore it.
        sim.kuntur.dev/runtime: 4s
    spec:
      containers:
      - name: main
        image: busybox
        # KUNTUR_INDEX tells a task which of the 1,000 it is.
        command: [sh, -c, 'echo "sweep, task $KUNTUR_INDEX"; sleep 4']
        resources:
          # The requests decide where a task fits, and what it costs its submitter.
          requests: {cpu: "1", memory: 64Mi}

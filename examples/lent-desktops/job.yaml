apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata: {name: render}
spec:
  count: 20
  expectedRuntime: 20h   # too long for a night, so it waits for the weekend
  template:
    metadata:
      annotations: {sim.kuntur.dev/runtime: 20h}   # for the simulator and the sandbox
    spec:
      containers:
      - {name: main, image: busybox, command: [sleep, "72000"]}

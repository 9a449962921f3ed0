# Five tasks of an array of 20,000. On the sandbox, which runs no containers, each ends as if it had been killed.
apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata:
  name: sweep
spec:
  count: 20000
  indexes: 8410-8414
  template:
    metadata:
      annotations: {sim.kuntur.dev/runtime: 1s, sim.kuntur.dev/exit-code: "137"}
    spec:
      containers:
      - name: main
        image: python:3.13
        command: [python, -c, "print(len(b'x' * 2**32))"]
        resources:
          requests: {cpu: "1", memory: 2Gi}
          limits: {memory: 2Gi}

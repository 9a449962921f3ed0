apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata: {name: invoices}
spec:
  dedicatedHost: billing
  template:
    spec:
      containers:
      - {name: main, image: busybox, command: [sleep, "60"]}

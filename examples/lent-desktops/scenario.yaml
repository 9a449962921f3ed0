apiVersion: kuntur.dev/v1alpha1
kind: Scenario
spec:
  start: 2026-03-02T09:00:00+01:00   # a Monday
  duration: 7d
  nodes:
  - {name: desk, count: 5, cpu: 2, memory: 8Gi, labels: {role: desktop}}

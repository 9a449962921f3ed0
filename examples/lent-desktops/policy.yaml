apiVersion: kuntur.dev/v1alpha1
kind: Policy
metadata: {name: default}
spec:
  machineClasses:
  - name: desktops
    nodeSelector: {matchLabels: {role: desktop}}
    spec:
      timeZone: Europe/Berlin
      windows:
      - {days: [Mon-Sun], from: "18:00", to: "08:00"}
      - {days: [Sat, Sun]}
      ownerIdle: 15m
      vacateTime: 1m

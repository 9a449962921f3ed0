apiVersion: kuntur.dev/v1alpha1
kind: Machine
metadata: {name: legacy-0}   # the node's name
spec:
  dedicated: billing
  deniedDataClasses: [customer]

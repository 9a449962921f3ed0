apiVersion: kuntur.dev/v1alpha1
kind: Policy
metadata: {name: default}
spec:
  dataClasses:
  - {name: customer, namespaces: [finance]}   # every Job in finance carries it

apiVersion: v2
name: kuntur
description: Schedules batch work on Kubernetes as HTCondor does
type: application
version: 0.2.0
appVersion: "0.2.0"
# The first with ValidatingAdmissionPolicy v1, and with the node's name in a pod's token.
kubeVersion: ">=1.30.0-0"

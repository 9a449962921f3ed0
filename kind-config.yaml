# kind create cluster --config kind-config.yaml
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: kuntur
nodes:
- role: control-plane
- {role: worker, labels: {role: farm}}     # kuntur-worker
- {role: worker, labels: {role: farm}}     # kuntur-worker2
- {role: worker, labels: {role: desktop}}  # kuntur-worker3, for examples/lent-desktops
- {role: worker, labels: {role: legacy}}   # kuntur-worker4, the Machine's name in examples/legacy-host

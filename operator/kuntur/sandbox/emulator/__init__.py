"""One process that plays the kubelet of every emulated node. It runs no containers."""

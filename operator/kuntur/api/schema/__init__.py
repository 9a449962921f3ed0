"""What `make crds` generates: the CRDs, the field reference and the admission rules."""

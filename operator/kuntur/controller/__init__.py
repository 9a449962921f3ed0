"""The operator: it feeds the pool from the cluster and carries out what each cycle decides."""

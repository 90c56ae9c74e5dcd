# Checked by tests/deploy/chart with Helm 4.2 and the API server of Kubernetes 1.34, where the MPIJob
# CRD was a mock; and by tests/deploy/image, which runs the pods' commands on CPUs. Not run with
# the MPI Operator, nor on GPUs.
apiVersion: v2
name: oneside
description: Checks the nodes, then runs Oneside's benchmark or your program across them as an MPIJob
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"

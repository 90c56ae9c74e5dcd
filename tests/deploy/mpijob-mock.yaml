# Stands in for the MPI Operator's CRD, with those fields of its v2beta1 types that the chart can set.
# The pod templates are left open here, and checked as pods.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mpijobs.kubeflow.org}
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: MPIJob, plural: mpijobs}
  versions:
    - name: v2beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [mpiReplicaSpecs]
              properties:
                slotsPerWorker: {type: integer}
                mpiImplementation: {type: string, enum: [OpenMPI, Intel, MPICH]}
                launcherCreationPolicy: {type: string, enum: [AtStartup, WaitForWorkersReady]}
                runPolicy:
                  type: object
                  properties:
                    cleanPodPolicy: {type: string, enum: [None, Running, All]}
                    backoffLimit: {type: integer}
                    activeDeadlineSeconds: {type: integer}
                    ttlSecondsAfterFinished: {type: integer}
                mpiReplicaSpecs:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      replicas: {type: integer}
                      restartPolicy: {type: string, enum: [Never, OnFailure]}
                      template: {type: object, x-kubernetes-preserve-unknown-fields: true}

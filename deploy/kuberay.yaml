# A sweep as a job of KubeRay 1.6 or later:  kubectl apply -f deploy/kuberay.yaml
#
# It needs an image with medcycle installed (`pip install .` in a clone), and a ReadWriteMany volume
# that holds the data and has been through `medcycle prepare` with the same flags and HF_HOME.
# Each retry builds a new cluster, and --resume goes on from the volume.
#
# Tested: only that this file parses and that medcycle accepts its entrypoint's flags. It has never
# been applied to a Kubernetes cluster. KubeRay starts its nodes with plain `ray start`, whose head
# asks cloud metadata addresses; restrict that, and access to Ray's ports, with a NetworkPolicy.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: medcycle-table3
spec:
  entrypoint: >-
    medcycle sweep --space ablation_losses --preset paper --name table3 --resume --address auto
    --images /shared/CheXpert-v1.0-small --reports /shared/mimic-cxr --test /shared/mimic-cxr-jpg
    --out /shared/runs --cache /shared/cache
  backoffLimit: 10
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # KubeRay makes the token, without which this Ray does not start
    headGroupSpec:
      rayStartParams: {num-gpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: &image YOUR_IMAGE  # with ray[default]==2.61.0 too, for the Jobs API
              env: &environment
                - {name: HF_HOME, value: /shared/huggingface}
                - {name: HF_HUB_OFFLINE, value: "1"}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts: &mounts
                - {name: shared, mountPath: /shared}
          volumes: &volumes
            - name: shared
              persistentVolumeClaim: {claimName: medcycle}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                env: *environment
                resources:
                  limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: "1"}
                volumeMounts: *mounts
            volumes: *volumes

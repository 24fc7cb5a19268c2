# The images that deploy/Dockerfile builds, in a registry of yours. The tag defaults to the release.
images:
  server: veilhash-server
  worker: veilhash-worker
  gpuWorker: veilhash-gpu-worker
  tag: ""
  pullSecrets: []

stores:
  # A Secret of yours, whose entries become the coordinators' environment: VEILHASH_DATABASE, and
  # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any other AWS_* setting.
  secretName: ""
  # s3://BUCKET/PREFIX
  blobs: ""

credentials:
  # A Secret with ca.pem, server.pem, server.key, worker-token and client-token. Without one, the
  # chart makes them on install and keeps them after.
  secretName: ""
  # Names that clients reach the coordinators by, besides the Service's own.
  hosts: []

coordinators:
  replicas: 2
  serviceType: ClusterIP
  serviceAccountName: ""
  # More VEILHASH_* settings.
  env: {}
  resources:
    requests: { cpu: "1", memory: 1Gi }
    # Reading the largest tfhe-rs key takes several gigabytes for some seconds.
    limits: { memory: 10Gi }

# Each entry is a Deployment. One with no replicas and no autoscaling is left out.
workers:
  cpu:
    replicas: 2
    backend: cpu
    env: {}
    resources:
      requests: { cpu: "4", memory: 4Gi }
      limits: { cpu: "4", memory: 4Gi }
    # Needs an adapter, such as prometheus-adapter, that serves veilhash_jobs as an external metric.
    autoscaling: { enabled: false, maxReplicas: 64, jobsPerWorker: 2 }
  # A pool with the cuda back end runs images.gpuWorker. One pod uses every card that it is given.
  gpu:
    replicas: 0
    backend: cuda
    resources:
      requests: { cpu: "2", memory: 4Gi }
      limits: { memory: 8Gi, nvidia.com/gpu: 1 }
    tolerations: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
    autoscaling: { enabled: false, maxReplicas: 8, jobsPerWorker: 100 }

# The images that deploy/Dockerfile builds, in a registry of yours. The tag defaults to the chart's
# appVersion. Quote a tag such as "1.10", which YAML would read as the number 1.1.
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
  # A Secret of yours with ca.pem, server.pem, server.key, worker-token and client-token. Without
  # one, the chart makes them on install and keeps them after. Tools that render the chart away from
  # the cluster, such as `helm template` and Argo CD, need one.
  secretName: ""
  # DNS names and IP addresses that clients reach the coordinators by, besides the Service's own
  # names. When they change, the chart issues a new certificate under the same ca.pem.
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
    # Enough for the batch engine. With a lower limit on memory, a worker runs gates alone.
    resources:
      requests: { cpu: "4", memory: 4Gi }
      limits: { cpu: "4", memory: 4Gi }
    # Needs an adapter, such as prometheus-adapter, that serves veilhash_jobs as an external metric.
    autoscaling: { enabled: false, maxReplicas: 64, jobsPerWorker: 2 }
  # A pool with the cuda back end runs images.gpuWorker. One pod uses every GPU that it is given.
  gpu:
    replicas: 0
    backend: cuda
    resources:
      requests: { cpu: "2", memory: 6Gi }
      limits: { memory: 8Gi, nvidia.com/gpu: 1 }
    tolerations: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
    autoscaling: { enabled: false, maxReplicas: 8, jobsPerWorker: 100 }

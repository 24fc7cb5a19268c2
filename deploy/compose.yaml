# One coordinator and its workers: docker compose up --scale worker=4
# With a worker on the host's GPUs as well: docker compose --profile gpu up
name: veilhash

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile
  args:
    BUILD_IMAGE: ${BUILD_IMAGE:-rust:1.100-bookworm}
    RUNTIME_IMAGE: ${RUNTIME_IMAGE:-debian:bookworm-slim}
    NVRTC_IMAGE: ${NVRTC_IMAGE:-python:3.12-slim-bookworm}

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *hardened
  build: { <<: *build, target: server }
  volumes:
    - data:/data
    - secrets:/secrets
    - worker-secrets:/secrets/worker

services:
  # Makes the certificates and tokens on first start, and changes nothing after.
  init:
    <<: *server
    command: [init, /secrets]
    environment:
      VEILHASH_HOSTS: server,server2,${VEILHASH_HOSTS:-}

  server:
    <<: *server
    restart: unless-stopped
    depends_on:
      init: { condition: service_completed_successfully }
    ports:
      - ${VEILHASH_PUBLISH:-127.0.0.1:7810}:7810

  worker: &worker
    <<: *hardened
    build: { <<: *build, target: worker }
    restart: unless-stopped
    depends_on:
      server: { condition: service_healthy }
    environment:
      VEILHASH_COORDINATOR: https://server:7811
    volumes:
      - worker-secrets:/secrets/worker:ro
    tmpfs: ["/tmp:mode=1777"]
    # Enough for the batch engine. With a lower limit, a worker runs gates alone.
    mem_limit: ${VEILHASH_WORKER_MEMORY:-4g}
    # On SIGTERM a worker finishes the task in hand, which needs this time.
    stop_grace_period: 2m

  # One container uses every GPU.
  gpu-worker:
    <<: *worker
    profiles: [gpu]
    mem_limit: ${VEILHASH_GPU_WORKER_MEMORY:-8g}
    build: { <<: *build, target: gpu-worker }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

volumes:
  data:
  secrets:
  # A volume of its own, so that a worker sees neither the coordinator's key nor a tenant's token.
  worker-secrets:

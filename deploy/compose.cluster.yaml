# Two coordinators on PostgreSQL and S3. Put POSTGRES_PASSWORD and S3_SECRET in .env, then:
#   docker compose -f compose.yaml -f compose.cluster.yaml up --scale worker=4

x-s3-credentials: &s3-credentials
  AWS_ACCESS_KEY_ID: veilhash
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set S3_SECRET in .env}

x-on-shared-stores: &on-shared-stores
  environment:
    <<: *s3-credentials
    AWS_ENDPOINT: http://s3:8333
    AWS_ALLOW_HTTP: "true"
    VEILHASH_BLOBS: s3://veilhash
    VEILHASH_DATABASE: postgres://veilhash:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres/veilhash
  networks: [default, stores]

services:
  init:
    <<: *on-shared-stores
    depends_on:
      postgres: { condition: service_healthy }
      s3: { condition: service_healthy }

  server: *on-shared-stores

  server2:
    <<: *on-shared-stores
    extends: { file: compose.yaml, service: server }
    ports: !override
      - ${VEILHASH_PUBLISH_2:-127.0.0.1:7820}:7810

  worker: &on-both-coordinators
    environment:
      VEILHASH_COORDINATOR: https://server:7811,https://server2:7811
  gpu-worker: *on-both-coordinators

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: veilhash
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=veilhash]
      interval: 2s
      start_period: 1m
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [stores]

  # SeaweedFS answers a PUT from the page cache, and its S3 gateway ignores its fsync setting. With
  # the attribute S, which new files inherit, the kernel puts each write on the disk before it returns.
  s3-sync:
    image: ${RUNTIME_IMAGE:-debian:bookworm-slim}
    network_mode: none
    volumes: ["s3:/data"]
    working_dir: /data
    environment:
      S3_ALLOW_UNSYNCED: ${S3_ALLOW_UNSYNCED:-false}
    entrypoint:
      - sh
      - -c
      - |
        chattr -R +S .
        probe=$$(mktemp -p .) && attributes=$$(lsattr "$$probe" | cut -d ' ' -f 1) && rm "$$probe"
        case $$attributes in *S*) exit 0 ;; esac
        echo "Writes to the volume s3 cannot be made synchronous, so a power cut could lose keys and jobs." >&2
        echo "Put it on ext4 or XFS, or accept that with S3_ALLOW_UNSYNCED=true." >&2
        [ "$$S3_ALLOW_UNSYNCED" = true ]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment: *s3-credentials
    depends_on:
      s3-sync: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, wget, -qO/dev/null, "http://s3:8333/healthz"]
      interval: 2s
      start_period: 1m
    volumes: ["s3:/data"]
    networks: [stores]

networks:
  # Only coordinators reach the stores.
  stores: { internal: true }

volumes:
  postgres:
  s3:

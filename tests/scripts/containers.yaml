# Runs the two stores from installed programs, in place of the public images.
x-installed: &installed
  image: veilhash-test-base
  user: "65534"

services:
  server: &quick
    environment:
      VEILHASH_TASK_TIME: 500ms
      VEILHASH_CHECKPOINT_INTERVAL: 500ms
      VEILHASH_WORKER_TIMEOUT: 5s
      VEILHASH_LEASE: 4s
  server2: *quick
  worker:
    environment: { VEILHASH_THREADS: 1 }

  postgres:
    <<: *installed
    environment: { PATH: "${TOOLS}/bin:/usr/bin:/bin", PGDATA: /var/lib/postgresql/data/cluster }
    volumes: ["${TOOLS}:${TOOLS}:ro"]
    stop_signal: SIGINT
    entrypoint: [bash, -ec]
    command:
      - |
        if [ ! -d "$$PGDATA" ]; then
          initdb --username=veilhash --auth=scram-sha-256 --pwfile=<(echo "$$POSTGRES_PASSWORD")
          echo "host all all all scram-sha-256" >>"$$PGDATA/pg_hba.conf"
          echo "CREATE DATABASE veilhash" | postgres --single postgres
        fi
        exec postgres -h '*'

  s3:
    <<: *installed
    volumes: ["${TOOLS}:${TOOLS}:ro"]
    entrypoint: ["${TOOLS}/bin/weed"]
    stop_grace_period: 2s

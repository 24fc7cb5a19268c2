# From the repository's root: docker build -f deploy/Dockerfile --target server .   (or worker)
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

# A build image that has the programs in /out already skips the compiler.
FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN [ -d /out ] || { cargo build --release --locked --bin veilhash-server --bin veilhash-worker \
    && install --strip -D -t /out target/release/veilhash-server target/release/veilhash-worker; }

FROM ${RUNTIME_IMAGE} AS runtime
COPY LICENSE NOTICE /usr/share/doc/veilhash/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# A new volume takes its owner from the folder that it covers.
RUN install -d -o 10001 -g 10001 -m 0700 /data /secrets /secrets/worker
USER 10001:10001

FROM runtime AS server
COPY --from=build /out/veilhash-server /usr/local/bin/
ENV VEILHASH_DATA=/data \
    VEILHASH_TLS=/secrets/server \
    VEILHASH_LISTEN=0.0.0.0:7810 \
    VEILHASH_WORKER_LISTEN=0.0.0.0:7811 \
    VEILHASH_METRICS_LISTEN=0.0.0.0:7812
EXPOSE 7810 7811 7812
HEALTHCHECK --interval=5s --start-period=30s CMD ["veilhash-server", "--metrics-listen=127.0.0.1:7812", "health"]
ENTRYPOINT ["veilhash-server"]

FROM runtime AS worker
COPY --from=build /out/veilhash-worker /usr/local/bin/
ENV VEILHASH_CA=/secrets/worker/ca.pem \
    VEILHASH_TOKEN_FILE=/secrets/worker/token \
    VEILHASH_READY_FILE=/tmp/ready
HEALTHCHECK --interval=5s --start-period=30s CMD ["test", "-f", "/tmp/ready"]
ENTRYPOINT ["veilhash-worker"]

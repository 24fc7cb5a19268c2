# From the repository's root: docker build -f deploy/Dockerfile --target server .   (or worker, or gpu-worker)
ARG BUILD_IMAGE=rust:1.100-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim
ARG NVRTC_IMAGE=python:3.12-slim-bookworm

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

# NVIDIA's own package of NVRTC, which compiles the kernels for the GPU at hand. An image that has
# it in /nvrtc already skips the download.
FROM ${NVRTC_IMAGE} AS nvrtc
RUN [ -d /nvrtc ] || { pip install --no-cache-dir --target /wheel nvidia-cuda-nvrtc-cu12==12.9.86 \
    && install -D -m 0644 -t /nvrtc /wheel/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 \
        /wheel/nvidia/cuda_nvrtc/lib/libnvrtc-builtins.so.12.9 /wheel/*.dist-info/licenses/License.txt; }

# The container runtime provides NVIDIA's driver. Some clusters mount it under /usr/local/nvidia.
FROM worker AS gpu-worker
COPY --from=nvrtc /nvrtc /usr/local/lib/nvrtc
ENV LD_LIBRARY_PATH=/usr/local/lib/nvrtc:/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute \
    VEILHASH_BACKEND=cuda

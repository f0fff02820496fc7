# One image for the scheduler, the workers, the re-indexer and the web app. From the checkout:
#   docker build --file deploy/Dockerfile --tag lookalike:0.1.0 .
FROM python:3.12-slim-bookworm

# For meaning, dinov2 and onnx, add --build-arg EXTRAS=s3,meaning. For huggingface, s3,neural.
ARG EXTRAS=s3
RUN --mount=type=bind,target=/src,rw pip install --no-cache-dir "/src[${EXTRAS}]"

RUN useradd --create-home --uid 1000 lookalike
USER 1000
WORKDIR /home/lookalike

# Compiles the default descriptors' kernels now, so that no container has to.
RUN lookalike demo --out /tmp/demo > /dev/null && rm -r /tmp/demo

# --build-arg NETWORKS="meaning dinov2" downloads and converts those now, for all containers.
ARG NETWORKS=""
RUN for name in ${NETWORKS}; do python -m lookalike.descriptors.neural "$name" || exit 1; done

CMD ["lookalike", "--help"]

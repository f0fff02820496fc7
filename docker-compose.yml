# Qdrant, a Dask cluster, the scheduled re-indexer and the web app. See docs/cluster.md.
#
#   export IMAGES=/path/to/images QDRANT_API_KEY=... LOOKALIKE_TOKEN=...
#   docker compose up --build --detach --scale worker=4
name: lookalike

x-lookalike: &lookalike
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

x-store: &store
  LOOKALIKE_STORE: http://qdrant:6333
  QDRANT_API_KEY: ${QDRANT_API_KEY:?Set QDRANT_API_KEY to a secret of your choice}

x-images: &images
  type: bind
  source: ${IMAGES:?Set IMAGES to the folder of images or Parquet shards}
  target: /images
  read_only: true
  bind:
    create_host_path: false

x-after-qdrant: &after-qdrant
  qdrant:
    condition: service_healthy

services:
  qdrant:
    image: qdrant/qdrant:v1.20.2
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?Set QDRANT_API_KEY to a secret of your choice}
      QDRANT__TELEMETRY_DISABLED: "true"
    ports:
      - 127.0.0.1:6333:6333
    volumes:
      - qdrant:/qdrant/storage
    # Qdrant keeps many files open for each segment, far more in all than the usual limit of 1,024.
    ulimits:
      nofile: {soft: 65535, hard: 65535}
    healthcheck:
      # The image has bash, but no curl.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/6333 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && grep -q ' 200 ' <&3
      interval: 5s
      start_period: 5m

  # Whoever can reach a scheduler can run code on its workers, so its port is not published.
  scheduler:
    <<: *lookalike
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard]

  worker:
    <<: *lookalike
    # By default Dask would take the container's memory and divide it by the machine's cores.
    # 0.9 is a fraction of the container's limit. The rest is for the nanny, which can then
    # restart a worker, and say why, before the kernel kills it.
    command: [dask, worker, "tcp://scheduler:8786", --nthreads=1, --memory-limit=0.9, --no-dashboard]
    environment:
      <<: *store
      # A worker holds no results that it could spill, so one that paused would never resume.
      DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE: "False"
      DASK_DISTRIBUTED__WORKER__MEMORY__SPILL: "False"
    volumes: [*images]
    depends_on: [scheduler]
    deploy:
      replicas: 2
      resources:
        limits:
          memory: ${WORKER_MEMORY:-4g}

  reindexer:
    <<: *lookalike
    command:
      - lookalike
      - reindex
      - --add=/images
      - --every=${EVERY:-15m}
      - --scheduler=tcp://scheduler:8786
    environment: *store
    volumes: [*images]
    depends_on: *after-qdrant

  web:
    <<: *lookalike
    command: [lookalike, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *store
      LOOKALIKE_TOKEN: ${LOOKALIKE_TOKEN:?Set LOOKALIKE_TOKEN to the web app's password}
    volumes: [*images]
    ports:
      - 127.0.0.1:8000:8000
    depends_on: *after-qdrant

volumes:
  qdrant:

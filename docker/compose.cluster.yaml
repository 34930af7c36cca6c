# Two API servers on one PostgreSQL database, and a Dask cluster that describes pictures.
# docs/guides/cluster.md has the steps. It needs PHOTOS, POSTGRES_PASSWORD and LOOKALIKE_API_KEY.

name: lookalike-cluster

# Only api-1 builds the image, since several builds of one tag collide. The others use it.
x-lookalike: &lookalike
  image: lookalike-cluster
  pull_policy: never
  init: true
  restart: unless-stopped

x-on-database: &on-database
  <<: *lookalike
  environment:
    LOOKALIKE_DATABASE_URL: postgresql://lookalike@postgresql/lookalike
    PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    LOOKALIKE_API_KEY: ${LOOKALIKE_API_KEY:?Choose the key that every server asks for}
    LOOKALIKE_ALLOWED_FOLDERS: /photos
  volumes:
    - ${PHOTOS:?Name the folder of your pictures}:/photos:ro
  depends_on:
    postgresql:
      condition: service_healthy

x-api: &api
  <<: *on-database
  command: [serve, --host, 0.0.0.0]
  networks: [default, database]

x-dask: &dask
  <<: *lookalike
  entrypoint: [dask]
  healthcheck:
    disable: true
  networks: [dask]

services:
  postgresql:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    command: [postgres, -c, "shared_buffers=${SHARED_BUFFERS:-1GB}", -c, max_connections=200]
    shm_size: 1gb
    environment:
      POSTGRES_USER: lookalike
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lookalike]
      interval: 2s
      retries: 60
    networks: [database]

  api-1:
    <<: *api
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        EXTRAS: cluster
    ports: ["127.0.0.1:8001:8000"]

  api-2:
    <<: *api
    ports: ["127.0.0.1:8002:8000"]

  scheduler:
    <<: *dask
    command: [scheduler, --no-dashboard]

  worker:
    <<: *dask
    command: [worker, "tcp://scheduler:8786", --no-dashboard, --nthreads, "${THREADS:-2}"]
    deploy:
      replicas: ${WORKERS:-2}
    depends_on: [scheduler]

  # docker compose -f docker/compose.cluster.yaml run --rm index
  index:
    <<: *on-database
    command: [index, /photos, --scheduler, "tcp://scheduler:8786"]
    restart: "no"
    profiles: [index]
    networks: [database, dask]

networks:
  database:
    internal: true
  # Whoever reaches a Dask scheduler can run code on its workers.
  dask:
    internal: true

volumes:
  database:

# export PHOTOS=/path/to/photos
# docker compose -f docker/compose.yaml up --detach
# docker compose -f docker/compose.yaml exec lookalike lookalike key
name: lookalike

services:
  lookalike:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      LOOKALIKE_API_KEY: ${LOOKALIKE_API_KEY:-}
    volumes:
      - data:/data
      - type: bind
        source: ${PHOTOS:?Set PHOTOS to the folder of your pictures}
        target: /photos
        read_only: true

volumes:
  data:

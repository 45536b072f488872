# POSTGRES_PASSWORD=$(openssl rand -hex 24) docker compose up --detach --scale worker=4
# Keep the password, and any FOLDJURY_* settings, in a file .env beside this one. See docs/deploying.md.

x-foldjury: &foldjury
  build: .
  image: foldjury
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  env_file:
    - path: .env
      required: false
  environment:
    FOLDJURY_DATABASE_URL: postgresql://foldjury@database/foldjury
    # Apart from the URL, so that any character may be in it.
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: foldjury
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "foldjury"]
      interval: 5s
      retries: 20

  api:
    <<: *foldjury
    command: ["serve", "--host", "0.0.0.0", "--no-worker"]
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - api:/data

  worker:
    <<: *foldjury
    command: ["worker", "--threads", "1"]
    # A worker has no port. Its heartbeat is on the dashboard.
    healthcheck:
      disable: true
    # Only so that the workers of one machine download ESM-2 and index the library once.
    volumes:
      - worker:/data

volumes:
  database:
  api:
  worker:

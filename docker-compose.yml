# Needs the three secrets of docs/operations.md in an .env file beside this one.
name: kinfold

x-kinfold: &kinfold
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    KINFOLD_DATABASE_URL: postgresql://kinfold@postgres/kinfold
    # Apart from the URL, so that any character may be in it.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    KINFOLD_BROKER_URL: redis://redis:6379/0
    KINFOLD_STORAGE_URL: /var/lib/kinfold/blobs
    KINFOLD_API_KEY: ${KINFOLD_API_KEY:?set KINFOLD_API_KEY in .env}
    KINFOLD_SECRET_KEY: ${KINFOLD_SECRET_KEY:?set KINFOLD_SECRET_KEY in .env}
    KINFOLD_ALLOWED_HOSTS: ${KINFOLD_ALLOWED_HOSTS:-}
    KINFOLD_JOB_ATTEMPTS: ${KINFOLD_JOB_ATTEMPTS:-}
    KINFOLD_JOB_MEMORY_MB: ${KINFOLD_JOB_MEMORY_MB:-}
    KINFOLD_JOB_SECONDS: ${KINFOLD_JOB_SECONDS:-}
    KINFOLD_LEASE_SECONDS: ${KINFOLD_LEASE_SECONDS:-}
    KINFOLD_LOG_LEVEL: ${KINFOLD_LOG_LEVEL:-}
    KINFOLD_MAX_QUEUED_JOBS: ${KINFOLD_MAX_QUEUED_JOBS:-}
    KINFOLD_QUERY_MB: ${KINFOLD_QUERY_MB:-}
    KINFOLD_QUERY_SECONDS: ${KINFOLD_QUERY_SECONDS:-}
    KINFOLD_REQUESTS_PER_SECOND: ${KINFOLD_REQUESTS_PER_SECOND:-}
    KINFOLD_RETENTION_DAYS: ${KINFOLD_RETENTION_DAYS:-}
  volumes:
    - blobs:/var/lib/kinfold/blobs
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  api:
    <<: *kinfold
    command: [serve, --host, 0.0.0.0]
    ports: ["${KINFOLD_PUBLISH:-127.0.0.1:8000}:8000"]
    stop_grace_period: 25s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 10s
      start_period: 20s

  worker:
    <<: *kinfold
    command: [worker]
    healthcheck:
      test: [CMD, kinfold, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 30s

  migrate:
    <<: *kinfold
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: kinfold
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, kinfold]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds only wake-ups, which the workers repeat, so it needs no volume.
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 20

volumes:
  blobs:
  database:

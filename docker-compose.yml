# runctl on a MariaDB of its own, watched by Prometheus. It needs two secrets:
#
#   test -s .env || (umask 077; printf 'RUNCTL_API_KEY=%s\nDB_PASSWORD=%s\n' $(openssl rand -hex 32) $(openssl rand -hex 32) > .env)
#   docker compose up --wait
name: runctl

services:
  runctl:
    build: .
    environment:
      RUNCTL_API_KEY: ${RUNCTL_API_KEY:?put it in .env, as the top of docker-compose.yml shows}
      RUNCTL_DB: runctl:${DB_PASSWORD:?put it in .env, as the top of docker-compose.yml shows}@tcp(db:3306)/runctl
      RUNCTL_CREATE_TABLE: "true"
    ports: ["127.0.0.1:8420:8420"]
    depends_on:
      db: {condition: service_healthy}
    healthcheck:
      test: [CMD, runctl-server, healthcheck]
      interval: 5s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s # runctl drains for up to 20 s
    restart: unless-stopped

  db:
    image: mariadb:11.4
    environment:
      MARIADB_DATABASE: runctl
      MARIADB_USER: runctl
      MARIADB_PASSWORD: ${DB_PASSWORD:?put it in .env, as the top of docker-compose.yml shows}
      MARIADB_RANDOM_ROOT_PASSWORD: "1"
    volumes: ["db:/var/lib/mysql"]
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
    restart: unless-stopped

volumes:
  db:
  prometheus:

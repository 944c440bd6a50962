# Two Tidings nodes behind HAProxy, on one NATS server and one ScyllaDB node. See docs/cluster.md.
# Clients connect to port 7400 of the balancer, and your backend calls port 7401.
name: tidings

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    TIDINGS_NATS: nats://nats:4222
    TIDINGS_NATS_MONITOR: http://nats:8222
    TIDINGS_SCYLLA: scylla:9042
    # There is one database node here. Without this, Tidings refuses to start with fewer than three.
    TIDINGS_REPLICATION: "1"
    # This port is not published. The balancer passes the backend's calls on to it.
    TIDINGS_ADMIN_LISTEN: 0.0.0.0:7401
    TIDINGS_TRUSTED_PROXIES: &balancer 172.29.74.2
    TIDINGS_JWT_SECRET: ${TIDINGS_JWT_SECRET:?make one with `openssl rand -hex 32` and put it in deploy/.env}
    TIDINGS_API_KEY: &api-key ${TIDINGS_API_KEY:?make one with `openssl rand -hex 32` and put it in deploy/.env}
    # For files. These are passed on only if they are set.
    TIDINGS_S3_URL:
    TIDINGS_S3_ENDPOINT:
    TIDINGS_S3_REGION:
    TIDINGS_S3_ACCESS_KEY_ID:
    TIDINGS_S3_SECRET_ACCESS_KEY:
  networks: [default, storage]
  depends_on:
    nats: { condition: service_healthy }
    scylla: { condition: service_healthy }
  # As process 1, a node that is still connecting would ignore SIGTERM.
  init: true
  # This leaves time for --drain-time, and then for handing over the lanes.
  stop_grace_period: 20s
  restart: unless-stopped

services:
  balancer:
    image: haproxy:2.6-alpine
    ports:
      - ${BALANCER_ADDRESS:-127.0.0.1:7400}:7400
      # For a backend on this machine. It has no TLS, so it stays on loopback whatever BALANCER_ADDRESS is.
      - 127.0.0.1:${BACKEND_PORT:-7401}:7401
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    networks:
      default: { ipv4_address: *balancer }
      backend: { aliases: [tidings] }
    ulimits:
      # HAProxy needs two files for each connection (maxconn in haproxy.cfg), and a few more.
      nofile: 16384
    depends_on:
      tidings-1: { condition: service_healthy }
      tidings-2: { condition: service_healthy }
    restart: unless-stopped

  # Put your backend in its place. This one sends a message: docker compose run --rm backend
  backend:
    image: curlimages/curl:8.11.1
    profiles: [example]
    networks: [backend]
    environment:
      API_URL: http://tidings:7401/v1/api
      API_KEY: *api-key
    entrypoint: [sh, -c]
    # The key goes through a pipe, since arguments show in `ps`.
    command:
      - >-
        echo "Authorization: Bearer $$API_KEY" |
        curl --silent --show-error --fail-with-body --header @- "$$API_URL/message.send"
        --data '{"to": "bob", "body": {"text": "Welcome!"}}'
    depends_on: [balancer]

  tidings-1:
    <<: *node
    command: [serve, --node-name, tidings-1]
    # It holds only the search index, which a new container would otherwise build again.
    volumes:
      - tidings-1:/var/lib/tidings

  tidings-2:
    <<: *node
    command: [serve, --node-name, tidings-2]
    volumes:
      - tidings-2:/var/lib/tidings

  nats:
    image: nats:2.15.3-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - nats:/data
    networks: [storage]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      timeout: 5s
      start_period: 1m
    restart: unless-stopped

  scylla:
    image: scylladb/scylla:2026.2.4
    # By default a write may wait ten seconds for its fsync, which Tidings refuses.
    command: [--smp=1, --memory=2G, --overprovisioned=1, --commitlog-sync=batch]
    volumes:
      - scylla:/var/lib/scylla
    networks: [storage]
    healthcheck:
      test: [CMD, cqlsh, scylla, -e, "SELECT key FROM system.local WHERE key = 'local'"]
      interval: 10s
      timeout: 10s
      start_period: 5m
    stop_grace_period: 1m
    restart: unless-stopped

networks:
  # The nodes trust the balancer by its address, so it is fixed, outside the range of the other containers.
  default:
    ipam:
      config:
        - { subnet: 172.29.74.0/24, gateway: 172.29.74.1, ip_range: 172.29.74.128/25 }
  # Another Compose project can join it too, as the external network tidings_backend.
  backend:
  # NATS and ScyllaDB ask for no password here, so only the Tidings nodes share their network.
  storage:
    internal: true

volumes:
  nats:
  scylla:
  tidings-1:
  tidings-2:

# NATS and the six services, with TLS and a NATS user for each. See docs/deploy.md.
#
# Each party has a volume, which setup fills on the first start. A service sees
# only its own, as its working folder, so the paths below mean each one's own files.
name: remit

x-remit: &remit
  image: ${REMIT_IMAGE:-remit:local}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# The folder, since a mount of the file would go on showing the old one after an editor had replaced it.
x-config: &config ./deploy/compose:/etc/remit:ro

x-client: &client
  REMIT_CONFIG: /etc/remit/remit.yaml
  REMIT_DATA: .
  REMIT_NATS_URL: tls://nats-1:4222
  REMIT_NATS_CA_FILE: ca.crt
  REMIT_NATS_CREDENTIALS_FILE: nats.nk

x-environment: &environment
  <<: *client
  REMIT_TLS_CERT_FILE: tls.crt
  REMIT_TLS_KEY_FILE: tls.key
  REMIT_LISTEN_ADMIN: 0.0.0.0:8090
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

x-service: &service
  <<: *remit
  restart: unless-stopped
  stop_grace_period: &grace ${REMIT_STOP_GRACE:-80s} # the longest tool timeout, and 20 s
  environment: *environment
  tmpfs: ["/tmp:exec,mode=1777,size=${REMIT_TMP_SIZE:-256m}"]
  depends_on:
    streams: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, remit, health]
    interval: 5s
    timeout: 6s
    start_period: 60s

services:
  setup:
    <<: *remit
    build: {context: ., dockerfile: deploy/Dockerfile, args: {VERSION: "${REMIT_VERSION:-}"}}
    command: [init, --deployment, /remit, --nodes, nats-1, "--hosts=${REMIT_HOSTS:-}"]
    network_mode: none
    volumes:
      - admin:/remit/admin
      - nats:/remit/nats
      - public:/remit/public
      - authority:/remit/authority
      - bidding:/remit/bidding
      - execution:/remit/execution
      - verification:/remit/verification
      - monitoring:/remit/monitoring
      - edge:/remit/edge

  nats-1:
    image: nats:2.15.3-alpine
    command: [--config, nats.conf, --name, nats-1, --store_dir, /store]
    working_dir: /remit/nats
    # Without nocopy, Docker would give the still empty volume to this image's root, and setup could not fill it.
    volumes: ["nats:/remit/nats:ro,nocopy", "store-1:/store"]
    ports: ["${REMIT_BIND:-127.0.0.1}:4222:4222"]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE] # to read the key that setup's user owns
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 60s

  # Also the place for `remit status`, `reload` and `backup`. It sees monitoring's
  # checkpoints, so that a ledger that has been lost is never made again silently.
  streams:
    <<: *remit
    command: [init, --streams, --timeout, 5m]
    working_dir: /remit/admin
    environment:
      <<: *client
      REMIT_DATA: /remit/monitoring
    volumes: ["admin:/remit/admin:ro", "monitoring:/remit/monitoring", *config]
    depends_on:
      nats-1: {condition: service_started}

  # Runs only when asked for. A restore needs admin's NATS user, and authority's key and checkpoints.
  restore:
    <<: *remit
    profiles: [restore]
    entrypoint: [remit, restore]
    working_dir: /remit/admin
    environment:
      <<: *client
      REMIT_DATA: /remit/authority
    volumes: ["admin:/remit/admin:ro", "authority:/remit/authority", *config]
    depends_on:
      nats-1: {condition: service_started}

  authority:
    <<: *service
    command: [serve, authority]
    working_dir: /remit/authority
    volumes: ["authority:/remit/authority", *config]
    environment:
      <<: *environment
      REMIT_NATS_CALLOUT_KEY_FILE: callout.nk

  bidding:
    <<: *service
    command: [serve, bidding]
    working_dir: /remit/bidding
    volumes: ["bidding:/remit/bidding", *config]

  execution:
    <<: *service
    command: [serve, execution]
    working_dir: /remit/execution
    volumes: ["execution:/remit/execution", *config]
    environment:
      <<: *environment
      HOME: /tmp # where stdio tool servers keep their caches

  verification:
    <<: *service
    command: [serve, verification]
    working_dir: /remit/verification
    volumes: ["verification:/remit/verification", *config]

  monitoring:
    <<: *service
    command: [serve, monitoring]
    working_dir: /remit/monitoring
    volumes: ["monitoring:/remit/monitoring", *config]
    environment:
      <<: *environment
      REMIT_NATS_TRIMMER_CREDENTIALS_FILE: trimmer.nk

  edge:
    <<: *service
    command: [serve, edge]
    working_dir: /remit/edge
    volumes: ["edge:/remit/edge", *config]
    environment:
      <<: *environment
      REMIT_NATS_CALLERS_CREDENTIALS_FILE: callers.nk
      REMIT_LISTEN_HTTP: 0.0.0.0:8080
      REMIT_LISTEN_WS: 0.0.0.0:8081
      REMIT_LISTEN_MCP: 0.0.0.0:8082
      REMIT_LISTEN_GRPC: 0.0.0.0:9090

  # Owns the host's ports, so that the edge can scale. TLS passes through it.
  balancer:
    image: haproxy:3.2-alpine
    volumes: ["./deploy/compose/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports:
      - "${REMIT_BIND:-127.0.0.1}:8080:8080"
      - "${REMIT_BIND:-127.0.0.1}:8081:8081"
      - "${REMIT_BIND:-127.0.0.1}:8082:8082"
      - "${REMIT_BIND:-127.0.0.1}:9090:9090"
    restart: unless-stopped
    stop_grace_period: *grace
    cap_drop: [ALL]
    depends_on:
      edge: {condition: service_healthy}

  collector:
    profiles: [observe]
    image: otel/opentelemetry-collector:0.128.0
    command: [--config, /etc/collector.yaml]
    volumes: ["./deploy/compose/collector.yaml:/etc/collector.yaml:ro"]

  jaeger:
    profiles: [observe]
    image: jaegertracing/jaeger:2.7.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    profiles: [observe]
    image: prom/prometheus:v3.4.1
    volumes:
      - public:/remit/public:ro,nocopy
      - ./deploy/compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus:/etc/prometheus/remit:ro
    depends_on:
      setup: {condition: service_completed_successfully}

  grafana:
    profiles: [observe]
    image: grafana/grafana:12.0.2
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
    volumes:
      - ./deploy/compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/remit.yaml:ro
      - ./deploy/compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/remit.yaml:ro
      - ./deploy/grafana:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  admin:
  nats:
  public:
  authority:
  bidding:
  execution:
  verification:
  monitoring:
  edge:
  store-1:

# Three NATS nodes, and three copies of the ledger. Choose it before the first start:
#   docker compose -f docker-compose.yml -f docker-compose.cluster.yml up
x-cluster: &cluster
  environment:
    REMIT_NATS_URL: tls://nats-1:4222,tls://nats-2:4222,tls://nats-3:4222
    REMIT_NATS_REPLICAS: "3"

services:
  setup:
    command: [init, --deployment, /remit, --nodes, "nats-1,nats-2,nats-3", "--hosts=${REMIT_HOSTS:-}"]

  nats-2:
    extends: {file: docker-compose.yml, service: nats-1}
    command: [--config, nats.conf, --name, nats-2, --store_dir, /store]
    volumes: ["nats:/remit/nats:ro,nocopy", "store-2:/store"]
    ports: !override ["${REMIT_BIND:-127.0.0.1}:4223:4222"]

  nats-3:
    extends: {file: docker-compose.yml, service: nats-1}
    command: [--config, nats.conf, --name, nats-3, --store_dir, /store]
    volumes: ["nats:/remit/nats:ro,nocopy", "store-3:/store"]
    ports: !override ["${REMIT_BIND:-127.0.0.1}:4224:4222"]

  streams: *cluster
  restore: *cluster
  authority: *cluster
  bidding: *cluster
  execution: *cluster
  verification: *cluster
  monitoring: *cluster
  edge: *cluster

volumes:
  store-2:
  store-3:

# Three nodes. Clients use 127.0.0.1:9092 to 9094 on the host, and klamm-1:19092, klamm-2:19093
# or klamm-3:19094 in other services. The consoles are at http://127.0.0.1:9644 to 9646.
name: klamm-cluster

x-node: &node
  build: ../..
  stop_grace_period: 1m

x-settings: &settings
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@klamm-1:29092,2@klamm-2:29093,3@klamm-3:29094
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_HTTP_CLIENT_LISTENER_NAME: CONTAINERS
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2

services:
  klamm-1:
    <<: *node
    ports:
      - 127.0.0.1:9092:9092
      - 127.0.0.1:9644:9644
    volumes:
      - data-1:/var/lib/klamm
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://:29092
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://klamm-1:19092
      KAFKA_HTTP_LISTENER: 0.0.0.0:9644
    healthcheck:
      test: [CMD, klamm, ping, -b, "127.0.0.1:19092"]

  klamm-2:
    <<: *node
    ports:
      - 127.0.0.1:9093:9093
      - 127.0.0.1:9645:9645
    volumes:
      - data-2:/var/lib/klamm
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_LISTENERS: HOST://:9093,CONTAINERS://:19093,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9093,CONTAINERS://klamm-2:19093
      KAFKA_HTTP_LISTENER: 0.0.0.0:9645
    healthcheck:
      test: [CMD, klamm, ping, -b, "127.0.0.1:19093"]

  klamm-3:
    <<: *node
    ports:
      - 127.0.0.1:9094:9094
      - 127.0.0.1:9646:9646
    volumes:
      - data-3:/var/lib/klamm
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_LISTENERS: HOST://:9094,CONTAINERS://:19094,CONTROLLER://:29094
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9094,CONTAINERS://klamm-3:19094
      KAFKA_HTTP_LISTENER: 0.0.0.0:9646
    healthcheck:
      test: [CMD, klamm, ping, -b, "127.0.0.1:19094"]

volumes:
  data-1:
  data-2:
  data-3:

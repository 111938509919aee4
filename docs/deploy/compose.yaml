# One node. Clients use 127.0.0.1:9092 on the host, and klamm:19092 in other services.
# The console is at http://127.0.0.1:9644.
name: klamm
services:
  klamm:
    build: ../..
    ports:
      - 127.0.0.1:9092:9092
      - 127.0.0.1:9644:9644
    volumes:
      - data:/var/lib/klamm
    environment:
      KAFKA_HTTP_ALLOWED_HOSTS: klamm
    stop_grace_period: 1m
volumes:
  data:

topics:
  - name: orders
    replicas: 3
    configs:
      min.insync.replicas: 2
    records:
      - {key: alice, value: {cents: 1200}}
      - {key: bob, value: {cents: 350}}

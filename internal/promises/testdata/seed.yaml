# The stored nodes have deleted this topic. Only their seed.applied keeps it from coming back.
topics:
  - name: seeded
    records:
      - value: gone

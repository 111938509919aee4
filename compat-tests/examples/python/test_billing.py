"""A test of a small shop, whose billing service sums up each customer's orders."""

import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from confluent_kafka import Consumer, Producer
from conftest import Klamm


def place_order(producer: Producer, customer: str, cents: int) -> None:
    errors = []
    order = json.dumps({"cents": cents})
    producer.produce(
        "orders", order, customer, on_delivery=lambda e, _: errors.append(e)
    )
    producer.flush(60)
    assert errors == [None]


@contextmanager
def billing(servers: str) -> Iterator[Counter[str]]:
    """Run the service in the background, and give the totals that it keeps."""
    totals: Counter[str] = Counter()
    stop = Event()
    consumer = Consumer(
        {
            "bootstrap.servers": servers,
            "group.id": "billing",
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 100,
            "enable.auto.offset.store": False,
        }
    )

    def serve() -> None:
        consumer.subscribe(["orders"])
        next_offset = 0  # After a failure, a record may be delivered again.
        while not stop.is_set():
            order = consumer.poll(0.1)
            if order is None or order.error():
                continue
            if order.offset() >= next_offset:
                totals[order.key().decode()] += json.loads(order.value())["cents"]
                next_offset = order.offset() + 1
            consumer.store_offsets(order)

    with ThreadPoolExecutor() as background:
        service = background.submit(serve)
        try:
            yield totals
        finally:
            stop.set()
            service.result()
            consumer.close()


def test_each_order_is_billed_once(klamm: Klamm) -> None:
    servers = klamm.bootstrap_servers
    producer = Producer({"bootstrap.servers": servers, "enable.idempotence": True})
    with billing(servers) as totals:
        # Broker 1 stores this order, but the producer never hears so, and retries.
        klamm.dev("move-leader", topic="orders", partition=0, to=1)
        fault = klamm.dev("add-fault", topic="orders", lose_ack=True, count=1)
        place_order(producer, "alice", 99)
        assert klamm.dev("wait-fault", id=fault["id"])["hits"] == 1

        # It dies, and another broker takes over.
        klamm.dev("crash-broker", broker=1)
        place_order(producer, "bob", 50)

        klamm.dev("wait-no-lag", group="billing", topics=["orders"])
        assert totals == {"alice": 1299, "bob": 400}

    # All three brokers are back, with only the seed, and the group has no offsets.
    klamm.dev("reset")
    with billing(servers) as totals:
        klamm.dev("wait-no-lag", group="billing", topics=["orders"])
        assert totals == {"alice": 1200, "bob": 350}

"""Clients that stay connected, and answer each command of reset_test.go with one line."""

import sys
from collections import deque

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

BROKERS = {"bootstrap.servers": sys.argv[1]}


class Reader:
    def __init__(self, name: str, settings: dict[str, str]) -> None:
        self.values: deque[str] = deque()
        self.assigned = False
        self.consumer = Consumer(
            BROKERS
            | settings
            | {
                "group.id": name,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": "50",
            }
        )
        if name == "direct":
            self.consumer.assign([TopicPartition("t", 0, OFFSET_BEGINNING)])
        else:
            self.consumer.subscribe(["t"], on_assign=self.on_assign)

    def on_assign(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions:
            self.assigned = True
            self.values.clear()

    def poll(self) -> None:
        if (message := self.consumer.poll(0.05)) is not None:
            assert not message.error(), message.error()
            self.values.append(message.value().decode())

    def read(self) -> str:
        while not self.values:
            self.poll()
        return self.values.popleft()

    def await_assignment(self) -> None:
        while not self.assigned:
            self.poll()
        self.assigned = False


def send(producer: Producer, value: str) -> None:
    errors: list[object] = []
    producer.produce("t", value, on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    assert errors == [None], errors


idempotent = Producer(BROKERS | {"enable.idempotence": "true"})
transactional = Producer(BROKERS | {"transactional.id": "x"})
transactional.init_transactions()
readers = {
    "direct": Reader("direct", {"enable.auto.commit": "false"}),
    "classic": Reader("classic", {"heartbeat.interval.ms": "100"}),
    "consumer": Reader("consumer", {"group.protocol": "consumer"}),
}

for line in sys.stdin:
    command, word = line.split()
    answer = "ok"
    match command:
        case "send":
            send(idempotent, word)
        case "transact":
            transactional.begin_transaction()
            send(transactional, word)
            transactional.commit_transaction()
        case "read":
            answer = readers[word].read()
        case "join":
            readers[word].await_assignment()
        case "commit":
            consumer = readers[word].consumer
            consumer.commit(
                offsets=consumer.position(consumer.assignment()), asynchronous=False
            )
        case _:
            raise ValueError(line)
    print(answer, flush=True)

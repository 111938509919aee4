"""Usage: client.py produce|consume TOPIC [SETTING=VALUE]...

program_test.go describes the input and output.
"""

import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def produce(topic: str, settings: dict[str, str]) -> None:
    def check(error: KafkaError | None, _: Message) -> None:
        if error is not None:
            raise KafkaException(error)

    producer = Producer(dict(settings))
    for line in sys.stdin.buffer:
        key, value = line.removesuffix(b"\n").split(b"\t", 1)
        producer.produce(topic, key=key, value=value, on_delivery=check)
        producer.poll(0)
    producer.flush()


def consume(topic: str, settings: dict[str, str]) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    consumer = Consumer(dict(settings))
    consumer.subscribe([topic])
    while not stopping.is_set():
        message = consumer.poll(0.1)
        if message is None:
            continue
        if message.error() is not None:
            raise KafkaException(message.error())
        place = f"{message.partition()}\t{message.offset()}".encode()
        fields = (place, message.key() or b"", message.value() or b"")
        sys.stdout.buffer.write(b"\t".join(fields) + b"\n")
    consumer.close()


if __name__ == "__main__":
    mode, topic, *pairs = sys.argv[1:]
    action = {"produce": produce, "consume": consume}[mode]
    action(topic, dict(pair.split("=", 1) for pair in pairs))

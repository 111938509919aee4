"""What the Python programs share. Their usage is: MODE TOPIC [SETTING=VALUE]...

program_test.go describes the modes, with their input and output.
"""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator

Settings = dict[str, str]
Words = Iterable[object]


def arguments() -> tuple[str, str, Settings]:
    mode, topic, *pairs = sys.argv[1:]
    return mode, topic, dict(pair.split("=", 1) for pair in pairs)


def keywords(settings: Settings) -> dict[str, str | int | list[str]]:
    """Spells Java's settings as kafka-python and aiokafka take them."""
    spelled: dict[str, str | int | list[str]] = {
        key.replace(".", "_"): int(value) if value.isdigit() else value
        for key, value in settings.items()
    }
    spelled["bootstrap_servers"] = settings["bootstrap.servers"].split(",")
    if settings.get("compression.type") == "none":
        del spelled["compression_type"]
    return spelled


def messages() -> Iterator[list[bytes]]:
    """Yields each key with its value."""
    for line in sys.stdin.buffer:
        yield line.removesuffix(b"\n").split(b"\t", 1)


def stop_on_signal() -> threading.Event:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    return stopping


def show(partition: int, offset: int, key: bytes, value: bytes) -> None:
    sys.stdout.buffer.write(b"%d\t%d\t%b\t%b\n" % (partition, offset, key, value))


def answer(words: Words | None) -> None:
    print(*(words or ()), flush=True)


def placement(partition: int, leader: int, replicas: Iterable[int]) -> str:
    return f"{partition}:{leader}:{','.join(map(str, replicas))}"

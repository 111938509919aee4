"""A program that uses kafka-python. See program.py."""

import sys
from contextlib import suppress

import program
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource, KafkaAdminClient
from kafka.errors import BrokerResponseError, KafkaConnectionError, NodeNotReadyError
from program import Settings, Words


def produce(topic: str, settings: Settings) -> None:
    producer = KafkaProducer(**program.keywords(settings))
    sent = [producer.send(topic, value, key) for key, value in program.messages()]
    for future in sent:
        future.get()
    producer.close()


def consume(topic: str, settings: Settings) -> None:
    stopping = program.stop_on_signal()
    consumer = KafkaConsumer(topic, **program.keywords(settings))
    # Not knowing its partitions, it would join twice, and a poll that runs out
    # during the second join leaves it without any for good.
    consumer.partitions_for_topic(topic)
    while not stopping.is_set():
        # A poll may report a broker that is away, and the next tries again.
        with suppress(KafkaConnectionError, NodeNotReadyError):
            for records in consumer.poll(timeout_ms=1000).values():
                for r in records:
                    program.show(r.partition, r.offset, r.key, r.value)
    consumer.close()


def transact(topic: str, settings: Settings) -> None:
    producer = KafkaProducer(**program.keywords(settings))
    producer.init_transactions()
    for line in sys.stdin:
        match line.split():
            case ["write", group, source, offset, *values]:
                producer.begin_transaction()
                sent = [producer.send(topic, v.encode(), v.encode()) for v in values]
                for future in sent:
                    future.get()
                position = OffsetAndMetadata(int(offset), "", -1)
                offsets = {TopicPartition(source, 0): position}
                producer.send_offsets_to_transaction(offsets, group)
            case ["commit"]:
                producer.commit_transaction()
            case ["abort"]:
                producer.abort_transaction()
            case _:
                raise ValueError(line)
        program.answer(None)
    producer.close()


def administer(topic: str, settings: Settings) -> None:
    admin = KafkaAdminClient(**program.keywords(settings))
    for line in sys.stdin:
        try:
            program.answer(obey(admin, topic, line.split()))
        except BrokerResponseError as refusal:
            program.answer(["refused", refusal.errno])
    admin.close()


def require_ok(result: str) -> None:
    if result != "OK":
        raise RuntimeError(result)


def obey(admin: KafkaAdminClient, topic: str, command: list[str]) -> Words | None:
    match command:
        case ["brokers"]:
            brokers = admin.describe_cluster()["brokers"]
            return [f"{b['broker_id']}@{b['host']}:{b['port']}" for b in brokers]
        case ["create", partitions, replicas, key, value]:
            new = {
                "num_partitions": int(partitions),
                "replication_factor": int(replicas),
                "configs": {key: value},
            }
            admin.create_topics({topic: new})
        case ["grow", total]:
            admin.create_partitions({topic: int(total)})
        case ["partitions"]:
            (described,) = admin.describe_topics([topic])
            return [
                program.placement(
                    p["partition_index"], p["leader_id"], p["replica_nodes"]
                )
                for p in described["partitions"]
            ]
        case ["set", key, value]:
            resource = ConfigResource("topic", topic, {key: value})
            require_ok(admin.alter_configs([resource])["topic"][topic])
        case ["get", key]:
            described = admin.describe_configs([ConfigResource("topic", topic)])
            return [described["topic"][topic][key]["value"]]
        case ["trim", offset]:
            admin.delete_records({TopicPartition(topic, 0): int(offset)})
        case ["groups"]:
            return [g["group_id"] for g in admin.list_groups()]
        case ["members", group]:
            members = admin.describe_groups([group])[group]["members"]
            return [m["member_id"] for m in members]
        case ["offsets", group]:
            offsets = admin.list_group_offsets(group)[group]
            return [f"{p.partition}:{o.offset}" for p, o in offsets.items()]
        case ["delete-group", group]:
            require_ok(admin.delete_groups([group])[group])
        case ["delete"]:
            admin.delete_topics([topic])
        case _:
            raise ValueError(command)
    return None


if __name__ == "__main__":
    mode, topic, settings = program.arguments()
    modes = {f.__name__: f for f in (produce, consume, transact, administer)}
    modes[mode](topic, settings)

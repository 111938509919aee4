"""A program that uses confluent-kafka. See program.py."""

import sys

import program
from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)
from program import Settings, Words


def check(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def produce(topic: str, settings: Settings) -> None:
    producer = Producer(dict(settings))
    for key, value in program.messages():
        producer.produce(topic, key=key, value=value, on_delivery=check)
        producer.poll(0)
    producer.flush()


def consume(topic: str, settings: Settings) -> None:
    stopping = program.stop_on_signal()
    consumer = Consumer(dict(settings))
    consumer.subscribe([topic])
    while not stopping.is_set():
        m = consumer.poll(0.1)
        if m is not None:
            check(m.error(), m)
            program.show(m.partition(), m.offset(), m.key() or b"", m.value() or b"")
    consumer.close()


def transact(topic: str, settings: Settings) -> None:
    producer = Producer(dict(settings))
    producer.init_transactions()
    for line in sys.stdin:
        match line.split():
            case ["write", group, source, offset, *values]:
                producer.begin_transaction()
                for value in values:
                    producer.produce(topic, key=value, value=value, on_delivery=check)
                producer.flush()
                consumer = Consumer({"group.id": group})
                producer.send_offsets_to_transaction(
                    [TopicPartition(source, 0, int(offset))],
                    consumer.consumer_group_metadata(),
                )
                consumer.close()
            case ["commit"]:
                producer.commit_transaction()
            case ["abort"]:
                producer.abort_transaction()
            case _:
                raise ValueError(line)
        program.answer(None)


def administer(topic: str, settings: Settings) -> None:
    admin = AdminClient(dict(settings))
    for line in sys.stdin:
        try:
            program.answer(obey(admin, topic, line.split()))
        except KafkaException as refusal:
            program.answer(["refused", refusal.args[0].code()])


def obey(admin: AdminClient, topic: str, command: list[str]) -> Words | None:
    match command:
        case ["brokers"]:
            nodes = admin.describe_cluster().result().nodes
            return [f"{n.id}@{n.host}:{n.port}" for n in nodes]
        case ["create", partitions, replicas, key, value]:
            new = NewTopic(topic, int(partitions), int(replicas), config={key: value})
            admin.create_topics([new])[topic].result()
        case ["grow", total]:
            admin.create_partitions([NewPartitions(topic, int(total))])[topic].result()
        case ["partitions"]:
            described = admin.describe_topics(TopicCollection([topic]))[topic].result()
            return [
                program.placement(p.id, p.leader.id, (r.id for r in p.replicas))
                for p in described.partitions
            ]
        case ["set", key, value]:
            entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
            resource = ConfigResource("topic", topic, incremental_configs=[entry])
            admin.incremental_alter_configs([resource])[resource].result()
        case ["get", key]:
            resource = ConfigResource("topic", topic)
            return [admin.describe_configs([resource])[resource].result()[key].value]
        case ["trim", offset]:
            (done,) = admin.delete_records(
                [TopicPartition(topic, 0, int(offset))]
            ).values()
            done.result()
        case ["groups"]:
            return [g.group_id for g in admin.list_consumer_groups().result().valid]
        case ["members", group]:
            described = admin.describe_consumer_groups([group])[group].result()
            return [m.member_id for m in described.members]
        case ["offsets", group]:
            asked = [ConsumerGroupTopicPartitions(group)]
            listed = admin.list_consumer_group_offsets(asked)[group].result()
            return [f"{p.partition}:{p.offset}" for p in listed.topic_partitions]
        case ["delete-group", group]:
            admin.delete_consumer_groups([group])[group].result()
        case ["delete"]:
            admin.delete_topics([topic])[topic].result()
        case _:
            raise ValueError(command)
    return None


if __name__ == "__main__":
    mode, topic, settings = program.arguments()
    modes = {f.__name__: f for f in (produce, consume, transact, administer)}
    modes[mode](topic, settings)

"""A program that uses aiokafka. See program.py."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence

import program
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource
from aiokafka.errors import BrokerResponseError, for_code
from program import Settings, Words


async def commands() -> AsyncIterator[list[str]]:
    while line := await asyncio.to_thread(sys.stdin.readline):
        yield line.split()


async def produce(topic: str, settings: Settings) -> None:
    keywords = program.keywords(settings)
    async with AIOKafkaProducer(enable_idempotence=True, **keywords) as producer:
        sent = [await producer.send(topic, v, k) for k, v in program.messages()]
        await asyncio.gather(*sent)


async def consume(topic: str, settings: Settings) -> None:
    stopping = program.stop_on_signal()
    async with AIOKafkaConsumer(topic, **program.keywords(settings)) as consumer:
        while not stopping.is_set():
            for records in (await consumer.getmany(timeout_ms=100)).values():
                for r in records:
                    program.show(r.partition, r.offset, r.key, r.value)


async def transact(topic: str, settings: Settings) -> None:
    async with AIOKafkaProducer(**program.keywords(settings)) as producer:
        async for command in commands():
            match command:
                case ["write", group, source, offset, *values]:
                    await producer.begin_transaction()
                    encoded = map(str.encode, values)
                    sent = [await producer.send(topic, v, v) for v in encoded]
                    await asyncio.gather(*sent)
                    offsets = {TopicPartition(source, 0): int(offset)}
                    await producer.send_offsets_to_transaction(offsets, group)
                case ["commit"]:
                    await producer.commit_transaction()
                case ["abort"]:
                    await producer.abort_transaction()
                case _:
                    raise ValueError(command)
            program.answer(None)


async def administer(topic: str, settings: Settings) -> None:
    admin = AIOKafkaAdminClient(**program.keywords(settings))
    await admin.start()
    async for command in commands():
        try:
            program.answer(await obey(admin, topic, command))
        except BrokerResponseError as refusal:
            program.answer(["refused", refusal.errno])
    await admin.close()


def check(code: int) -> None:
    if code != 0:
        raise for_code(code)()


async def obey(
    admin: AIOKafkaAdminClient, topic: str, command: Sequence[str]
) -> Words | None:
    match command:
        case ["brokers"]:
            brokers = (await admin.describe_cluster())["brokers"]
            return [f"{b['node_id']}@{b['host']}:{b['port']}" for b in brokers]
        case ["create", partitions, replicas, key, value]:
            new = NewTopic(topic, int(partitions), int(replicas), None, {key: value})
            created = await admin.create_topics([new])
            check(created.to_object()["topic_errors"][0]["error_code"])
        case ["grow", total]:
            await admin.create_partitions({topic: NewPartitions(int(total))})
        case ["partitions"]:
            (described,) = await admin.describe_topics([topic])
            return [
                program.placement(p["partition"], p["leader"], p["replicas"])
                for p in described["partitions"]
            ]
        case ["set", key, value]:
            resource = ConfigResource("topic", topic, {key: value})
            (altered,) = await admin.alter_configs([resource])
            check(altered.to_object()["resources"][0]["error_code"])
        case ["get", key]:
            resource = ConfigResource("topic", topic, {key: None})
            (described,) = await admin.describe_configs([resource])
            entries = described.to_object()["resources"][0]["config_entries"]
            return [entry["config_value"] for entry in entries]
        case ["trim", offset]:
            before = RecordsToDelete(int(offset))
            await admin.delete_records({TopicPartition(topic, 0): before})
        case ["groups"]:
            return [group for group, *_ in await admin.list_consumer_groups()]
        case ["members", group]:
            (described,) = await admin.describe_consumer_groups([group])
            members = described.to_object()["groups"][0]["members"]
            return [m["member_id"] for m in members]
        case ["offsets", group]:
            offsets = await admin.list_consumer_group_offsets(group)
            return [f"{p.partition}:{o.offset}" for p, o in offsets.items()]
        case ["delete"]:
            deleted = await admin.delete_topics([topic])
            check(deleted.to_object()["topic_error_codes"][0]["error_code"])
        case _:
            raise ValueError(command)
    return None


if __name__ == "__main__":
    mode, topic, settings = program.arguments()
    modes = {f.__name__: f for f in (produce, consume, transact, administer)}
    asyncio.run(modes[mode](topic, settings))

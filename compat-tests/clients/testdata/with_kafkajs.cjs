// @ts-check
// A program that uses KafkaJS. Usage: MODE TOPIC [SETTING=VALUE]...
// program_test.go describes the modes. The settings have the names of Java's.
"use strict";

const { once } = require("node:events");
const { createInterface } = require("node:readline");
const { text } = require("node:stream/consumers");
const { CompressionTypes, ConfigResourceTypes, Kafka, Partitioners, logLevel } = require("kafkajs");

/** @typedef {Record<string, string>} Settings */
/** @typedef {(kafka: Kafka, topic: string, settings: Settings) => Promise<void>} Mode */

/**
 * Answers each command with the words that answer returns.
 * @param {(name: string, args: string[]) => Promise<string[]>} answer
 * @returns {Promise<void>}
 */
async function serve(answer) {
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...args] = line.split(" ");
    console.log((await answer(name, args)).join(" "));
  }
}

/** @type {Mode} */
async function produce(kafka, topic, settings) {
  const messages = (await text(process.stdin)).split("\n").slice(0, -1).map((line) => {
    const tab = line.indexOf("\t");
    return { key: line.slice(0, tab), value: line.slice(tab + 1) };
  });
  const compression = settings["compression.type"] === "gzip" ? CompressionTypes.GZIP : CompressionTypes.None;
  const producer = kafka.producer({ idempotent: true, createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  await producer.send({ topic, messages, compression });
  await producer.disconnect();
}

/** @type {Mode} */
async function consume(kafka, topic, settings) {
  const stopping = once(process, "SIGTERM");
  const consumer = kafka.consumer({
    groupId: settings["group.id"],
    heartbeatInterval: Number(settings["heartbeat.interval.ms"]),
    sessionTimeout: Number(settings["session.timeout.ms"]),
    maxWaitTimeInMs: Number(settings["fetch.max.wait.ms"]),
    readUncommitted: settings["isolation.level"] !== "read_committed",
  });
  consumer.on(consumer.events.CRASH, ({ payload }) => {
    if (!payload.restart) fail(payload.error);
  });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: settings["auto.offset.reset"] === "earliest" });
  await consumer.run({
    eachMessage: async ({ partition, message }) => {
      process.stdout.write(`${partition}\t${message.offset}\t${message.key}\t${message.value}\n`);
    },
  });
  await stopping;
  await consumer.disconnect();
  // After a broker's restart, KafkaJS leaves something open that would keep Node running.
  process.stdout.write("", () => process.exit(0));
}

/** @type {Mode} */
async function transact(kafka, topic, settings) {
  const producer = kafka.producer({
    transactionalId: settings["transactional.id"],
    idempotent: true,
    maxInFlightRequests: 1,
    createPartitioner: Partitioners.DefaultPartitioner,
  });
  await producer.connect();
  /** @type {import("kafkajs").Transaction} */
  let transaction;
  await serve(async (name, [consumerGroupId, source, offset, ...values]) => {
    switch (name) {
      case "write":
        transaction = await producer.transaction();
        await transaction.send({ topic, messages: values.map((value) => ({ key: value, value })) });
        await transaction.sendOffsets({ consumerGroupId, topics: [{ topic: source, partitions: [{ partition: 0, offset }] }] });
        return [];
      case "commit":
      case "abort":
        await transaction[name]();
        return [];
      default:
        throw new Error(`unknown command ${name}`);
    }
  });
  await producer.disconnect();
}

/** @type {Mode} */
async function administer(kafka, topic) {
  const admin = kafka.admin();
  await admin.connect();
  await serve((name, args) => obey(admin, topic, name, args).catch((error) => {
    const { code } = error.errors?.[0] ?? error;
    if (!Number.isInteger(code)) throw error;
    return ["refused", String(code)];
  }));
  await admin.disconnect();
}

/**
 * @param {import("kafkajs").Admin} admin
 * @param {string} topic
 * @param {string} name
 * @param {string[]} args
 * @returns {Promise<string[]>}
 */
async function obey(admin, topic, name, args) {
  const resource = { type: ConfigResourceTypes.TOPIC, name: topic };
  switch (name) {
    case "brokers":
      return (await admin.describeCluster()).brokers.map((b) => `${b.nodeId}@${b.host}:${b.port}`);
    case "create": {
      const [numPartitions, replicationFactor] = args.map(Number);
      const configEntries = [{ name: args[2], value: args[3] }];
      await admin.createTopics({ topics: [{ topic, numPartitions, replicationFactor, configEntries }], waitForLeaders: false });
      return [];
    }
    case "grow":
      await admin.createPartitions({ topicPartitions: [{ topic, count: Number(args[0]) }] });
      return [];
    case "partitions": {
      const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
      return topics[0].partitions.map((p) => `${p.partitionId}:${p.leader}:${p.replicas.join(",")}`);
    }
    case "set":
      await admin.alterConfigs({ validateOnly: false, resources: [{ ...resource, configEntries: [{ name: args[0], value: args[1] }] }] });
      return [];
    case "get": {
      const { resources } = await admin.describeConfigs({ includeSynonyms: true, resources: [{ ...resource, configNames: args }] });
      return resources[0].configEntries.map((entry) => entry.configValue);
    }
    case "trim":
      await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: args[0] }] });
      return [];
    case "groups":
      return (await admin.listGroups()).groups.map((group) => group.groupId);
    case "members":
      return (await admin.describeGroups(args)).groups[0].members.map((member) => member.memberId);
    case "offsets":
      return (await admin.fetchOffsets({ groupId: args[0] }))[0].partitions.map((p) => `${p.partition}:${p.offset}`);
    case "delete-group":
      await admin.deleteGroups(args);
      return [];
    case "delete":
      await admin.deleteTopics({ topics: [topic] });
      return [];
    default:
      throw new Error(`unknown command ${name}`);
  }
}

/**
 * @param {unknown} error
 * @returns {never}
 */
function fail(error) {
  console.error(error);
  process.exit(1);
}

/** @type {Record<string, Mode>} */
const modes = { produce, consume, transact, administer };
const [mode, topic, ...pairs] = process.argv.slice(2);
/** @type {Settings} */
const settings = Object.fromEntries(pairs.map((pair) => pair.split("=")));
const kafka = new Kafka({
  brokers: settings["bootstrap.servers"].split(","),
  // The default of one second is too short for a busy machine.
  connectionTimeout: 30_000,
  logLevel: logLevel.WARN,
  logCreator: () => (entry) => console.error(JSON.stringify(entry.log)),
});
modes[mode](kafka, topic, settings).catch(fail);

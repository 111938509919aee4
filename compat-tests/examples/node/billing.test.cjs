// A test of a small shop, whose billing service sums up each customer's orders.
const assert = require("node:assert/strict");
const path = require("node:path");
const { after, before, describe, it } = require("node:test");
const { Kafka, Partitioners, logLevel } = require("kafkajs");
const { startKlamm } = require("./klamm.cjs");

/**
 * Runs the billing service.
 * @param {Kafka} kafka - The client.
 * @param {() => Promise<unknown>} until - Resolves when the service is to stop.
 * @returns {Promise<Record<string, number>>} Each customer's total.
 */
async function billing(kafka, until) {
  const totals = {};
  let nextOffset = 0; // After a failure, a record may be delivered again.
  const consumer = kafka.consumer({ groupId: "billing", maxWaitTimeInMs: 100 });
  await consumer.connect();
  try {
    await consumer.subscribe({ topics: ["orders"], fromBeginning: true });
    await consumer.run({
      async eachMessage({ message: { key, value, offset } }) {
        if (Number(offset) < nextOffset) return;
        totals[key] = (totals[key] ?? 0) + JSON.parse(value).cents;
        nextOffset = Number(offset) + 1;
      },
    });
    await until();
    return totals;
  } finally {
    await consumer.disconnect();
  }
}

describe("billing", () => {
  let klamm;
  before(async () => {
    klamm = await startKlamm(path.join(__dirname, "..", "seed.yaml"));
  });
  after(() => klamm?.stop());

  it("bills each order once", async (t) => {
    const kafka = new Kafka({ brokers: klamm.brokers, connectionTimeout: 10_000, logLevel: logLevel.NOTHING });
    const producer = kafka.producer({ idempotent: true, createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    t.after(() => producer.disconnect());
    const placeOrder = (key, cents) =>
      producer.send({ topic: "orders", messages: [{ key, value: JSON.stringify({ cents }) }] });
    const caughtUp = () => klamm.dev("wait-no-lag", { group: "billing", topics: ["orders"] });

    // Broker 1 stores this order, but the producer never hears so, and sends it again.
    await klamm.dev("move-leader", { topic: "orders", partition: 0, to: 1 });
    const fault = await klamm.dev("add-fault", { topic: "orders", lose_ack: true, count: 1 });
    await placeOrder("alice", 99);
    assert.equal((await klamm.dev("wait-fault", { id: fault.id })).hits, 1);

    // It dies, and another broker takes over.
    await klamm.dev("crash-broker", { broker: 1 });
    await placeOrder("bob", 50);
    assert.deepEqual(await billing(kafka, caughtUp), { alice: 1299, bob: 400 });

    // All three brokers are back, with only the seed, and the group has no offsets.
    await klamm.dev("reset");
    assert.deepEqual(await billing(kafka, caughtUp), { alice: 1200, bob: 350 });
  });
});

// Logs in over TLS with Mongoose and ioredis. The ports, the password and the authority come from the environment.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const Redis = require("ioredis");
const mongoose = require("mongoose");

const { PASSWORD, CA, mongo, redis } = process.env;

async function main() {
  await mongoose.connect(`mongodb://app:${encodeURIComponent(PASSWORD)}@127.0.0.1:${mongo}/shop`, { tls: true, tlsCAFile: CA });
  const Order = mongoose.model("Order", new mongoose.Schema({ number: { type: Number, unique: true } }));
  await Order.init();
  const changes = Order.collection.watch();
  await changes.tryNext();
  await Order.create({ number: 1 });
  assert.equal((await changes.next()).fullDocument.number, 1);
  await assert.rejects(Order.aggregate([{ $out: { db: "other", coll: "orders" } }]), { code: 13 });
  await mongoose.disconnect();

  const keys = new Redis({ host: "127.0.0.1", port: redis, username: "app", password: PASSWORD, tls: { ca: fs.readFileSync(CA) } });
  assert.equal(await keys.eval("return redis.call('incr', KEYS[1])", 1, "visits"), 1);
  await assert.rejects(keys.flushall(), /NOPERM/);
  await keys.quit();
  console.log("passed");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});

// rate-limiter-flexible on several connections at once. Usage: node limits.js URI
const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");
const { RateLimiterRedis, RateLimiterRes } = require("rate-limiter-flexible");

async function main() {
  const clients = Array.from({ length: 8 }, () => new Redis(process.argv[2]));
  const limiters = clients.map((storeClient) => new RateLimiterRedis({ storeClient, points: 100, duration: 600 }));
  const outcomes = await Promise.allSettled(Array.from({ length: 1000 }, (_, i) => limiters[i % limiters.length].consume("ada")));

  const counts = outcomes.map(({ value, reason }) => (value ?? reason).consumedPoints).sort((a, b) => a - b);
  assert.deepEqual(counts, outcomes.map((_, i) => i + 1));
  assert.equal(outcomes.filter(({ status }) => status === "fulfilled").length, 100);
  const { msBeforeNext } = await limiters[0].get("ada");
  assert(msBeforeNext > 0 && msBeforeNext <= 600000);

  await limiters[1].reward("ada", 901);
  assert.equal((await limiters[2].consume("ada")).remainingPoints, 0);
  await limiters[3].block("bob", 600);
  await assert.rejects(limiters[4].consume("bob"), RateLimiterRes);

  const brief = new RateLimiterRedis({ storeClient: clients[0], points: 1, duration: 1 });
  await sleep((await brief.consume("eve")).msBeforeNext + 20);
  assert.equal((await brief.consume("eve")).consumedPoints, 1);

  await Promise.all(clients.map((client) => client.quit()));
  console.log("passed");
}

main();

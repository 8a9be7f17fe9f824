// BullMQ across a crash. Usage: node crash.js URI load, then node crash.js URI recover LINES...
// The load prints queued:N and done:N as the server acknowledges them, until it is killed.
const assert = require("node:assert/strict");
const { writeSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, Worker } = require("bullmq");

const [uri, mode, ...lines] = process.argv.slice(2);
const { hostname, port } = new URL(uri);
const options = { connection: { host: hostname, port: Number(port) } };
// By default, a job whose worker has died waits for up to a minute.
const impatient = { ...options, lockDuration: 1000, stalledInterval: 300, maxStalledCount: 100, concurrency: 4 };
const queue = new Queue("squares", options);
const square = async (job) => job.data.n ** 2;
const numbers = (word) => lines.filter((line) => line.startsWith(word)).map((line) => Number(line.split(":")[1]));

async function load() {
  new Worker(queue.name, square, impatient).on("completed", (job) => writeSync(1, `done:${job.data.n}\n`));
  let next = 0;
  const produce = async () => {
    for (;;) {
      const n = next++;
      await queue.add("square", { n }, { jobId: `n${n}` });
      writeSync(1, `queued:${n}\n`);
    }
  };
  await Promise.all(Array.from({ length: 8 }, produce));
}

async function expectDone(numbers) {
  for (const n of numbers) assert.equal((await queue.getJob(`n${n}`))?.returnvalue, n ** 2, `job ${n}`);
}

async function recover() {
  await expectDone(numbers("done"));
  const worker = new Worker(queue.name, square, impatient);
  while ((await queue.getJobCountByTypes("waiting", "active")) > 0) await sleep(50);
  await expectDone(numbers("queued"));
  await Promise.all([worker.close(), queue.close()]);
  console.log("passed");
}

({ load, recover })[mode]();

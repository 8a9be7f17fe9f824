// BullMQ with its default settings. Usage: node queues.js URI
const assert = require("node:assert/strict");
const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");

const { hostname, port } = new URL(process.argv[2]);
const options = { connection: { host: hostname, port: Number(port) } };
const opened = [];

async function open(Kind, ...args) {
  const thing = new Kind(...args);
  thing.on("error", (error) => assert.fail(error));
  opened.push(thing);
  await thing.waitUntilReady();
  return thing;
}

const queueWithEvents = (name) => Promise.all([open(Queue, name, options), open(QueueEvents, name, { ...options, lastEventId: "0" })]);
const results = (jobs, events) => Promise.all(jobs.map((job) => job.waitUntilFinished(events)));

async function priorities() {
  const [queue, events] = await queueWithEvents("priorities");
  const jobs = await queue.addBulk([5, 1, 2000000, 3, 1].map((priority, i) => ({ name: `${priority}/${i}`, opts: { priority } })));
  await jobs[3].changePriority({ priority: 9 });
  const order = [];
  await open(Worker, queue.name, async (job) => order.push(job.name), options);
  await results(jobs, events);
  assert.deepEqual(order, ["1/1", "1/4", "5/0", "3/3", "2000000/2"]);
}

async function delays() {
  const [queue, events] = await queueWithEvents("delays");
  await open(Worker, queue.name, async () => Date.now(), options);
  const jobs = await queue.addBulk([600, 200, 3600000].map((delay) => ({ name: "later", opts: { delay } })));
  const [second, first] = await results(jobs.slice(0, 2), events);
  assert(first >= jobs[1].timestamp + 200 && second >= jobs[0].timestamp + 600 && first <= second);
  assert.equal(await jobs[2].getState(), "delayed");
  await jobs[2].promote();
  await jobs[2].waitUntilFinished(events);
}

async function retries() {
  const [queue, events] = await queueWithEvents("retries");
  const seen = [];
  for (const name of ["active", "progress", "completed"]) events.on(name, ({ jobId }) => jobId === "flaky" && seen.push(name));
  const failTwice = async (job) => {
    if (job.attemptsMade < 2) throw new Error("out of paper");
    await job.updateProgress({ page: 1 });
    return job.attemptsMade;
  };
  await open(Worker, queue.name, failTwice, options);
  const backoff = { type: "exponential", delay: 20 };
  const flaky = await queue.add("print", {}, { jobId: "flaky", attempts: 3, backoff });
  const hopeless = await queue.add("print", {}, { attempts: 2, backoff });
  const completed = new Promise((resolve) => events.on("completed", resolve));
  await assert.rejects(hopeless.waitUntilFinished(events), /out of paper/);
  assert.equal(await flaky.waitUntilFinished(events), 2);
  if (!seen.includes("completed")) await completed;
  assert.deepEqual(seen, ["active", "active", "active", "progress", "completed"]);
  assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 1, failed: 1 });
}

async function flows() {
  const [queue, events] = await queueWithEvents("flows");
  const sum = async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b, job.data.n);
  await open(Worker, queue.name, sum, options);
  const node = (n, ...children) => ({ name: "sum", queueName: queue.name, data: { n }, children });
  const { job } = await (await open(FlowProducer, options)).add(node(1, node(2, node(4), node(8)), node(16)));
  assert.equal(await job.waitUntilFinished(events), 31);
}

async function workers() {
  const [queue, events] = await queueWithEvents("workers");
  const total = 300;
  const runs = new Array(total).fill(0);
  for (let i = 0; i < 4; i++) await open(Worker, queue.name, async (job) => ++runs[job.data.n], options);
  assert.equal(await queue.getWorkersCount(), 4);
  let completed = 0;
  const finished = new Promise((resolve) => events.on("completed", () => ++completed === total && resolve()));
  await Promise.all(runs.map((_, n) => queue.add("count", { n, text: "żółć/\u0000" })));
  await finished;
  assert.deepEqual(runs, new Array(total).fill(1));
  assert.equal((await queue.getCompleted(0, 0))[0].data.text, "żółć/\u0000");
  assert.equal((await queue.clean(0, 100)).length, 100);
  assert.equal(await queue.getCompletedCount(), total - 100);
}

async function main() {
  await Promise.all([priorities(), delays(), retries(), flows(), workers()]);
  await Promise.all(opened.map((thing) => thing.close()));
  console.log("passed");
}

main();

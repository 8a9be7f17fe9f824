// Two Agenda workers share a queue. Usage: node jobs.js URI
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const { MongoBackend } = require('@agendajs/mongo-backend');
const { Agenda } = require('agenda');

const recipients = Array.from({ length: 8 }, (_, i) => `reader${i}@example.com`);

async function main() {
  const sent = [];
  let ticks = 0;
  const workers = [1, 2].map(() => {
    const agenda = new Agenda({ backend: new MongoBackend({ address: process.argv[2] }) });
    agenda.define('send', async (job) => void sent.push(job.attrs.data.to));
    agenda.define('bounce', async () => assert.fail('no such mailbox'));
    agenda.define('tick', async () => void ticks++);
    return agenda;
  });
  const [queue] = workers;
  await Promise.all(workers.map((agenda) => agenda.ready));

  for (const to of recipients) await queue.now('send', { to });
  await queue.now('bounce');
  await queue.schedule('in 1 hour', 'send', { to: 'later@example.com' });
  // Both workers declare the recurring job, as copies of one application do. It is stored once.
  for (const agenda of workers) await agenda.every('1 day', 'tick');
  await Promise.all(workers.map((agenda) => agenda.start()));

  const jobs = async (name) => (await queue.queryJobs({ name })).jobs;
  const finished = async () => (await jobs()).filter((job) => job.lastFinishedAt).length;
  while (await finished() < recipients.length + 2) await sleep(50);

  assert.deepEqual(sent.sort(), recipients);
  assert.deepEqual((await jobs('bounce')).map((job) => [job.failCount, job.failReason]), [[1, 'no such mailbox']]);
  assert.equal(ticks, 1);
  assert.deepEqual((await jobs('tick')).map((job) => job.nextRunAt > new Date()), [true]);
  assert.equal(await queue.cancel({ name: 'send' }), recipients.length + 1);
  await Promise.all(workers.map((agenda) => agenda.stop()));
  console.log('passed');
  process.exit(); // Agenda leaves a timer running
}

main();

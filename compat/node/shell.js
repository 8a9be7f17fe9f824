// A session in mongosh. Usage: mongosh URI shell.js
const assert = require('node:assert/strict');

// Values from the server belong to another realm than literals here, so they are compared as text.
const same = (got, want) => assert.equal(EJSON.stringify(got), EJSON.stringify(want));

same([config.get('enableTelemetry'), config.get('updateURL')], [false, '']);
same(db.version().split('.')[0], '8');

db.books.insertMany([{ _id: 1, title: 'Emma', year: 1815 }, { _id: 2, title: 'Dracula', year: 1897 }, { _id: 3, title: 'Ulysses' }]);
db.books.createIndex({ year: 1 });
same(db.books.updateOne({ year: null }, { $set: { year: 1922 } }).modifiedCount, 1);
same(db.books.deleteOne({ title: /^Dra/ }).deletedCount, 1);
same(db.books.find({}, { _id: 0, title: 1 }).sort({ year: -1 }).toArray(), [{ title: 'Ulysses' }, { title: 'Emma' }]);
same(db.books.find({ year: 1815 }).explain().queryPlanner.winningPlan.inputStage.indexName, 'year_1');

const stats = db.books.stats();
same([stats.count, stats.nindexes, Object.keys(stats.indexSizes)], [2, 2, ['_id_', 'year_1']]);
assert.ok(stats.size > 0 && stats.totalIndexSize > 0);
same(Number(db.stats().objects), 2);
same(db.books.validate().valid, true);
same(db.system.indexes.find().toArray().map((index) => index.name), ['_id_', 'year_1']);
assert.ok(db.currentOp().inprog.some((op) => op.active && op.command.aggregate === 1));

const session = db.getMongo().startSession();
session.startTransaction();
session.getDatabase(db.getName()).books.deleteMany({});
session.abortTransaction();
same(db.books.countDocuments(), 2);

if (db.hello().msg === 'isdbgrid') {
  const status = sh.status().value;
  same([status.shards.length, sh.getBalancerState()], [1, false]);
  assert.ok(status.databases.some((entry) => entry.database._id === db.getName()));
} else {
  same(rs.status().members.map((member) => member.stateStr), ['PRIMARY']);
  same(rs.conf()._id, db.hello().setName);
}
print('passed');

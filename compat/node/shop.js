// A shop on Mongoose. Usage: node shop.js URI
const assert = require('node:assert/strict');
const mongoose = require('mongoose');

const { Schema } = mongoose;

const Customer = mongoose.model('Customer', new Schema({
  email: { type: String, required: true, unique: true, lowercase: true },
  name: String,
  credit: { type: Number, min: 0, default: 0 },
}, { timestamps: true }));

const Product = mongoose.model('Product', new Schema({
  title: { type: String, text: true },
  price: Number,
  stock: Number,
  tags: { type: [String], index: true },
}, { optimisticConcurrency: true }));

const Ebook = Product.discriminator('Ebook', new Schema({ pages: Number }));

const Order = mongoose.model('Order', new Schema({
  customer: { type: Schema.Types.ObjectId, ref: 'Customer', index: true },
  lines: [{ product: { type: Schema.Types.ObjectId, ref: 'Product' }, quantity: Number }],
  total: Number,
}));

const Branch = mongoose.model('Branch', new Schema({
  city: String,
  location: { type: [Number], index: '2dsphere' },
}));

class SoldOut extends Error {}

function buy(customer, product) {
  return mongoose.connection.transaction(async (session) => {
    await Order.create([{ customer, lines: [{ product, quantity: 1 }], total: product.price }], { session });
    await Customer.updateOne({ _id: customer._id }, { $inc: { credit: -product.price } }, { session });
    const left = await Product.findOneAndUpdate({ _id: product._id, stock: { $gt: 0 } }, { $inc: { stock: -1 } }, { session });
    if (!left) throw new SoldOut();
  });
}

async function catalogue() {
  await Product.insertMany([
    { title: 'Brass reading lamp', price: 30, stock: 5, tags: ['home', 'light'] },
    { title: 'Oak desk', price: 200, stock: 1, tags: ['home'] },
  ]);
  await Ebook.create({ title: 'A history of lamps', price: 8, stock: 100, pages: 320 });

  const titles = async (query) => (await query.sort('price')).map((p) => p.title);
  assert.deepEqual(await titles(Product.find({ tags: 'home' })), ['Brass reading lamp', 'Oak desk']);
  assert.deepEqual(await titles(Product.find({ $text: { $search: 'lamp' } })), ['A history of lamps', 'Brass reading lamp']);
  assert.deepEqual(await titles(Ebook.find()), ['A history of lamps']);
  assert.deepEqual(await Product.distinct('tags', { price: { $gt: 10 } }), ['home', 'light']);

  const [mine, theirs] = await Promise.all([1, 2].map(() => Product.findOne({ title: /^Oak/ })));
  await theirs.set('price', 180).save();
  await assert.rejects(mine.set('price', 220).save(), mongoose.Error.VersionError);
}

async function orders() {
  const ada = await Customer.create({ email: 'Ada@example.com', name: 'Ada', credit: 1000 });
  await assert.rejects(Customer.create({ email: 'ADA@example.com' }), { code: 11000, keyValue: { email: 'ada@example.com' } });

  const stream = Order.watch([{ $match: { operationType: 'insert' } }]);
  const seen = [];
  const fiveSeen = new Promise((resolve, reject) => {
    stream.on('change', (change) => seen.push(change.fullDocument._id.toString()) === 5 && resolve()).on('error', reject);
  });
  await new Promise((resolve) => stream.once('resumeTokenChanged', resolve));

  // Eight buyers race for five lamps.
  const lamp = await Product.findOne({ tags: 'light' });
  const outcomes = await Promise.allSettled(Array.from({ length: 8 }, () => buy(ada, lamp)));
  assert.deepEqual(outcomes.filter((o) => o.reason).map((o) => o.reason), Array(3).fill(new SoldOut()));
  assert.equal((await Customer.findById(ada)).credit, 850);
  assert.equal((await Product.findById(lamp)).stock, 0);

  const placed = await Order.find().populate('customer').populate('lines.product');
  assert.deepEqual(placed.map((o) => [o.customer.name, o.lines[0].product.title]), Array(5).fill(['Ada', lamp.title]));
  await fiveSeen;
  await stream.close();
  assert.deepEqual(seen.sort(), placed.map((o) => o.id).sort());

  const sales = await Order.aggregate().unwind('lines')
    .lookup({ from: 'products', localField: 'lines.product', foreignField: '_id', as: 'product' })
    .group({ _id: { $first: '$product.title' }, sold: { $sum: '$lines.quantity' }, revenue: { $sum: '$total' } });
  assert.deepEqual(sales, [{ _id: lamp.title, sold: 5, revenue: 150 }]);
  assert.equal(await Order.countDocuments({ customer: ada }), 5);
}

async function branches() {
  await Branch.bulkSave([
    new Branch({ city: 'Lisbon', location: [-9.14, 38.72] }),
    new Branch({ city: 'Paris', location: [2.35, 48.86] }),
    new Branch({ city: 'Brussels', location: [4.35, 50.85] }),
  ]);
  const amsterdam = { type: 'Point', coordinates: [4.9, 52.37] };
  const near = await Branch.where('location').near({ center: amsterdam, maxDistance: 500_000 });
  assert.deepEqual(near.map((b) => b.city), ['Brussels', 'Paris']);
}

async function main() {
  await mongoose.connect(process.argv[2]);
  await Promise.all(Object.values(mongoose.models).map((model) => model.init()));
  assert.deepEqual(await Customer.diffIndexes(), { toDrop: [], toCreate: [] });
  await catalogue();
  await orders();
  await branches();
  await mongoose.disconnect();
  console.log('passed');
}

main();

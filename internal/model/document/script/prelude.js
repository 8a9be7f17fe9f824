// Prepares an interpreter: adds the BSON types and MongoDB's helpers.
// Its value is what value.go needs, which a script cannot reach or replace.
(function (global) {
  const { BigInt } = global;
  const describeKey = Symbol("describe");

  // define makes a type that works with or without new. Describe gives its BSON type and parts.
  function define(name, init, describe, methods) {
    const type = function (...args) {
      return Object.assign(Object.create(type.prototype), init(...args));
    };
    for (const [key, value] of [[describeKey, describe], ...Object.entries(methods)]) {
      Object.defineProperty(type.prototype, key, { value, writable: true });
    }
    return (global[name] = type);
  }

  define("NumberInt", (n = 0) => ({ value: Number(n) | 0 }), (v) => ["int", v.value], {
    valueOf() { return this.value; },
    toNumber() { return this.value; },
    toString() { return `NumberInt(${this.value})`; },
  });
  const digitsOf = (n) => (typeof n === "string" ? n : n.digits ?? BigInt(Math.trunc(n)).toString());
  define("NumberLong", (n = 0) => ({ digits: digitsOf(n), floatApprox: Number(n) }), (v) => ["long", v.digits], {
    valueOf() { return this.floatApprox; },
    toNumber() { return this.floatApprox; },
    toString() { return Math.abs(this) < 2 ** 31 ? `NumberLong(${this.digits})` : `NumberLong("${this.digits}")`; },
  });
  define("NumberDecimal", (n = 0) => ({ digits: n.digits ?? String(n) }), (v) => ["decimal", v.digits], {
    toString() { return `NumberDecimal("${this.digits}")`; },
  });
  const randomHex = (length) => Array.from({ length }, () => Math.floor(Math.random() * 16).toString(16)).join("");
  const newId = () => Math.floor(Date.now() / 1000).toString(16) + randomHex(16);
  define("ObjectId", (id = newId()) => ({ str: id.str ?? String(id) }), (v) => ["objectId", v.str], {
    valueOf() { return this.str; },
    toString() { return `ObjectId("${this.str}")`; },
    equals(other) { return this.str === other.str; },
    getTimestamp() { return new Date(parseInt(this.str.slice(0, 8), 16) * 1000); },
  });
  define("Timestamp", (t = 0, i = 0) => ({ t, i }), (v) => ["timestamp", v.t, v.i], {
    getTime() { return this.t; },
    getInc() { return this.i; },
    toString() { return `Timestamp(${this.t}, ${this.i})`; },
  });
  define("BinData", (type, data) => ({ type, data }), (v) => ["binData", v.type, v.data], {
    subtype() { return this.type; },
    base64() { return this.data; },
    length() { return Math.floor((this.data.replace(/=/g, "").length * 3) / 4); },
    toString() { return `BinData(${this.type},"${this.data}")`; },
  });
  define("Code", (code) => ({ code: String(code) }), (v) => ["javascript", v.code], {});
  for (const [name, kind] of [["MinKey", "minKey"], ["MaxKey", "maxKey"]]) {
    global[name] = Object.assign(() => global[name], { [describeKey]: () => [kind], toString: () => `{ "$${kind}" : 1 }` });
  }

  function describe(v) {
    if (v[describeKey]) return v[describeKey](v);
    if (v instanceof Date) return ["date", v.getTime()];
    if (v instanceof RegExp) return ["regex", v.source, v.flags.replace(/[^imsu]/g, "")];
    if (typeof v === "function") return ["javascript", v.toString()];
  }

  function tojson(v) {
    if (typeof v === "string") return JSON.stringify(v);
    if (v instanceof Date) return `ISODate("${v.toISOString().replace(".000", "")}")`;
    if (v === null || typeof v !== "object" || describe(v)) return String(v);
    const inside = Array.isArray(v) ? v.map(tojson) : Object.keys(v).map((key) => `${tojson(key)} : ${tojson(v[key])}`);
    const text = inside.length ? ` ${inside.join(", ")} ` : " ";
    return Array.isArray(v) ? `[${text}]` : `{${text}}`;
  }

  Object.assign(global, {
    tojson,
    tojsononeline: tojson,
    ISODate: (text) => (text === undefined ? new Date() : new Date(text)),
    isNumber: (v) => typeof v === "number",
    isObject: (v) => typeof v === "object",
    isString: (v) => typeof v === "string",
    assert(condition, message = "") { if (!condition) throw new Error(`assert failed ${message}`); },
    print() {},
    printjson() {},
  });
  Array.sum = (array) => (array.length ? array.reduce((a, b) => a + b) : null);
  Array.avg = (array) => (array.length ? Array.sum(array) / array.length : null);
  Array.contains = (array, wanted) => array.some((element) => element == wanted);

  const { NumberLong, NumberDecimal, ObjectId, Timestamp, BinData, Code, MinKey, MaxKey } = global;
  return { describe, Date, RegExp, NumberLong, NumberDecimal, ObjectId, Timestamp, BinData, Code, MinKey, MaxKey };
})(globalThis);

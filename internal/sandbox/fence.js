// Fences in the built-ins that could outlast the watchdog.
(function (global) {
  // One call of a built-in cannot be interrupted, so these refuse a size that would take long
  // or allocate much.
  const maxLength = 1 << 24;
  const { apply, ownKeys } = Reflect;
  function check(name, size) {
    if (size > maxLength) throw new RangeError(`${name} would work on more than ${maxLength} elements`);
  }
  function fence(owner, name, size) {
    const original = owner[name];
    owner[name] = function (...args) {
      check(name, size(this, args[0], args));
      return apply(original, this, args);
    };
  }
  // These convert their operands once, since an object may give another value the second time.
  for (const name of ["repeat", "padStart", "padEnd"]) {
    const original = String.prototype[name];
    String.prototype[name] = function (count, filler) {
      const text = this == null ? this : `${this}`, n = +count;
      check(name, name === "repeat" ? text.length * n : n);
      return apply(original, text, [n, filler]);
    };
  }
  fence(String, "raw", (type, template) => template?.raw?.length);
  fence(global.Function.prototype, "apply", (f, self, args) => args[1]?.length);
  fence(Reflect, "apply", (owner, f, args) => args[2]?.length);
  fence(Reflect, "construct", (owner, f, args) => args[1]?.length);
  fence(Array.prototype, "concat", (array, first, args) => {
    let size = array.length;
    for (let i = 0; i < args.length; i++) size += typeof args[i] === "object" && +args[i]?.length || 0;
    return size;
  });
  fence(Array.prototype, "join", (array, separator = ",") => array.length * Math.max(String(separator).length, 1));
  fence(Array, "from", (type, source) => source?.length);
  // Parsing recurses for each level of nesting, so a bracket counts as many elements.
  const brackets = (text) => text.split("[", 1 << 17).length + text.split("{", 1 << 17).length;
  fence(JSON, "parse", (json, text) => brackets(String(text)) * 256);
  // Those that take a function are here too: they call it for no hole, and it may be a built-in.
  const length = (array) => array.length;
  for (const name of ["copyWithin", "every", "fill", "filter", "find", "findIndex", "findLast", "findLastIndex", "flatMap",
    "forEach", "includes", "indexOf", "lastIndexOf", "map", "reduce", "reduceRight", "reverse", "shift", "slice", "some",
    "sort", "splice", "toLocaleString", "toReversed", "toSorted", "toSpliced", "unshift", "with"]) {
    fence(Array.prototype, name, length);
  }

  // Once next is replaced, spreading an array or making a Set of it can be interrupted.
  const arrayIterator = Object.getPrototypeOf([].values()), { next } = arrayIterator, none = [];
  arrayIterator.next = function () { return apply(next, this, none); };

  // Once exec is replaced, a global match or replacement calls it each time, and so can be interrupted.
  const { exec } = RegExp.prototype;
  RegExp.prototype.exec = function (text) { return apply(exec, this, [text]); };

  // With a function as its replacer it can be interrupted. A small value that shares its parts can have a vast text.
  const { stringify } = JSON;
  const pick = (keys) => (key, v) =>
    (v?.constructor === Object ? Object.fromEntries(keys.filter((k) => k in v).map((k) => [k, v[k]])) : v);
  JSON.stringify = (value, replacer, space) =>
    stringify(value, typeof replacer === "function" ? replacer : Array.isArray(replacer) ? pick(replacer) : (key, v) => v, space);

  // The built-in follows a cycle until the process's stack overflows.
  Array.prototype.flat = function flat(depth = 1) {
    return this.flatMap((element) => (depth >= 1 && Array.isArray(element) ? apply(flat, element, [depth - 1]) : [element]));
  };

  // These allocate by size alone, or compile source of any length.
  for (const name of ownKeys(global)) {
    if (typeof name === "string" && /^(eval|BigInt|Proxy|DataView|ArrayBuffer|\w+\d+(Clamped)?Array)$/.test(name)) delete global[name];
  }
  function Function() { throw new EvalError("compiling code from a script is not supported by Stele"); }
  Function.prototype = global.Function.prototype;
  global.Function = Function;
  for (const example of [function () {}, function* () {}, async function () {}]) {
    Object.defineProperty(Object.getPrototypeOf(example), "constructor", { value: Function });
  }
})(globalThis);

// Fences in the built-ins that could outlast the watchdog.
(function (global) {
  // One call of a built-in cannot be interrupted, so these refuse a size that would take long
  // or allocate much.
  const maxLength = 1 << 24;
  const { apply, ownKeys } = Reflect;
  function fence(owner, name, size) {
    const original = owner[name];
    owner[name] = function (...args) {
      if (size(this, args[0]) > maxLength) throw new RangeError(`${name} would work on more than ${maxLength} elements`);
      return apply(original, this, args);
    };
  }
  fence(String.prototype, "repeat", (s, count) => String(s).length * count);
  fence(String.prototype, "padStart", (s, length) => length);
  fence(String.prototype, "padEnd", (s, length) => length);
  fence(Array.prototype, "join", (array, separator = ",") => array.length * Math.max(String(separator).length, 1));
  fence(Array, "from", (type, source) => source?.length);
  // Parsing recurses for each level of nesting, so a bracket counts as many elements.
  const brackets = (text) => text.split("[", 1 << 17).length + text.split("{", 1 << 17).length;
  fence(JSON, "parse", (json, text) => brackets(String(text)) * 256);
  for (const name of ["concat", "copyWithin", "fill", "includes", "indexOf", "lastIndexOf", "reverse", "slice",
    "sort", "splice", "toReversed", "toSorted", "toSpliced", "unshift", "with"]) {
    fence(Array.prototype, name, (array) => array.length);
  }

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

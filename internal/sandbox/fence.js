// Fences in the built-ins that could outlast the watchdog.
(function (global) {
  // One call of a built-in cannot be interrupted, so these refuse a size that would take long
  // or allocate much.
  const maxLength = 1 << 24, maxText = 1 << 26;
  const { apply, ownKeys, getOwnPropertyDescriptor, getPrototypeOf } = Reflect;
  const { isArray } = Array, { hasOwn } = Object, toObject = Object, { iterator, isConcatSpreadable } = Symbol;
  const { indexOf, slice, split } = String.prototype;
  function check(name, size, limit = maxLength) {
    if (size > limit) throw new RangeError(`${name} would work on more than ${limit} elements`);
  }
  // plain reads a property without running a script, which could give the built-in another value than it gave the fence.
  function plain(value, key) {
    for (let o = toObject(value); o !== null; o = getPrototypeOf(o)) {
      const own = getOwnPropertyDescriptor(o, key);
      if (own === undefined) continue;
      if (!hasOwn(own, "value")) throw new TypeError(`a built-in function does not take a getter for ${String(key)}`);
      return own.value;
    }
  }
  function length(list) {
    if (isArray(list) || typeof list === "string") return list.length;
    const n = plain(list, "length");
    if (toObject(n) === n) throw new TypeError("a built-in function does not take an object for length");
    return +n || 0;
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
  fence(String, "raw", (type, template) => length(plain(template, "raw")));
  fence(global.Function.prototype, "apply", (f, self, args) => length(args[1]));
  fence(Reflect, "apply", (owner, f, args) => length(args[2]));
  fence(Reflect, "construct", (owner, f, args) => length(args[1]));
  const spread = (value) => (isArray(value) || (typeof value === "object" && plain(value, isConcatSpreadable)) ? length(value) : 1);
  fence(Array.prototype, "concat", (array, first, args) => {
    let size = spread(array);
    for (let i = 0; i < args.length; i++) size += spread(args[i]);
    return size;
  });
  fence(Array, "from", (type, source) => (isArray(source) || !plain(source, iterator) || typeof source === "string" ? length(source) : 0));
  // Parsing recurses for each level of nesting, so a bracket counts as many elements.
  const brackets = (text) => apply(split, text, ["[", 1 << 17]).length + apply(split, text, ["{", 1 << 17]).length;
  const { parse } = JSON;
  JSON.parse = (source, reviver) => {
    const text = `${source}`;
    check("parse", brackets(text) * 256);
    return parse(text, reviver);
  };
  // Those that take a function are here too: they call it for no hole, and it may be a built-in.
  for (const name of ["copyWithin", "every", "fill", "filter", "find", "findIndex", "findLast", "findLastIndex", "flatMap",
    "forEach", "includes", "indexOf", "join", "lastIndexOf", "map", "reduce", "reduceRight", "reverse", "shift", "slice", "some",
    "sort", "splice", "toLocaleString", "toReversed", "toSorted", "toSpliced", "unshift", "with"]) {
    fence(Array.prototype, name, length);
  }

  const { flatMap, join } = Array.prototype;
  Array.prototype.flatMap = function (map, self) {
    let size = 0;
    return apply(flatMap, this, [typeof map !== "function" ? map : (...args) => {
      const part = apply(map, self, args);
      check("flatMap", (size += isArray(part) ? part.length : 1));
      return part;
    }]);
  };

  // One string can be given many times over, so these count the characters of their result.
  Array.prototype.join = function (separator = ",") {
    const between = `${separator}`, n = length(this);
    check("join", n);
    let size = n * between.length;
    for (let i = 0; i < n; i++) {
      const element = this[i];
      if (typeof element === "string") size += element.length;
    }
    check("join", size, maxText);
    return apply(join, this, [between]);
  };
  const { concat } = String.prototype, joinFenced = Array.prototype.join;
  String.prototype.concat = function (...parts) {
    let size = 0;
    for (let i = 0; i < parts.length; i++) size += (parts[i] = `${parts[i]}`).length;
    check("concat", size, maxText);
    return apply(concat, this, parts);
  };
  String.prototype.split = function (separator, limit) {
    const text = this == null ? this : `${this}`, most = limit === undefined ? limit : limit >>> 0;
    check("split", most < text.length ? most : text.length);
    return apply(split, text, [separator, most]);
  };

  // expand does for one match what the built-in does with a replacement's dollar signs. It gets a replacer's arguments.
  function expand(template, args) {
    let end = args.length;
    const groups = typeof args[end - 1] === "string" ? undefined : args[--end];
    const text = args[end - 1], at = args[end - 2], captures = end - 3, pieces = [];
    const digit = (i) => (template[i] >= "0" && template[i] <= "9" ? +template[i] : NaN);
    let from = 0;
    for (let i; (i = apply(indexOf, template, ["$", from])) >= 0;) {
      const sign = template[i + 1], one = digit(i + 1), two = one * 10 + digit(i + 2);
      const close = sign === "<" && groups !== undefined ? apply(indexOf, template, [">", i]) : -1;
      let piece = "$", size = 2;
      if (sign === "&") piece = args[0];
      else if (sign === "`") piece = apply(slice, text, [0, at]);
      else if (sign === "'") piece = apply(slice, text, [at + args[0].length]);
      else if (two >= 1 && two <= captures) (piece = args[two]), (size = 3);
      else if (one >= 1 && one <= captures) piece = args[one];
      else if (close >= 0) (piece = groups[apply(slice, template, [i + 2, close])]), (size = close + 1 - i);
      else if (sign !== "$") size = 1;
      pieces.push(apply(slice, template, [from, i]), piece);
      from = i + size;
    }
    return apply(joinFenced, pieces, [""]) + apply(slice, template, [from]);
  }
  // A replacement that could give a vast text becomes a function, which counts as it goes and can be interrupted.
  function counted(text, replacement) {
    let make = (args) => `${apply(replacement, undefined, args)}`, size = 0;
    if (typeof replacement !== "function") {
      const template = `${replacement}`, places = text.length + 1;
      if (places * template.length * (apply(indexOf, template, ["$"]) < 0 ? 1 : places) <= maxText) return template;
      make = (args) => expand(template, args);
    }
    return (...args) => {
      const piece = make(args);
      check("replace", (size += piece.length), maxText);
      return piece;
    };
  }
  for (const name of ["replace", "replaceAll"]) {
    const original = String.prototype[name];
    String.prototype[name] = function (pattern, replacement) {
      const text = this == null ? this : `${this}`;
      if (name === "replaceAll") check(name, text.length); // it finds every match before it replaces one
      return apply(original, text, [pattern, counted(text, replacement)]);
    };
  }
  const replace = RegExp.prototype[Symbol.replace];
  RegExp.prototype[Symbol.replace] = function (source, replacement) {
    const text = `${source}`;
    return apply(replace, this, [text, counted(text, replacement)]);
  };

  // Once next is replaced, spreading an array or a string, or making a Set of it, can be interrupted.
  for (const example of [[], ""]) {
    const steps = getPrototypeOf(example[iterator]()), { next } = steps, none = [];
    steps.next = function () { return apply(next, this, none); };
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

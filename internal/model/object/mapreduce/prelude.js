// Adds Riak's built-in functions. Its value calls a phase's function on JSON texts, and returns one.
(function (global) {
  const { parse, stringify } = JSON;
  const { isArray } = Array;
  const missing = (value) => value?.not_found !== undefined;
  const extreme = (beats) => (values) => (values.length ? [values.reduce((best, v) => (beats(best, v) ? best : v))] : []);

  const Riak = (global.Riak = {
    getClassName: (value) => value?.constructor?.name,
    filterNotFound: (values) => values.filter((value) => !missing(value)),
    mapValues: (object) => [missing(object) ? object : object.values[0].data],
    mapValuesJson: (object) => [missing(object) ? object : JSON.parse(object.values[0].data)],
    mapByFields: (object, keyData, fields) =>
      Riak.filterNotFound(Riak.mapValuesJson(object)).filter((v) => Object.keys(fields ?? {}).every((f) => v[f] == fields[f])),
    reduceSum(values) {
      const found = Riak.filterNotFound(values);
      return [found.length ? found.reduce((sum, v) => sum + v) : 0];
    },
    reduceMin: extreme((a, b) => a < b),
    reduceMax: extreme((a, b) => a > b),
    reduceSort: (values, compare) => values.sort(typeof compare === "function" ? compare : undefined),
    reduceNumericSort: (values) => values.sort((a, b) => a - b),
    reduceLimit: (values, count) => values.slice(0, count),
    reduceSlice: (values, [start, end]) => (end > values.length ? values : values.slice(start, end)),
  });
  // In Riak this writes to a file.
  global.ejsLog = () => {};

  return function (phase, ...texts) {
    const results = phase(...texts.map((text) => parse(text)));
    if (!isArray(results)) throw new TypeError("a phase's function must return an array");
    return stringify(results, (key, value) => value); // which can be interrupted
  };
})(globalThis);

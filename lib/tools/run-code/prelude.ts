/**
 * Runs in the sandbox before the model's code. It defines the globals on top of `host`, which accepts and returns JSON
 * text, and returns the functions that serialize a value and an error. QuickJS's parser would round a long integer, so
 * each is passed as a string with the prefix `tag`.
 */
export const PRELUDE = `(host, tag) => {
  const { parse, stringify } = JSON;
  const reviveBigint = (_key, value) =>
    typeof value === 'string' && value.startsWith(tag) ? BigInt(value.slice(tag.length)) : value;
  const callHost = (name, ...args) => {
    const json = host(name, stringify(args));
    return json.includes(tag) ? parse(json, reviveBigint) : parse(json);
  };
  BigInt.prototype.toJSON = function () { return String(this); };
  const replaceValue = function (key, value) {
    if (typeof this[key] === 'bigint') return tag + this[key];
    if (typeof value === 'number' && !isFinite(value)) return String(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return value instanceof Error ? String(value) : value;
  };
  const toJson = (value) => (stringify(value, replaceValue) ?? 'null').replace(new RegExp('"' + tag + '(-?[0-9]+)"', 'g'), '$1');
  const formatValue = (value) => (typeof value === 'object' && !(value instanceof Error) ? toJson(value) : String(value));
  const writeLog = (...values) => void callHost('log', values.map(formatValue).join(' '));

  Object.assign(globalThis, {
    input: callHost('getInput'),
    console: { log: writeLog, info: writeLog, warn: writeLog, error: writeLog, debug: writeLog, table: writeLog },
    readResult: (id) => callHost('readResult', String(id)),
    saveFile(name, text) {
      if (typeof text !== 'string') throw new TypeError('saveFile takes a name and a string.');
      callHost('saveFile', String(name), text);
    },
  });

  const toMessage = (error) => {
    // With no memory left for an error object, QuickJS throws null.
    if (error === null) return 'out of memory';
    const line = /code\\.js:(\\d+)/.exec(error?.stack)?.[1];
    return (line ? 'Line ' + line + ': ' : '') + formatValue(error);
  };
  return { toJson, toMessage };
}`;

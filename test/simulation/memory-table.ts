import { INDEX_SORT_KEY } from '../../lib/io/storage/layout.ts';

const predicates = new Map();

/** The part of DynamoDB's expression language that the product uses, rewritten as JavaScript. */
function compilePredicate(expression) {
  if (!predicates.has(expression)) {
    const source = expression
      .replace(/(\w+) BETWEEN (:\w+) AND (:\w+)/g, '$1 >= $2 AND $1 <= $3')
      .replace(/attribute_not_exists\((\w+)\)/g, '!("$1" in item)')
      .replace(/begins_with\((\w+), (:\w+)\)/g, 'item.$1.startsWith(values["$2"])')
      .replace(/(#?\w+) ([<>]?=|[<>]) (:\w+)/g, (_, name, operator, value) => {
        return `item[names["${name}"] ?? "${name}"] ${operator === '=' ? '===' : operator} values["${value}"]`;
      })
      .replaceAll(' AND ', ' && ')
      .replaceAll(' OR ', ' || ');
    predicates.set(expression, new Function('item', 'values', 'names', `return ${source}`));
  }
  return predicates.get(expression);
}

/** Converts an attribute as DynamoDB stores it: a deep copy without undefined values. */
const toStoredEntries = ([name, value]) =>
  value === undefined ? [] : [[name, ArrayBuffer.isView(value) ? value : JSON.parse(JSON.stringify(value))]];

/** A synchronous, in-memory `Table`. crash.test.ts replays its calls on dynalite, and compares the results. */
export class MemoryTable {
  #partitions = new Map();

  get({ pk, sk }) {
    return this.#partitions.get(pk)?.get(sk);
  }

  put(item, condition) {
    if (!this.#isConditionMet(item, condition)) return false;
    if (!this.#partitions.has(item.pk)) this.#partitions.set(item.pk, new Map());
    this.#partitions.get(item.pk).set(item.sk, Object.fromEntries(Object.entries(item).flatMap(toStoredEntries)));
    return true;
  }

  delete(key, condition) {
    if (!this.#isConditionMet(key, condition)) return false;
    this.#partitions.get(key.pk)?.delete(key.sk);
    return true;
  }

  update({ pk, sk }, updateExpression, condition) {
    const item = { pk, sk, ...this.get({ pk, sk }) };
    for (const [, verb, clauses] of updateExpression.matchAll(/(SET|REMOVE|ADD) (.+?)(?= SET| REMOVE| ADD|$)/g)) {
      for (const clause of clauses.split(', ')) {
        const [name, value] = clause.split(/ = | /);
        const operand = condition.values[value];
        item[name] = verb === 'ADD' ? (item[name] ?? 0) + operand : operand;
      }
    }
    return this.put(item, condition);
  }

  query(input) {
    const { IndexName, KeyConditionExpression, ExpressionAttributeValues: values } = input;
    const matchesKeyCondition = compilePredicate(KeyConditionExpression);
    const key = IndexName ? INDEX_SORT_KEY : 'sk';
    const items = (IndexName ? this.listAllItems() : this.listPartition(values[':pk']))
      .filter((item) => matchesKeyCondition(item, values, input.ExpressionAttributeNames ?? {}))
      .sort((a, b) => (a[key] < b[key] ? -1 : 1));
    return input.ScanIndexForward === false ? items.reverse() : items;
  }

  listPartition(pk) {
    return [...(this.#partitions.get(pk)?.values() ?? [])];
  }

  listAllItems() {
    return [...this.#partitions.keys()].flatMap((pk) => this.listPartition(pk));
  }

  #isConditionMet(key, condition) {
    return !condition || compilePredicate(condition.expression)(this.get(key) ?? {}, condition.values, {});
  }
}

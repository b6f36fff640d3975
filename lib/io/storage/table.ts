import type {
  AttributeValue,
  DeleteItemInput,
  GetItemInput,
  PutItemInput,
  QueryInput,
  ScanInput,
  UpdateItemInput,
} from '@aws-sdk/client-dynamodb';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';

export interface ItemKey {
  pk: string;
  sk: string;
}

export interface TableItem extends ItemKey {
  /** In epoch seconds. DynamoDB TTL deletes items up to days late, so readers must check this too. */
  expiresAt: number;
}

export interface WriteCondition {
  expression: string;
  values?: Record<string, string | number>;
}

type TableQuery = Omit<QueryInput, 'TableName' | 'ExpressionAttributeValues'> & {
  ExpressionAttributeValues: object;
};

type Attributes = Record<string, AttributeValue>;
type ResultPage = { Items?: Attributes[]; LastEvaluatedKey?: Attributes };

interface TableInputs {
  GetItem: GetItemInput;
  PutItem: PutItemInput;
  DeleteItem: DeleteItemInput;
  UpdateItem: UpdateItemInput;
  Query: QueryInput;
  Scan: ScanInput;
}

/** Sends one DynamoDB request. The `name` of a thrown error is DynamoDB's error type. */
export type TableClient = <Operation extends keyof TableInputs>(
  operation: Operation,
  input: TableInputs[Operation],
) => Promise<ResultPage & { Item?: Attributes }>;

/**
 * The single DynamoDB table. Reads are strongly consistent, except from an index. This class marshals items itself,
 * because the document client rebuilds its middleware for every request.
 */
export class Table {
  readonly #sendRequest: TableClient;
  readonly #name: string;

  constructor(client: TableClient, name: string) {
    this.#sendRequest = client;
    this.#name = name;
  }

  async get<T extends TableItem>(key: ItemKey): Promise<T | undefined> {
    const { Item } = await this.#sendRequest('GetItem', { ...this.#buildKeyInput(key), ConsistentRead: true });
    return Item && (unmarshall(Item) as T);
  }

  /** Returns false if `condition` failed. */
  put<T extends TableItem>(item: T, condition?: WriteCondition): Promise<boolean> {
    return tryConditionalWrite(
      this.#sendRequest('PutItem', {
        TableName: this.#name,
        Item: toAttributes(item),
        ...buildConditionInput(condition),
      }),
    );
  }

  /** Returns false if `condition` failed. */
  delete(key: ItemKey, condition?: WriteCondition): Promise<boolean> {
    return tryConditionalWrite(
      this.#sendRequest('DeleteItem', { ...this.#buildKeyInput(key), ...buildConditionInput(condition) }),
    );
  }

  /** Returns false if `condition` failed. */
  update(key: ItemKey, updateExpression: string, condition: WriteCondition): Promise<boolean> {
    return tryConditionalWrite(
      this.#sendRequest('UpdateItem', {
        ...this.#buildKeyInput(key),
        UpdateExpression: updateExpression,
        ...buildConditionInput(condition),
      }),
    );
  }

  /** Yields the items of partition `pk` whose sort keys start with `prefix`, in ascending order. */
  queryPartition<T extends TableItem>(
    pk: string,
    { prefix, pageSize }: { prefix?: string; pageSize?: number } = {},
  ): AsyncGenerator<T> {
    return this.query({
      KeyConditionExpression: prefix ? 'pk = :pk AND begins_with(sk, :prefix)' : 'pk = :pk',
      ExpressionAttributeValues: { ':pk': pk, ':prefix': prefix },
      Limit: pageSize,
    });
  }

  query<T extends TableItem>(query: TableQuery): AsyncGenerator<T> {
    const input = {
      TableName: this.#name,
      ConsistentRead: !query.IndexName,
      ...query,
      ExpressionAttributeValues: toAttributes(query.ExpressionAttributeValues),
    };
    return paginateItems((ExclusiveStartKey) => this.#sendRequest('Query', { ...input, ExclusiveStartKey }));
  }

  /** Scans the entire table. Use it only on the local table, which has no TTL. */
  scanExpiredKeys(now: number): AsyncGenerator<ItemKey> {
    const input = {
      TableName: this.#name,
      ProjectionExpression: 'pk, sk',
      FilterExpression: 'expiresAt <= :now',
      ExpressionAttributeValues: toAttributes({ ':now': now / 1000 }),
    };
    return paginateItems((ExclusiveStartKey) => this.#sendRequest('Scan', { ...input, ExclusiveStartKey }));
  }

  #buildKeyInput({ pk, sk }: ItemKey): { TableName: string; Key: Attributes } {
    return { TableName: this.#name, Key: toAttributes({ pk, sk }) };
  }
}

/** Calls `fetchPage` only after the previous page has been consumed. */
async function* paginateItems<T>(fetchPage: (key: Attributes | undefined) => Promise<ResultPage>): AsyncGenerator<T> {
  let startKey: Attributes | undefined;
  do {
    const page = await fetchPage(startKey);
    for (const item of page.Items ?? []) yield unmarshall(item) as T;
    startKey = page.LastEvaluatedKey;
  } while (startKey);
}

function toAttributes(values: object): Attributes {
  return marshall(values, { removeUndefinedValues: true });
}

function buildConditionInput(condition: WriteCondition | undefined): object {
  return {
    ConditionExpression: condition?.expression,
    ExpressionAttributeValues: condition?.values && toAttributes(condition.values),
  };
}

async function tryConditionalWrite(writePromise: Promise<unknown>): Promise<boolean> {
  try {
    await writePromise;
    return true;
  } catch (error) {
    if ((error as Error).name === 'ConditionalCheckFailedException') return false;
    throw error;
  }
}

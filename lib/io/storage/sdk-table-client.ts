import {
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  ScanCommand,
  UpdateItemCommand,
} from '@aws-sdk/client-dynamodb';
import type { TableClient } from './table.ts';

const COMMANDS = {
  GetItem: GetItemCommand,
  PutItem: PutItemCommand,
  DeleteItem: DeleteItemCommand,
  UpdateItem: UpdateItemCommand,
  Query: QueryCommand,
  Scan: ScanCommand,
};

/** This is separate from `Table`, so that the local runtime does not load the SDK's client. */
export function createSdkTableClient(client: DynamoDBClient): TableClient {
  return (operation, input) => client.send(new (COMMANDS[operation] as typeof QueryCommand)(input));
}

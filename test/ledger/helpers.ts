import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, onTestFinished, vi } from 'vitest';
import { startDynamoDb } from '../emulators/dynamodb.ts';
import { startFaultyProxy } from '../emulators/faulty-proxy.ts';

export const NEVER = Date.UTC(2100, 0);
export const key = { group: 'tasks/7f3a/0/3', name: 'map-1' };

/** Starts DynamoDB for the enclosing suite. The function returned gives a test a new table, behind its own proxy. */
export function useDynamoDb() {
  let dynamoDb;
  beforeAll(async () => {
    dynamoDb = await startDynamoDb();
  });
  afterAll(() => dynamoDb.close());

  return async () => {
    const table = randomUUID();
    await dynamoDb.createTable(table);
    const proxy = await startFaultyProxy(dynamoDb.endpoint);
    vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', proxy.endpoint);
    onTestFinished(() => proxy.close());
    return { table, proxy };
  };
}

// The emulators that `bench/scale` runs against. It tells its parent where they are, and ends with it.
import { startDynamoDb } from '../emulators/dynamodb.ts';
import { startFaultyProxy } from '../emulators/faulty-proxy.ts';
import { startS3 } from '../emulators/s3.ts';

const [s3, dynamoDb] = await Promise.all([startS3(), startDynamoDb()]);
await Promise.all([s3.createBucket('data'), s3.createBucket('work'), dynamoDb.createTable('ledger')]);
const proxy = await startFaultyProxy(s3.endpoint, [
  { kind: 'delay', milliseconds: 1030, every: 100 },
  { kind: 'delay', milliseconds: 30, every: 1 },
]);
process.on('disconnect', () => process.exit());
process.send({ s3: s3.endpoint, slowS3: proxy.endpoint, dynamoDb: dynamoDb.endpoint });

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { offlineEnvironment } from '../../test/support/offline.ts';

export interface Services {
  /** S3 with the buckets `data` and `work`, the same behind the slow proxy, and DynamoDB with the table `ledger`. */
  s3: string;
  slowS3: string;
}

/** Runs `use` with the emulators in a process of their own, so that their work is not counted as this one's. */
export async function withServices<Result>(use: (services: Services) => Promise<Result>): Promise<Result> {
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
  Object.assign(process.env, offlineEnvironment);
  const child = fork(new URL('services.js', import.meta.url));
  try {
    const [{ dynamoDb, ...services }] = await once(child, 'message');
    process.env.AWS_ENDPOINT_URL_DYNAMODB = dynamoDb;
    process.env.AWS_ENDPOINT_URL_S3 = services.s3;
    return await use(services);
  } finally {
    child.kill();
  }
}

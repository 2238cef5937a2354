import { Meter } from '../../aws/meter.ts';
import { CLOUD_TIMING, type Engine } from '../../engine.ts';
import { DynamoLedger } from '../../ledger/dynamodb.ts';
import { openStorage } from '../../storage/routed.ts';
import type { WorkerSettings } from './settings.ts';

/** `WINDROW_TIMING` holds JSON that replaces any part of the timing, so that tests need not wait half a minute. */
export function openCloudEngine({ home, table }: WorkerSettings): Engine {
  const meter = new Meter();
  return {
    home,
    meter,
    storage: openStorage({ meter }),
    ledger: new DynamoLedger(table, { meter }),
    timing: { ...CLOUD_TIMING, ...JSON.parse(process.env.WINDROW_TIMING ?? '{}') },
  };
}

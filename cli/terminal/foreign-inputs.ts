import { PRICES, showDollars } from '../../shared/cost/prices.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import { GB, showSize } from '../../shared/units.ts';

export function showForeignInputs({ foreignInputs = [] }: Plan): string[] {
  return foreignInputs.map(({ bucket, region, bytes }) => {
    const dollars = showDollars((bytes / GB) * PRICES.transfer.crossRegionGb);
    return `s3://${bucket} is in ${region}, not the stack's region. Moving its ${showSize(bytes)} adds ${dollars}.`;
  });
}

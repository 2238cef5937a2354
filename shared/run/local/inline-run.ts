import type { Engine } from '../../engine.ts';
import { describeProgram } from '../../job/description.ts';
import type { Program } from '../../job/program.ts';
import type { RunRecord } from '../../ledger/run-record.ts';
import type { JobOptions } from '../../plan/options.ts';
import type { Capacity } from '../../plan/plan.ts';
import { planRun } from '../../plan/planner.ts';
import { buildRequest, newRunId } from '../../plan/request.ts';
import { storePlan } from '../../plan/work-area.ts';
import { recordRun } from '../lifecycle.ts';
import { localCapacity } from './home.ts';
import { thisProcess } from './processes.ts';

/** Plans and records a run of a program that is loaded in this process, for inline workers to drive. */
export async function beginInlineRun(
  engine: Engine,
  { name, program }: { name: string; program: Program },
  options: JobOptions,
  capacity: Capacity = localCapacity(),
): Promise<RunRecord> {
  const job = { name, hash: 'inline', description: await describeProgram(program, options.params ?? {}) };
  const planned = await planRun(engine.storage, buildRequest(newRunId(), job, options, capacity));
  await storePlan(engine, planned);
  return recordRun(engine, planned.plan, thisProcess(), planned.plan);
}

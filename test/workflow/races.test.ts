import { expect, test } from 'vitest';
import { readRun } from '../../shared/ledger/run-record.ts';
import { newStepRecord } from '../../shared/ledger/step-record.ts';
import { planRun } from '../../shared/plan/planner.ts';
import { buildRequest } from '../../shared/plan/request.ts';
import { readRequest, storeRequest } from '../../shared/plan/work-area.ts';
import { cancelRun, recordRun } from '../../shared/run/lifecycle.ts';
import { localCapacity, openHome } from '../../shared/run/local/home.ts';
import { thisProcess } from '../../shared/run/local/processes.ts';
import { startChild } from '../../shared/workflow/drive/children.ts';
import { tempFolder } from '../support/folders.ts';

test("a driver that a cancel has overtaken leaves no step's run going, and a step's run keeps the workflow's cap", async () => {
  const engine = openHome(tempFolder());
  const description = { nodes: [], params: {}, sideInputs: [], backups: true, steps: [] };
  const job = { name: 'flow', hash: 'hash', description };
  const request = buildRequest('flow', job, { output: tempFolder(), maxRuns: 2 }, localCapacity());
  await storeRequest(engine, request, Buffer.from('code'));
  const { plan } = await planRun(engine.storage, request);
  const run = await recordRun(engine, request, thisProcess(), plan);
  await cancelRun(engine, run, thisProcess());

  const driven = [];
  const platform = { driverOf: thisProcess, reconcile: (child) => child, drive: ({ status }) => driven.push(status) };
  const action = { do: 'run', description, options: {} };
  const runId = await startChild({ engine, platform, plan, run }, { kind: 'job' }, newStepRecord('step'), action);
  expect([(await readRun(engine.ledger, runId)).status, driven]).toEqual(['cancelled', ['cancelled']]);
  expect((await readRequest(engine, runId)).maxRuns).toBe(2);
});

import { spawnSync } from 'node:child_process';
import { Token } from 'aws-cdk-lib';
import { messageOf, Refusal } from '../shared/errors.ts';
import { type Bundle, bundleJobSync } from '../shared/job/bundle.ts';
import type { JobDescription } from '../shared/job/description.ts';
import { MAIN_INPUT } from '../shared/job/program.ts';
import { builtFile } from '../shared/package.ts';
import { buildRequest, inputNames } from '../shared/plan/request.ts';
import { fitOptions, stackCapacity } from '../shared/run/cloud/capacity.ts';
import type { StackInfo } from '../shared/run/cloud/settings.ts';
import type { DeployedJob } from '../shared/run/cloud/trigger.ts';
import { findModules } from '../shared/run/local/workers.ts';
import type { DescribeAnswer, DescribeQuestion } from './describe-job.ts';
import type { JobProps } from './props.ts';

/** Bundles and loads a job, and refuses now whatever each of its runs would be refused for. */
export function prepareJob(id: string, props: JobProps, info: StackInfo): { deployed: DeployedJob; code: Uint8Array } {
  const { entry, external, trigger: _trigger, output: _output, inputs = {}, ...options } = props;
  try {
    if (Object.values(options.params ?? {}).some((value) => Token.isUnresolved(value))) {
      throw new Refusal('Params must be known at synth. Pass a token to jobs through the environment of MapReduce.');
    }
    const capacity = stackCapacity(info);
    const bundle = bundleJobSync(entry, { external, portable: true });
    const question = { params: options.params ?? {}, modules: findModules(entry, external), memory: capacity.memory };
    const job = { name: bundle.name, hash: bundle.hash, description: describe(bundle, question) };

    const input = Object.fromEntries([MAIN_INPUT, ...Object.keys(inputs)].map((name) => [name, 's3://upload/']));
    buildRequest(id, job, { ...fitOptions(options, capacity), input, output: 's3://output/' }, capacity);
    const missing = inputNames(job.description).find((name) => !(name in input));
    if (missing) throw new Refusal(`It reads the input "${missing}". Add that to its inputs.`);
    return { deployed: { job, options }, code: bundle.code };
  } catch (cause) {
    throw new Refusal(`The job ${id} cannot be deployed. ${messageOf(cause)}`, { cause });
  }
}

/** In another process, since loading a module takes an `await` and a constructor cannot wait. */
function describe({ code }: Bundle, rest: Omit<DescribeQuestion, 'code'>): JobDescription {
  const question: DescribeQuestion = { ...rest, code: Buffer.from(code).toString('base64') };
  const { stdout, error } = spawnSync(process.execPath, [builtFile('describe-job.js')], {
    input: JSON.stringify(question),
    stdio: ['pipe', 'pipe', 'inherit'],
    maxBuffer: Infinity,
  });
  if (error) throw error;
  const answer: DescribeAnswer = JSON.parse(stdout.toString());
  if ('error' in answer) throw new Refusal(answer.error);
  return answer.description;
}

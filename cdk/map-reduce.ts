import { CfnOutput, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { type Alarm, Metric, type MetricOptions, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import type { Table } from 'aws-cdk-lib/aws-dynamodb';
import { Rule, type RuleProps } from 'aws-cdk-lib/aws-events';
import type { IGrantable, Role } from 'aws-cdk-lib/aws-iam';
import type { Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { Refusal } from '../shared/errors.ts';
import { hashOf } from '../shared/hash.ts';
import { builtFile, packageVersion } from '../shared/package.ts';
import { EVENT_SOURCE, METRIC_NAMESPACE, RUN_FINISHED } from '../shared/run/cloud/protocol.ts';
import {
  type ControlSettings,
  INFO_OUTPUT,
  INPUT_OUTPUT,
  OUTPUT_OUTPUT,
  type StackInfo,
} from '../shared/run/cloud/settings.ts';
import { allowVpc, bundledFunction, functionRole, workerFunction } from './functions.ts';
import { limitsOf, WORK_LIFETIME } from './limits.ts';
import { folderOf, identityOf, type Location, urlOf } from './location.ts';
import * as permissions from './permissions.ts';
import type { JobProps, MapReduceProps } from './props.ts';
import { accept } from './review.ts';
import { CONTROL_SECONDS } from './run-definition.ts';
import { RunMachine } from './run-machine.ts';
import { refuseLoops } from './trigger-loops.ts';
import { TriggeredJob } from './triggered-job.ts';
import { ledgerTable, workBucket } from './work-area.ts';

/** Everything that runs jobs on AWS. A stack has one, which the command finds from the stack's name. */
export class MapReduce extends Construct {
  readonly workBucket: Bucket;
  readonly table: Table;
  readonly logGroup: LogGroup;
  /** What user code runs as. Grant it whatever else jobs need. */
  readonly workerRole: Role;
  readonly mapFunction: Lambda;
  readonly reduceFunction: Lambda;
  readonly controlFunction: Lambda;
  readonly stateMachine: StateMachine;
  /** Keeps each upload event that could not start a run, for 14 days. */
  readonly deadLetterQueue: Queue;
  readonly failedRunsAlarm?: Alarm;
  readonly #controlRole: Role;
  readonly #runs: RunMachine;
  readonly #info: StackInfo;
  readonly #jobs = new Map<string, JobProps>();

  constructor(scope: Construct, id: string, props: MapReduceProps = {}) {
    super(scope, id);
    const stack = Stack.of(this);
    if (stack.node.findAll().some((other) => other !== this && other instanceof MapReduce)) {
      throw new Refusal(`The stack ${stack.node.id} already has a MapReduce. Add jobs to that, or use another stack.`);
    }
    const limits = limitsOf(props);
    this.workBucket = workBucket(this);
    this.table = ledgerTable(this);
    const retention = props.logRetention ?? RetentionDays.ONE_MONTH;
    const logGroup = new LogGroup(this, 'Logs', { retention, removalPolicy: RemovalPolicy.DESTROY });
    this.logGroup = logGroup;
    const area = { bucket: this.workBucket, table: this.table };
    const settings = { stack: stack.stackName, home: this.workBucket.s3UrlForObject(), table: this.table.tableName };

    this.workerRole = functionRole(this, 'WorkerRole', logGroup);
    permissions.allowWorking(this.workerRole, area);
    if (props.vpc) allowVpc(this.workerRole);
    const common = { settings, logGroup, role: this.workerRole };
    this.mapFunction = workerFunction(this, 'Map', common, limits, props);
    this.reduceFunction = workerFunction(this, 'Reduce', common, limits, props);

    this.#controlRole = functionRole(this, 'ControlRole', logGroup);
    permissions.allowControlling(this.#controlRole, area);
    this.controlFunction = this.#control({
      ...settings,
      mapFunction: this.mapFunction.functionName,
      reduceFunction: this.reduceFunction.functionName,
    });
    const workers = [this.mapFunction, this.reduceFunction];
    this.#runs = new RunMachine(this, 'Runs', { control: this.controlFunction, workers, limits });
    this.stateMachine = this.#runs.machine;

    this.deadLetterQueue = new Queue(this, 'DeadLetters', {
      encryption: QueueEncryption.SQS_MANAGED,
      enforceSSL: true,
      retentionPeriod: Duration.days(14),
    });
    accept(this.deadLetterQueue, 'AwsSolutions-SQS3', 'This is the dead-letter queue.');
    if (props.alarm ?? true) {
      this.failedRunsAlarm = this.metric('RunsFailed').createAlarm(this, 'FailedRuns', {
        alarmDescription: `A run failed. See which: windrow list --stack ${stack.stackName}`,
        threshold: 1,
        evaluationPeriods: 1,
        treatMissingData: TreatMissingData.NOT_BREACHING,
      });
    }

    const { runTimeout: _runTimeout, ...capacity } = limits;
    const machine = this.stateMachine.stateMachineArn;
    this.#info = { ...settings, ...capacity, version: packageVersion(), region: stack.region, machine };
    this.#output(INFO_OUTPUT, stack.toJsonString(this.#info));
    for (const input of props.inputs ?? []) this.allowInput(input);
    for (const output of props.outputs ?? []) this.allowOutput(output);
  }

  /** Lets every run on this stack read a folder. */
  allowInput(input: Location): void {
    permissions.allowReading(this.workerRole, this.#controlRole, input);
    this.#advertise(INPUT_OUTPUT, input);
  }

  /** Lets every run on this stack write below a folder. An imported bucket needs its own rule for unfinished uploads. */
  allowOutput(output: Location): void {
    permissions.allowWriting(this.workerRole, this.#controlRole, output);
    if (this.#advertise(OUTPUT_OUTPUT, output) && output.bucket instanceof Bucket) {
      const prefix = folderOf(output) || undefined;
      output.bucket.addLifecycleRule({ prefix, abortIncompleteMultipartUploadAfter: WORK_LIFETIME });
    }
  }

  /** Deploys a job that uploads start. It is bundled and loaded now, so a job that cannot run fails the synth. */
  addJob(id: string, props: JobProps): TriggeredJob {
    refuseLoops(this.#jobs.set(id, props), id);
    for (const input of [props.trigger, ...Object.values(props.inputs ?? {})]) this.allowInput(input);
    this.allowOutput(props.output);
    const { logGroup, deadLetterQueue } = this;
    const job = new TriggeredJob(this, id, props, { info: this.#info, logGroup, deadLetterQueue });
    this.#allowStarting(job.role);
    return job;
  }

  /** Lets `grantee` use the command on this stack, and so run any code as the workers. Its own data access is apart. */
  grantUse(grantee: IGrantable): void {
    const { allow, allowAny, allowListing, allowObjects, READ } = permissions;
    this.#allowStarting(grantee);
    allow(grantee, ['cloudformation:DescribeStacks'], [Stack.of(this).stackId]);
    allow(grantee, ['dynamodb:Query', 'dynamodb:PutItem'], [this.table.tableArn]);
    const actions = ['states:DescribeExecution', 'states:StopExecution'];
    allowAny(grantee, actions, this.#runs.executionArns(), 'Executions are named when they start.');
    allowListing(grantee, this.workBucket);
    allowObjects(grantee, READ, { bucket: this.workBucket });
  }

  /** Default statistic: the sum, or for `RunTime` the average. */
  metric(name: 'RunsSucceeded' | 'RunsFailed' | 'RunTime', options: MetricOptions = {}): Metric {
    return new Metric({
      namespace: METRIC_NAMESPACE,
      metricName: name,
      dimensionsMap: { stack: Stack.of(this).stackName },
      statistic: name === 'RunTime' ? 'Average' : 'Sum',
      ...options,
    });
  }

  /** A rule that matches the event which each run on this stack publishes when it succeeds, fails or is cancelled. */
  onRunFinished(id: string, props: Omit<RuleProps, 'eventPattern'> = {}): Rule {
    const detail = { stack: [Stack.of(this).stackName] };
    return new Rule(this, id, {
      ...props,
      eventPattern: { source: [EVENT_SOURCE], detailType: [RUN_FINISHED], detail },
    });
  }

  #control(settings: ControlSettings): Lambda {
    const role = this.#controlRole;
    permissions.allow(role, ['lambda:InvokeFunction'], [this.mapFunction.functionArn, this.reduceFunction.functionArn]);
    const bus = Stack.of(this).formatArn({ service: 'events', resource: 'event-bus', resourceName: 'default' });
    permissions.allow(role, ['events:PutEvents'], [bus], { StringEquals: { 'events:source': EVENT_SOURCE } });
    return bundledFunction(this, 'Control', {
      description: 'Windrow: plans, watches and publishes runs',
      folder: builtFile('functions/control'),
      settings,
      role,
      logGroup: this.logGroup,
      // One whole core, and room to plan the largest run.
      memorySize: 1769,
      timeout: Duration.seconds(CONTROL_SECONDS),
    });
  }

  #allowStarting(grantee: IGrantable): void {
    permissions.allowAccountLimits(grantee);
    permissions.allowObjects(grantee, ['s3:PutObject'], { bucket: this.workBucket, prefix: 'plans' });
    permissions.allow(grantee, ['dynamodb:GetItem'], [this.table.tableArn]);
    permissions.allow(grantee, ['states:StartExecution'], [this.stateMachine.stateMachineArn]);
  }

  /** Tells the command of a grant. False if it has been told. */
  #advertise(kind: string, location: Location): boolean {
    const name = kind + hashOf(identityOf(location)).slice(0, 8);
    if (this.node.tryFindChild(name)) return false;
    this.#output(name, urlOf(location));
    return true;
  }

  #output(name: string, value: string): void {
    new CfnOutput(this, name, { value }).overrideLogicalId(name);
  }
}

import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Aspects, Duration } from 'aws-cdk-lib';
import { Match, Rule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { Role } from 'aws-cdk-lib/aws-iam';
import type { Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import { CfnBucket, type IBucket } from 'aws-cdk-lib/aws-s3';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { Refusal } from '../shared/errors.ts';
import { builtFile } from '../shared/package.ts';
import { BUNDLE_FILE, JOB_FILE, type StackInfo, type TriggerSettings } from '../shared/run/cloud/settings.ts';
import { bundledFunction, functionRole } from './functions.ts';
import { folderOf, urlOf } from './location.ts';
import { allowListing, allowObjects, READ } from './permissions.ts';
import { prepareJob } from './prepare-job.ts';
import type { JobProps } from './props.ts';

interface Host {
  info: StackInfo;
  logGroup: ILogGroup;
  deadLetterQueue: IQueue;
}

/** A rule for a folder's uploads, and a function that carries the job's bundle and starts a run for each. */
export class TriggeredJob extends Construct {
  readonly role: Role;
  readonly function: Lambda;
  readonly rule: Rule;

  constructor(scope: Construct, id: string, props: JobProps, { info, logGroup, deadLetterQueue }: Host) {
    super(scope, id);
    const { trigger, output, inputs = {} } = props;
    const { bucket, on = 'object', suffix = '' } = trigger;
    if (on === 'folder' && suffix) throw new Refusal(`The trigger of ${id} waits for _SUCCESS, so it takes no suffix.`);
    const prefix = folderOf(trigger);
    const settings: TriggerSettings = {
      ...info,
      ...{ on, prefix, suffix },
      id: id.replace(/[^A-Za-z0-9]+/g, '-').slice(0, 40),
      bucket: bucket.bucketName,
      inputs: Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, urlOf(input)])),
      output: urlOf(output),
    };
    this.role = functionRole(this, 'Role', logGroup);
    allowObjects(this.role, READ, trigger);
    allowListing(this.role, bucket);

    const { deployed, code } = prepareJob(id, props, info);
    // CDK copies an asset as soon as it is given one.
    const folder = mkdtempSync(path.join(tmpdir(), 'windrow-'));
    try {
      cpSync(builtFile('functions/trigger'), folder, { recursive: true });
      writeFileSync(path.join(folder, JOB_FILE), JSON.stringify(deployed));
      writeFileSync(path.join(folder, BUNDLE_FILE), code);
      this.function = bundledFunction(this, 'Trigger', {
        ...{ folder, settings, logGroup, deadLetterQueue },
        description: `Windrow: starts ${id} on each upload`,
        role: this.role,
        memorySize: 512,
        timeout: Duration.minutes(5),
      });
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }

    const forms = new Set([prefix, formEncoded(prefix)]);
    this.rule = new Rule(this, 'Uploads', {
      eventPattern: {
        source: ['aws.s3'],
        detailType: ['Object Created'],
        detail: {
          bucket: { name: [bucket.bucketName] },
          ...(prefix && { object: { key: Match.anyOf(...[...forms].map((form) => Match.prefix(form))) } }),
        },
      },
      targets: [new LambdaFunction(this.function, { deadLetterQueue })],
    });
    sendEvents(bucket);
  }
}

/** As S3 writes a key in its own notifications, and may in events. */
function formEncoded(key: string): string {
  return new URLSearchParams({ key }).toString().slice('key='.length).replaceAll('%2F', '/');
}

/** Turns EventBridge on for a bucket, and keeps its other notifications. */
function sendEvents(bucket: IBucket): void {
  const resource = bucket.node.defaultChild;
  // For an imported bucket, CDK deploys a function that merges this into what the bucket has.
  if (!CfnBucket.isCfnBucket(resource)) {
    bucket.enableEventBridgeNotification();
    return;
  }
  // A new bucket needs no such function. But if it comes to have one, that replaces all that the template says.
  Aspects.of(resource).add({
    visit(): void {
      if (bucket.node.tryFindChild('Notifications')) bucket.enableEventBridgeNotification();
      else resource.addPropertyOverride('NotificationConfiguration.EventBridgeConfiguration.EventBridgeEnabled', true);
    },
  });
}

import type { Duration, Size } from 'aws-cdk-lib';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { ILayerVersion } from 'aws-cdk-lib/aws-lambda';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { TriggeredOptions } from '../shared/run/cloud/settings.ts';
import type { Location } from './location.ts';

export interface MapReduceProps {
  /** What runs may read. Default: only what `allowInput` and `addJob` add. */
  inputs?: Location[];
  /** Where runs may write. Default: only what `allowOutput` and `addJob` add. */
  outputs?: Location[];
  /** Of each worker, from 512 MiB to 10 GiB. The job gets all but 256 MiB. Default: 2 GiB. */
  memory?: Size;
  /** Each worker's scratch disk, from 512 MiB to 10 GiB. Default: 10 GiB. */
  disk?: Size;
  /** Of one invocation of a worker, up to 15 minutes. A longer task goes on in another. Default: 15 minutes. */
  timeout?: Duration;
  /** The most attempts that one run has at once, if the account allows that many. Default: 1,000. */
  concurrency?: number;
  /** After this a run fails, and can be resumed. Up to 36 hours. Default: 24 hours. */
  runTimeout?: Duration;
  /** For the workers, which need a route from it to S3 and DynamoDB. Default: none. */
  vpc?: IVpc;
  /** Default: the VPC's private subnets. */
  vpcSubnets?: SubnetSelection;
  /** Default: a new group for each worker function, which lets all traffic out. */
  securityGroups?: ISecurityGroup[];
  /** For the workers. Jobs load their `external` packages from `nodejs/node_modules` in these. Default: none. */
  layers?: ILayerVersion[];
  /** Variables that jobs see. Default: none. */
  environment?: Record<string, string>;
  /** Default: one month. */
  logRetention?: RetentionDays;
  /** Whether to make `failedRunsAlarm`, which is billed by the month. Default: true. */
  alarm?: boolean;
}

export interface Trigger extends Location {
  /** `object` runs the job on each new object. `folder` runs it on a folder when its `_SUCCESS` arrives. Default: `object`. */
  on?: 'object' | 'folder';
  /** Only objects whose keys end with this start a run. Default: any. */
  suffix?: string;
}

export interface JobProps extends TriggeredOptions {
  /** The job's file. */
  entry: string;
  trigger: Trigger;
  /** Each run writes to `UPLOADED_NAME/RUN_ID/` below this. */
  output: Location;
  /** The job's named inputs and side inputs, each a folder. Default: none. */
  inputs?: Record<string, Location>;
  /** Packages to leave out of the bundle and load from a layer. Default: none. */
  external?: string[];
}

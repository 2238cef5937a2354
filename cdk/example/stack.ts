import { CfnOutput, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { MapReduce } from '../index.ts';

/** A data bucket and an engine. Each upload to `incoming/` gets its words counted, below `results/word-count/`. */
export function exampleStack(app: Construct): Stack {
  const stack = new Stack(app, 'Windrow');
  const bucket = new Bucket(stack, 'Data', {
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    encryption: BucketEncryption.S3_MANAGED,
    enforceSSL: true,
    removalPolicy: RemovalPolicy.RETAIN,
  });
  Validations.of(bucket).acknowledge({ id: 'AwsSolutions-S1', reason: 'An example, with no bucket for access logs.' });

  const engine = new MapReduce(stack, 'Engine', { inputs: [{ bucket }], outputs: [{ bucket }] });
  engine.addJob('WordCount', {
    entry: 'examples/word-count.ts',
    trigger: { bucket, prefix: 'incoming/' },
    output: { bucket, prefix: 'results/word-count/' },
  });

  new CfnOutput(stack, 'DataBucket', { value: bucket.bucketName });
  return stack;
}

import { App, CfnOutput, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { MapReduce } from 'windrow/cdk';

const stack = new Stack(new App(), 'Windrow');

const bucket = new Bucket(stack, 'Data', {
  blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
  encryption: BucketEncryption.S3_MANAGED,
  enforceSSL: true,
  removalPolicy: RemovalPolicy.RETAIN,
});
new CfnOutput(stack, 'DataBucket', { value: bucket.bucketName });

// `windrow run --stack Windrow` can run any job that reads and writes these places.
const engine = new MapReduce(stack, 'Engine', { inputs: [{ bucket }], outputs: [{ bucket, prefix: 'results/' }] });

// This one also runs by itself, on each upload to incoming/.
engine.addJob('WordCount', {
  entry: 'jobs/word-count.ts',
  trigger: { bucket, prefix: 'incoming/' },
  output: { bucket, prefix: 'results/word-count/' },
});

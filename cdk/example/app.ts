import { App } from 'aws-cdk-lib';
import { exampleStack } from './stack.ts';

exampleStack(new App());

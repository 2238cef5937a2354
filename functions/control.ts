import { Control } from '../shared/run/cloud/control.ts';
import { readSettings } from '../shared/run/cloud/settings.ts';

const control = new Control(readSettings());

export const handler: Control['handle'] = (event, context) => control.handle(event, context);

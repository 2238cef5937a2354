import { once } from 'node:events';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { listenOnLoopback } from './loopback.ts';

export type Fault =
  /** Answers without passing the request on. */
  | { kind: 'answer'; status: number; code?: string; body?: string; headers?: Record<string, string> }
  /** The service's own way to say "slow down". */
  | { kind: 'throttle' }
  | { kind: 'delay'; milliseconds: number }
  /** Holds the request back until `until` settles, then passes it on even if the client has gone. */
  | { kind: 'hold'; until: Promise<unknown> }
  /** Never answers, or goes silent after `afterBytes` of the body. */
  | { kind: 'stall'; afterBytes?: number }
  | { kind: 'cut'; afterBytes: number }
  /** Applies the request, then drops the connection. */
  | { kind: 'lose-response' };

/** Strikes the requests that match `operation` and `path`: after the first `skip`, each `every`th, `times` times. */
export type Rule = Fault & { operation?: string; path?: string; skip?: number; every?: number; times?: number };

export interface RecordedRequest {
  /** As the AWS API names it, such as `GetObject` or `PutItem`. */
  operation: string;
  /** Decoded and without the query: for S3, `/bucket/key`. */
  path: string;
  headers: http.IncomingHttpHeaders;
  /** Left out for the content of objects. */
  body?: string;
  /** What the service behind the proxy answered, once it has. */
  status?: number;
}

/** Stands between an SDK client and the emulator at `target`. Of several rules that strike, the first applies. */
export async function startFaultyProxy(target: string, initialRules: Rule[] = []) {
  const requests: RecordedRequest[] = [];
  const agent = new http.Agent({ keepAlive: true });
  let rules = [];

  /** Replaces the rules and forgets the requests so far. `times` defaults to 1, or with `every` to no limit. */
  function script(newRules: Rule[]) {
    rules = newRules.map((rule) => ({ skip: 0, every: 1, times: rule.every ? Infinity : 1, ...rule, seen: 0 }));
    requests.length = 0;
  }

  function faultFor({ operation, path }) {
    const matching = rules.filter(
      (rule) => (rule.operation ?? operation) === operation && path.includes(rule.path ?? ''),
    );
    for (const rule of matching) rule.seen++;
    const rule = matching.find(
      ({ seen, skip, every, times }) => times > 0 && seen > skip && (seen - skip) % every === 0,
    );
    if (rule) rule.times--;
    return rule;
  }

  async function serve(request, response) {
    const body = await buffer(request);
    const recorded = describeRequest(request, body);
    requests.push(recorded);
    const fault = faultFor(recorded);

    if (fault?.kind === 'answer') return answer(request, response, fault);
    if (fault?.kind === 'throttle') return answer(request, response, isS3(request) ? SLOW_DOWN : THROTTLED);
    if (fault?.kind === 'stall' && fault.afterBytes === undefined) return;
    if (fault?.kind === 'hold') await fault.until;
    if (fault?.kind === 'delay') {
      await sleep(fault.milliseconds);
      if (response.destroyed) return;
    }

    const { method, url: path, headers } = request;
    const [upstream] = await once(http.request(target, { method, path, headers, agent }).end(body), 'response');
    const content = await buffer(upstream);
    recorded.status = upstream.statusCode;
    if (fault?.kind === 'lose-response') return response.destroy();
    response.writeHead(upstream.statusCode, upstream.headers);
    if (fault?.afterBytes === undefined) return response.end(content);
    response.flushHeaders();
    response.write(content.subarray(0, fault.afterBytes));
    if (fault.kind === 'cut') response.socket.end();
  }

  script(initialRules);
  const server = http.createServer((request, response) => serve(request, response).catch(() => response.destroy()));
  const listening = await listenOnLoopback(server);
  return {
    endpoint: listening.endpoint,
    requests,
    script,
    operations: () => requests.map(({ operation }) => operation),
    async close() {
      await listening.close();
      agent.destroy();
    },
  };
}

const SLOW_DOWN = { status: 503, code: 'SlowDown' };
const THROTTLED = { status: 400, code: 'ThrottlingException' };

function isS3(request) {
  return !request.headers['x-amz-target'];
}

function answer(request, response, { status, code = 'InternalError', body, headers }) {
  const error = isS3(request)
    ? `<Error><Code>${code}</Code><Message>Scripted fault</Message></Error>`
    : JSON.stringify({ __type: code, message: 'Scripted fault' });
  response.writeHead(status, headers).end(body ?? error);
}

function describeRequest({ method, url, headers }, body): RecordedRequest {
  const [path, query] = url.split('?');
  const operation = headers['x-amz-target']?.split('.')[1] ?? s3Operation(method, path, new URLSearchParams(query));
  return { operation, path: decodeURIComponent(path), headers, body: method === 'PUT' ? undefined : String(body) };
}

function s3Operation(method, path, query) {
  if (query.has('list-type')) return 'ListObjectsV2';
  if (query.has('delete')) return 'DeleteObjects';
  if (query.has('uploads')) return method === 'POST' ? 'CreateMultipartUpload' : 'ListMultipartUploads';
  if (query.has('uploadId')) {
    return { PUT: 'UploadPart', POST: 'CompleteMultipartUpload', DELETE: 'AbortMultipartUpload', GET: 'ListParts' }[
      method
    ];
  }
  const verb = method[0] + method.slice(1).toLowerCase();
  return /^\/[^/]+\/./.test(path) ? `${verb}Object` : `${verb}Bucket`;
}

import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/frame.css';
import './styles/run.css';
import './styles/workflow.css';
import { type JSX, render } from 'preact';
import type { Overview } from '../api.ts';
import { usePolled } from './poll.ts';
import { useRoute } from './route.ts';
import { RunPage } from './run/run-page.tsx';
import { RunList } from './run-list.tsx';

function App(): JSX.Element {
  const route = useRoute();
  const { data, error } = usePolled<Overview>('/api/runs', (last) => 2 * (last?.interval ?? 1000));
  const runId = route.runId ?? data?.runs[0]?.runId;
  return (
    <>
      <aside>
        <a class="brand" href="#/">
          <img src="/icon.svg" alt="" width="26" height="26" />
          Windrow
          <small class="place">{data && (data.stack ?? 'this machine')}</small>
        </a>
        <RunList runs={data?.runs ?? []} chosen={runId} />
      </aside>
      <main>
        {error && (
          <p class="notice" role="alert">
            {error}
          </p>
        )}
        {data && runId && <RunPage key={runId} runId={runId} task={route.task} interval={data.interval} />}
        {data && !runId && <NoRuns stack={data.stack} />}
      </main>
    </>
  );
}

function NoRuns({ stack }: { stack?: string }): JSX.Element {
  const where = stack ? `s3://BUCKET/books --output s3://BUCKET/counts --stack ${stack}` : 'books --output counts';
  return (
    <div class="empty">
      <h1>No runs yet</h1>
      <p>Start one{stack ? '' : ' in the folder where you started this page'}, and it will appear here.</p>
      <pre class="command">windrow run word-count.ts --input {where}</pre>
    </div>
  );
}

render(<App />, document.body);

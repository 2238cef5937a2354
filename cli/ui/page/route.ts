import { useEffect, useState } from 'preact/hooks';

/** `#/runs/RUN/TASK`. With no run, the page follows the latest. */
export interface Route {
  runId?: string;
  task?: string;
}

export function linkTo(runId: string, task?: string): string {
  return `#/runs/${runId}${task === undefined ? '' : `/${encodeURIComponent(task)}`}`;
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  const [, runId, task] = /^#\/runs\/(\w[\w.-]*)(?:\/(\w[\w.%-]*))?$/.exec(hash) ?? [];
  return { runId, task };
}

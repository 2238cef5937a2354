// For each page, the pages that link to it. The input is JSON Lines: { "url": …, "html": … }.
import { defineJob, type Emit, readers, writers } from 'windrow';

export default defineJob({
  reader: readers.jsonl<{ url: string; html: string }>(),
  map({ url, html }, emit: Emit<string, string>) {
    const links = Array.from(html.matchAll(/<a\s[^>]*?href="([^"#]+)/gi), ([, link]) => link);
    const targets = links.filter((link) => URL.canParse(link, url)).map((link) => new URL(link, url).href);
    for (const target of new Set(targets)) emit(target, url);
  },
  reduce(target, sources, emit: Emit<string, { target: string; sources: string[] }>) {
    emit(target, { target, sources: [...sources] });
  },
  writer: writers.jsonl(),
});

const PAGES = ['/', '/docs', '/pricing', '/blog', '/login', '/about', '/jobs'];
const LINES = 2000;

/** One server's made-up log for a day, the same each time, with a share of lines that are cut short. */
export function accessLog(day: string, server: number, junk: number): string {
  const lines = Array.from({ length: LINES }, (_, line) => {
    const draw = (salt: number): number => ((line + server * LINES) * Math.sqrt(salt)) % 1;
    const time = new Date(Date.parse(day) + (line / LINES) * 86_400_000).toISOString();
    const page = PAGES[Math.floor(draw(2) ** 2 * PAGES.length)];
    const entry = `10.0.${server}.${line % 200} [${time}] "GET ${page}" ${draw(3) < 0.01 ? 503 : 200} ${Math.floor(draw(5) * 9000)}`;
    return draw(7) < junk ? entry.slice(0, 20) : entry;
  });
  return `${lines.join('\n')}\n`;
}

export interface ChartRow {
  job: string;
  engine: string;
  seconds: number;
}

const [WIDTH, LEFT, RIGHT, ROW, GAP] = [640, 130, 60, 20, 14];

/** Bars of wall time, grouped by job, as SVG that reads on a light or a dark page. */
export function drawChart(rows: ChartRow[]): string {
  const scale = (WIDTH - LEFT - RIGHT) / Math.max(...rows.map(({ seconds }) => seconds));
  let y = 0;
  const marks = rows.map(({ job, engine, seconds }, index) => {
    const isFirst = rows[index - 1]?.job !== job;
    y += ROW + (isFirst ? GAP : 0);
    const length = Math.max(1, Math.round(seconds * scale));
    return [
      isFirst ? `<text x="12" y="${y}" font-weight="bold">${job}</text>` : '',
      `<text x="${LEFT - 8}" y="${y}" text-anchor="end">${engine}</text>`,
      `<rect x="${LEFT}" y="${y - 12}" width="${length}" height="15" fill="${isFirst ? '#1f7a5c' : '#a9b1ba'}"/>`,
      `<text x="${LEFT + length + 6}" y="${y}">${seconds.toFixed(1)} s</text>`,
    ].join('');
  });
  const frame = `viewBox="0 0 ${WIDTH} ${y + ROW}" width="${WIDTH}" font-family="sans-serif" font-size="13" fill="#24292f"`;
  const title = '<title>Wall time of each job, by engine</title><rect width="100%" height="100%" fill="#fff"/>';
  return `<svg xmlns="http://www.w3.org/2000/svg" ${frame}>\n${title}\n${marks.join('\n')}\n</svg>\n`;
}

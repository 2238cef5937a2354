import { defineJob, type Emit, writers } from 'windrow';

export interface PageRequest {
  time: Date;
  page: string;
  status: number;
  bytes: number;
}

const ENTRY = /^\S+ \[(\S+)\] "GET (\S+)" (\d{3}) (\d+)$/;

export default defineJob({
  map(line, emit: Emit<null, PageRequest>, { counter, sideOutput }) {
    const [entry, time, page, status, bytes] = ENTRY.exec(line) ?? [];
    counter(entry ? 'kept' : 'rejected').add();
    if (entry) emit(null, { time: new Date(time), page, status: Number(status), bytes: Number(bytes) });
    else sideOutput('rejected').emit(line);
  },
  reducers: 0,
  writer: writers.parquet({ columns: { time: 'date', page: 'string', status: 'integer', bytes: 'integer' } }),
});

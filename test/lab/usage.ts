import { readdirSync, readFileSync } from 'node:fs';
import type { Daemon } from './lab-host.ts';

const TICKS_PER_SECOND = 100;

/** What a process has at present, and the processor time that it and its finished children have taken. */
export function usageOf({ host, pid }: Daemon): { residentMB: number; descriptors: number; cpuSeconds: number } {
  const proc = host.at(`/proc/${pid}`);
  const stat = readFileSync(`${proc}/stat`, 'utf8');
  const ticks = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 15);
  return {
    residentMB: (Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`${proc}/status`, 'utf8'))![1]) * 1024) / 1e6,
    descriptors: readdirSync(`${proc}/fd`).length,
    cpuSeconds: ticks.reduce((sum, field) => sum + Number(field), 0) / TICKS_PER_SECOND,
  };
}

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export const rounded = (value: number, digits = 1) => Number(value.toFixed(digits));

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

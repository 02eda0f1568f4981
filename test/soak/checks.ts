// The soak's verdict on the node. Each check returns its complaints, and uses none of allocgc's code.
import { readdirSync, readFileSync } from 'node:fs';
import { JOBS } from './churn.ts';

/** One line of the witness. */
export interface Sighting {
  at: number;
  done?: number;
  wanted?: { id: string; job: string; address?: string; running?: boolean }[];
  port?: number;
  answer?: string;
  /** How many of this part each running allocation has. */
  part?: string;
  counts?: Record<string, number>;
  leader?: string;
  holder?: string;
  report?: { heartbeat: string; phases: Record<string, string> };
}

/** What the checks read of a line in an audit log. */
export interface Step {
  readonly time: string;
  readonly step: string;
  readonly owner: { readonly id: string };
  readonly resources: readonly { readonly id: string; readonly kind?: string }[];
}

export interface Span {
  from: number;
  to: number;
}

/** From the first to the last moment at which the server wanted an allocation. */
export interface Life extends Span {
  id: string;
  job: string;
  address?: string;
  /** From when it surely had its address and its volume. */
  runsFrom?: number;
}

/** Nomad takes a failed allocation apart before it tells the servers, which can take this long on a busy machine. */
const REPORTING_MS = 20_000;

export const timeOf = (at: number) => new Date(at).toISOString();

export function livesOf(sightings: Sighting[]): Life[] {
  const lives = new Map<string, Life>();
  for (const { at, done = at, wanted = [] } of sightings) {
    for (const { id, job, address, running } of wanted) {
      const life = lives.get(id) ?? { id, job, from: at, to: at };
      life.to = at;
      life.address = address ?? life.address;
      if (running) life.runsFrom ??= done;
      lives.set(id, life);
    }
  }
  return [...lives.values()];
}

/** Steps against an allocation that was alive then or later, or against the address or the volume of a running one. */
export function harmDone(records: Step[], lives: Life[]): string[] {
  return records.flatMap(({ time, step, owner, resources }) => {
    const at = Date.parse(time);
    const names = (text: string) => resources.some(({ id }) => `${id}/`.includes(text));
    const isHit = ({ id, job, address, runsFrom = Infinity }: Life) => {
      const volume = JOBS.find(({ name }) => name === job)?.volume;
      const shared = [address && `/${address}/`, volume && `/staging/default/${volume}/`];
      return owner.id.includes(id) || names(id) || (runsFrom <= at && shared.some((text) => text && names(text)));
    };
    return lives.filter((life) => life.to >= at && isHit(life)).map(({ id }) => `${step} at ${time} hit ${id}`);
  });
}

/** Rules, leases and registrations that an allocation had, and lost while it was still wanted. */
export function partsLost(
  sightings: Sighting[],
  lives: Life[],
  broken: Map<string, number>,
  outages: Span[],
): string[] {
  const looks = sightings.filter(({ part }) => part);
  return lives.flatMap(({ id, job, from, to }) => {
    const outage = outages.find((one) => from <= one.from);
    const end = Math.min(to - REPORTING_MS, broken.get(id) ?? Infinity, outage?.from ?? Infinity);
    const had = new Map<string | undefined, number>();
    return looks.flatMap(({ at, done = at, part, counts }) => {
      const [before, now] = [had.get(part) ?? 0, counts?.[id]];
      if (now === undefined || done > end) return [];
      had.set(part, now);
      return now < before ? [`the ${part} of ${id} (${job}) fell from ${before} to ${now} at ${timeOf(at)}`] : [];
    });
  });
}

/** Requests that a port failed between two answers of one allocation, or that a steady job's port failed at all. */
export function requestsLost(sightings: Sighting[], outages: Span[]): string[] {
  const excused = ({ at, done = at }: Sighting) => outages.some(({ from, to }) => from <= done && at <= to);
  return JOBS.flatMap(({ name, port, steady }) => {
    const requests = sightings.filter((one) => one.port === port);
    const isLost = (i: number) =>
      steady ||
      requests.slice(0, i).findLast(({ answer }) => answer)?.answer ===
        requests.slice(i).find(({ answer }) => answer)?.answer;
    return requests
      .filter((request, i) => !request.answer && !excused(request) && isLost(i))
      .map(({ at }) => `${name} did not answer at ${timeOf(at)}`);
  });
}

export function dataLost(volumes: string[], lives: Life[], sightings: Sighting[]): string[] {
  const files = new Map(
    volumes.flatMap((dir) => readdirSync(dir).map((id) => [id, readFileSync(`${dir}/${id}`, 'utf8')])),
  );
  const served = new Set(sightings.map(({ answer }) => answer));
  const writers = lives.filter(({ id, job }) => served.has(id) && JOBS.find(({ name }) => name === job)?.volume);
  // A task that Nomad restarts counts from 1 again.
  const countsUp = (text = '') =>
    text
      .trim()
      .split('\n')
      .map(Number)
      .every((n, i, all) => n === 1 || n === all[i - 1] + 1);
  return writers.filter(({ id }) => !countsUp(files.get(id))).map(({ id }) => `the data of ${id} is not whole`);
}

// The soak's verdict. Each check returns its complaints, from records that none of allocgc's code has made.
import { readdirSync, readFileSync } from 'node:fs';
import type { AuditRecord } from '../../pkg/reconcile/audit.ts';
import { firewall, kindsLeft, mountsNaming } from '../lab/inventory.ts';
import type { LabHost } from '../lab/lab-host.ts';
import { JOBS } from './churn.ts';

export interface Sighting {
  at: number;
  wanted?: { id: string; job: string; address?: string }[];
  port?: number;
  answer?: string;
}

/** From the first to the last moment at which the server wanted an allocation. */
export interface Life {
  id: string;
  job: string;
  address?: string;
  from: number;
  to: number;
}

export function livesOf(sightings: Sighting[]): Life[] {
  const lives = new Map<string, Life>();
  for (const { at, wanted = [] } of sightings) {
    for (const one of wanted) lives.set(one.id, { from: at, ...lives.get(one.id), ...one, to: at });
  }
  return [...lives.values()];
}

/** Steps against an allocation that was alive then or later, or against the address or the volume of a live one. */
export function harmDone(records: AuditRecord[], lives: Life[]): string[] {
  return records.flatMap(({ time, step, owner, resources }) => {
    const at = Date.parse(time);
    const names = (text: string) => resources.some(({ id }) => `${id}/`.includes(text));
    const isHit = ({ id, job, address, from }: Life) => {
      const volume = JOBS.find(({ name }) => name === job)?.volume;
      const shared = [address && `/${address}/`, volume && `/staging/${volume}/`];
      return owner.id.includes(id) || names(id) || (from <= at && shared.some((text) => text && names(text)));
    };
    return lives.filter((life) => life.to >= at && isHit(life)).map(({ id }) => `${step} at ${time} hit ${id}`);
  });
}

/** Requests that a port failed between two answers of one allocation, or that a steady job's port failed at all. */
export function requestsLost(sightings: Sighting[], outages: { from: number; to: number }[]): string[] {
  const excused = (at: number) => outages.some(({ from, to }) => from - 3000 <= at && at <= to);
  return JOBS.flatMap(({ name, port, steady }) => {
    const requests = sightings.filter((one) => one.port === port);
    const isLost = (i: number) =>
      steady ||
      requests.slice(0, i).findLast(({ answer }) => answer)?.answer ===
        requests.slice(i).find(({ answer }) => answer)?.answer;
    return requests
      .filter(({ at, answer }, i) => !answer && !excused(at) && isLost(i))
      .map(({ at }) => `${name} did not answer at ${new Date(at).toISOString()}`);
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

/** What the host has of allocations that have ended, and addresses or forward rules beyond the live jobs'. */
export async function leftBehind(host: LabHost, ended: Life[]): Promise<string[]> {
  const left = [];
  for (const { id } of ended) {
    const kinds = [...(await kindsLeft(host, id)), ...(await mountsNaming(host, id))];
    if (kinds.length > 0) left.push(`${id} still has ${kinds.join(', ')}`);
  }
  const leases = readdirSync(host.at('/var/lib/cni/networks/nomad')).filter((name) => /^\d/.test(name));
  const forwards = (await firewall(host)).filter((rule) => rule.includes('-A CNI-FORWARD -s '));
  const extra = [leases, forwards].filter(({ length }) => length !== JOBS.length);
  return [...left, ...extra.map((all) => `${JOBS.length} jobs run, beside ${all.join(', ')}`)];
}

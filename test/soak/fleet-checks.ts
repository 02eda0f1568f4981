// The soak's verdict on the controllers and on the node's report. It uses none of allocgc's code.
import { type Life, type Sighting, type Span, type Step, timeOf } from './checks.ts';

export interface Replica {
  host: string;
  /** When the soak killed or froze it. */
  cuts: number[];
  log: { time: string; msg?: string; audit?: Partial<Step> }[];
}

/** Ten of the agent's heartbeats, which outlasts any election or restart of the client. */
const MOST_SILENCE_MS = 300_000;

export const stepsOf = ({ log }: Replica) => log.flatMap(({ audit }) => (audit?.step ? [audit as Step] : []));

/** From each time that it said it leads, until it said otherwise or was cut off. */
export function termsOf({ log, cuts }: Replica): Span[] {
  const said = (text: string) => log.filter(({ msg }) => msg === text).map(({ time }) => Date.parse(time));
  const ends = [...said('this replica is a standby'), ...cuts];
  return said('this replica is the leader').map((from) => ({ from, to: Math.min(...ends.filter((at) => at >= from)) }));
}

/** Terms that overlap, steps outside a term, and steps while the store named another holder before and after. */
export function actedTogether(replicas: Replica[], sightings: Sighting[]): string[] {
  const [first, second] = replicas.map(termsOf);
  const overlaps = first.flatMap((one) =>
    second
      .filter((other) => one.from < other.to && other.from < one.to)
      .map((other) => `both controllers led at ${timeOf(Math.max(one.from, other.from))}`),
  );
  const holders = sightings.filter(({ holder }) => holder);
  const unentitled = replicas.flatMap((replica) =>
    stepsOf(replica).flatMap(({ time, step }) => {
      const when = Date.parse(time);
      const around = [holders.findLast(({ at, done = at }) => done <= when), holders.find(({ at }) => at >= when)];
      const leads = termsOf(replica).some(({ from, to }) => from <= when && when <= to);
      const holds = around.some((one) => one?.holder?.startsWith(replica.host));
      return leads && holds ? [] : [`the controller on ${replica.host} did ${step} at ${time}, and did not lead`];
    }),
  );
  return [...overlaps, ...unentitled];
}

/** The stored report must be fresh, show each owner that the agent removed, call no live one a leak, and end clean. */
export function reportAstray(sightings: Sighting[], records: Step[], lives: Life[]): string[] {
  const reports = sightings.flatMap(({ at, done = at, report }) => (report ? [{ at, done, ...report }] : []));
  const last = reports.at(-1);
  if (!last) return ['the store never had a report of the node'];
  const stale = reports.find(({ at, heartbeat }) => at - Date.parse(heartbeat) > MOST_SILENCE_MS);
  const listed = new Set(reports.flatMap(({ phases }) => Object.keys(phases)));
  return [
    ...(stale ? [`at ${timeOf(stale.at)}, the report was from ${stale.heartbeat}`] : []),
    ...[...new Set(records.map(({ owner }) => owner.id))]
      .filter((id) => !listed.has(id))
      .map((id) => `the report never showed ${id}, which the agent removed`),
    ...lives
      .filter(({ id, to }) => reports.some(({ done, phases }) => done <= to && id in phases))
      .map(({ id }) => `the report showed ${id} as a leak while it was wanted`),
    ...Object.entries(last.phases)
      .filter(([, phase]) => phase !== 'Collected')
      .map(([id, phase]) => `the last report shows ${id} as ${phase}`),
  ];
}

/** How often the witness saw another value than the one before. */
export function changesOf(sightings: Sighting[], what: 'leader' | 'holder'): number {
  const values = sightings.map((one) => one[what]).filter(Boolean);
  return values.filter((value, i) => i > 0 && value !== values[i - 1]).length;
}

// How soon an agent at its default timings heals a failed restore, beside a node with no agent in the same run.
import pLimit from 'p-limit';
import { Agent } from '../lab/allocgc.ts';
import { kindsLeft } from '../lab/inventory.ts';
import type { WebOptions } from '../lab/jobs.ts';
import { inLab, type Lab } from '../lab/lab.ts';
import { type NomadOptions, VERSIONS } from '../lab/nomad.ts';
import { sleep, until } from '../lab/wait.ts';

const REACH_S = { port: 5, rest: 120 };
const RUNS = 5;
const RESCHEDULE_MS = 30_000;
const PATIENCE_S = 35;
/** The runs mostly wait, so they overlap. Each has the processor to itself for its teardown. */
const STAGGER_MS = 7000;

type Case = readonly [NomadOptions['version'], WebOptions['network']];

/** Starts a node, and returns a function that makes its restore fail and measures what follows. */
async function prepare(lab: Lab, [version, network]: Case, withAgent: boolean) {
  const { host, nomad } = await lab.node({ version });
  // Nomad's own reschedule delay of 30 s, in place of the lab's short one.
  const old = await nomad.runWeb('web', 8080, { network, group: { ReschedulePolicy: undefined } });
  if (withAgent) await Agent.start(host, ['--mode', 'enforce']);
  return async () => {
    const failedAt = Date.now();
    await nomad.failRestore(old);
    if ((await kindsLeft(host, old)).length === 0) throw new Error('the failed restore leaked nothing');

    const when = (check: () => Promise<boolean>, seconds: number) =>
      until('it heals', check, seconds).then(Date.now, () => undefined);
    // Asking begins just before the placement, so that the waiting nodes leave the processor to those that heal.
    await sleep(RESCHEDULE_MS - 5000);
    // A request to the old container may never be answered, and must not delay the next.
    const ask = ['curl', '--silent', '--fail', '--max-time', '0.5', `http://${host.ip}:8080/`];
    const answeredAt = await when(async () => ![old, ''].includes((await host.attempt(ask)).stdout.trim()), PATIENCE_S);
    const goneAt = withAgent
      ? await when(async () => (await kindsLeft(host, old)).length === 0, REACH_S.rest)
      : undefined;
    // The replacement's start is its placement, which is before any of its tasks starts.
    const placements = (await nomad.allocations('web'))
      .filter(({ ID }) => ID !== old)
      .map(({ CreateTime }) => CreateTime / 1e6);
    const seconds = (from: number, to?: number) => (to ? Math.round((to - from) / 100) / 10 : Infinity);
    return {
      port: seconds(Math.min(...placements), answeredAt),
      rest: seconds(failedAt, goneAt),
    };
  };
}

export const heal = () =>
  inLab(async (lab) => {
    const cases = [
      ...VERSIONS.map((version) => [version, 'bridge', RUNS] as const),
      // Without a bridge, only 1.5.0 leaks.
      ['1.5.0', 'host', 1],
      ['1.5.0', 'portmap', 1],
    ] as const;
    const limit = pLimit(3);
    const prepared = await Promise.all(
      cases.map(([version, network, runs]) =>
        Promise.all(Array.from({ length: runs + 1 }, (_, n) => limit(() => prepare(lab, [version, network], n > 0)))),
      ),
    );
    let started = 0;
    const inTurn = (measure: (typeof prepared)[0][0]) => sleep(STAGGER_MS * started++).then(measure);
    const baselines = prepared.map(([baseline]) => inTurn(baseline));
    const rows = await Promise.all(
      cases.map(async ([version, network], n) => {
        const healed = await Promise.all(prepared[n].slice(1).map(inTurn));
        return {
          version,
          network,
          'port, each run': healed.map(({ port }) => port).join(' '),
          'port, worst': Math.max(...healed.map(({ port }) => port)),
          'rest, worst': Math.max(...healed.map(({ rest }) => rest)),
          'port, with no agent': (await baselines[n]).port,
        };
      }),
    );
    console.log(`port: seconds from the replacement's placement until it answers (reach: ${REACH_S.port})`);
    console.log(`rest: seconds from the client's restart until nothing is left (reach: ${REACH_S.rest})`);
    console.table(rows);
  });

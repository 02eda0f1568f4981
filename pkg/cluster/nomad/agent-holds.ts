// Safety rule 10: the controller respects each agent's holds.
import { isDeepStrictEqual } from 'node:util';
import { hasOwnPause, type NodeState } from '../../fleet/node-state.ts';
import type { Hints, Store } from '../../fleet/store.ts';
import { groupBy } from '../../model/group.ts';
import type { JudgeContext, JudgedOwner, Source } from '../../model/source.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import type { Leak } from '../../report/objects.ts';
import { unknown } from '../../source/verdicts.ts';
import { allocationOf } from './judge.ts';
import { NOMAD } from './source.ts';
import { recallMemo } from './verdict.ts';

/** For each unwanted owner, by its ID, why an agent holds it. */
type Holds = ReadonlyMap<string, string | undefined>;

interface Reports {
  /** The agents that ask Nomad, and have a report. */
  readonly agents: readonly NodeState[];
  /** By allocation. */
  readonly leaks: ReadonlyMap<string, readonly Leak[]>;
  readonly waitingHolds: ReadonlyMap<string, readonly NodeState[]>;
  readonly hints: Hints;
}

/**
 * Holds each record whose allocation an agent holds. The reports are read again, and consistently, right before a record
 * is deleted. In any other pass those that are being followed will do, as long as they only repeat the last such reading.
 * @param self the key of the controller's own report
 */
export function respectingAgents(
  source: Source,
  store: Store,
  self: string,
  followed: () => readonly NodeState[] | undefined,
): Source {
  let last: Holds | undefined;
  const holdsOn = async (unwanted: readonly JudgedOwner[], context: JudgeContext): Promise<Holds> => {
    const holdsIn = (nodes: readonly NodeState[]): Holds => {
      const reports = reportsOf(nodes, self, store.hints);
      return new Map(unwanted.map((one) => [one.owner.id, holdOnOwner(one, reports) ?? holdOnNode(one, reports)]));
    };
    const nodes = context.mayUseCache ? followed() : undefined;
    if (last && nodes && isDeepStrictEqual(holdsIn(nodes), last)) return last;
    last = undefined;
    return (last = holdsIn(await store.readNodes(context.signal)));
  };

  return {
    ...source,
    async judge(owners, context) {
      const verdicts = await source.judge(owners, context);
      const unwanted = verdicts.judged.filter(({ verdict }) => verdict.is === 'unwanted');
      if (unwanted.length === 0) return verdicts;
      const holds = await holdsOn(unwanted, context).catch(unreadable);
      const judged = verdicts.judged.map((one): JudgedOwner => {
        if (one.verdict.is !== 'unwanted') return one;
        if (holds instanceof Blind) return { ...one, verdict: unknown(holds) };
        const message = holds.get(one.owner.id);
        if (!message) return one;
        return { ...one, verdict: { ...one.verdict, holds: [{ reason: 'AgentHold', message }, ...one.verdict.holds] } };
      });
      return { ...verdicts, judged };
    },
  };
}

const unreadable = (error: unknown): Blind =>
  new Blind('ReportsUnreadable', `an agent may hold it, and the agents' reports cannot be read: ${messageOf(error)}`);

function reportsOf(all: readonly NodeState[], self: string, hints: Hints): Reports {
  const nodes = all.filter(({ key, isController }) => key !== self && !isController);
  const leaks = nodes.flatMap((node) => node.leaks);
  return {
    agents: nodes.filter(
      ({ beat, report }) => beat !== undefined && (report?.status.sources ?? [NOMAD]).includes(NOMAD),
    ),
    leaks: groupBy(leaks, ({ spec: { owner } }) => (owner.source === NOMAD ? [owner.id] : [])),
    waitingHolds: groupBy(nodes, ({ waiting }) => waiting.holds),
    hints,
  };
}

function reasonOfHold({ status }: Leak): string | undefined {
  if (status.hold) return 'OperatorHold';
  if (status.phase === 'Held') return status.conditions.find(({ type }) => type === 'Held')?.reason ?? 'Held';
  return status.phase === 'Reported' && /\bis exempt\b/.test(status.message) ? 'Exempt' : undefined;
}

/** An operator's hold counts from the moment it is written, also while the agent is down. */
function holdOnOwner({ owner }: JudgedOwner, { leaks, waitingHolds, hints }: Reports): string | undefined {
  for (const leak of leaks.get(allocationOf(owner.id)) ?? []) {
    const reason = reasonOfHold(leak);
    if (!reason) continue;
    return `the agent on ${leak.spec.node} holds this allocation (${reason}). See \`${hints.showLeak(leak)}\``;
  }
  const [waiting] = waitingHolds.get(allocationOf(owner.id)) ?? [];
  return waiting && `the agent on ${waiting.name} may hold this allocation, and has not reported on that yet`;
}

/** Why its report may not show a new hold. */
function troubleOf({ report, stale }: NodeState): string | undefined {
  if (stale) return 'is silent';
  if (!report) return 'has a report that is not valid';
  return report.status.blind.some(({ source }) => source === NOMAD) ? 'is blind' : undefined;
}

/** Why the state of its node's agent keeps this record, if it does. */
function holdOnNode({ owner, memo, brakeFacts }: JudgedOwner, { agents, leaks, hints }: Reports): string | undefined {
  const objects = leaks.get(allocationOf(owner.id)) ?? [];
  const { node: id, nodeName } = recallMemo(memo);
  const names = [nodeName, ...objects.map(({ spec }) => spec.node)].map((name) => name?.toLowerCase());
  const own = agents.filter(
    ({ name, nodeId }) => names.includes(name.toLowerCase()) || (id !== undefined && nodeId === id),
  );
  // The name of a deleted node may not be known any more.
  const paused = (names.some(Boolean) || own.length > 0 ? own : agents).find(hasOwnPause);
  if (paused) return `the agent on ${paused.name} is paused. To resume it, run \`${hints.resume(paused)}\`.`;

  // The agent of a deleted node is expected to fall silent.
  const outdated = brakeFacts?.node === undefined ? undefined : own.find(troubleOf);
  if (outdated) {
    return `the agent on ${outdated.name} ${troubleOf(outdated) ?? ''}, so its report cannot show a new hold. Repair that agent, or run \`${hints.deleteReport(outdated)}\`.`;
  }

  // When no agent has the name of its node, any of them may be the one.
  const hiding = objects.length > 0 ? undefined : (own.length > 0 ? own : agents).find(({ hidesHolds }) => hidesHolds);
  if (!hiding) return undefined;
  return `the agent on ${hiding.name} may hold this allocation: its report does not list all its holds. End those holds, or raise its --max-objects`;
}

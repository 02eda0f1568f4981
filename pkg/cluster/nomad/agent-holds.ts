// Safety rule 10: the controller respects each agent's holds.
import { groupBy } from '../../model/group.ts';
import type { JudgedOwner, Source } from '../../model/source.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import type { Store, Stored } from '../../fleet/store.ts';
import { nodeKey } from '../../fleet/leak-objects.ts';
import { staleness } from '../../fleet/node-report.ts';
import { inKubectl } from '../../report/advice.ts';
import type { Leak, NodeReport } from '../../report/objects.ts';
import { unknown } from '../../source/verdicts.ts';
import { allocationOf } from './judge.ts';
import { NOMAD } from './source.ts';
import { recallMemo } from './verdict.ts';

/** One agent that asks Nomad, as its objects show it. */
interface Agent {
  readonly node: string;
  readonly isPaused: boolean;
  /** Why its objects may be out of date. */
  readonly outdated?: string;
  /** It may hold a leak that has no object. */
  readonly hidesHolds: boolean;
}

interface Reports {
  readonly agents: readonly Agent[];
  /** The agents' objects, by allocation. */
  readonly leaks: ReadonlyMap<string, readonly Stored<Leak>[]>;
}

/**
 * Holds each record whose allocation an agent holds. The objects are read again, and consistently, whenever a record is
 * unwanted, so also right before it is deleted.
 * @param self the node that the controller's own objects name
 */
export const respectingAgents = (source: Source, store: Store, self: string): Source => ({
  ...source,
  async judge(owners, context) {
    const verdicts = await source.judge(owners, context);
    if (!verdicts.judged.some(({ verdict }) => verdict.is === 'unwanted')) return verdicts;
    const reports = await readReports(store, self, context.signal).catch(unreadable);
    const judged = verdicts.judged.map((one): JudgedOwner => {
      if (one.verdict.is !== 'unwanted') return one;
      if (reports instanceof Blind) return { ...one, verdict: unknown(reports) };
      const message = holdOn(one, reports);
      if (!message) return one;
      return { ...one, verdict: { ...one.verdict, holds: [{ reason: 'AgentHold', message }, ...one.verdict.holds] } };
    });
    return { ...verdicts, judged };
  },
});

const unreadable = (error: unknown): Blind =>
  new Blind('ReportsUnreadable', `an agent may hold it, and the agents' reports cannot be read: ${messageOf(error)}`);

async function readReports(store: Store, self: string, signal: AbortSignal): Promise<Reports> {
  // An agent may write between two lists, so its counts from before and after are both compared with its leaks.
  const { items: before } = await store.list<NodeReport>({ kind: 'NodeReport' }, signal);
  const { items: leaks } = await store.list<Leak>({ kind: 'Leak' }, signal);
  const { items: after } = await store.list<NodeReport>({ kind: 'NodeReport' }, signal);
  // Only a controller's objects carry a ledger.
  const isAgents = ({ spec, status }: Stored<Leak> | Stored<NodeReport>): boolean =>
    spec.node !== self && status?.ledger === undefined;
  const all = leaks.filter(isAgents);
  const byNode = groupBy(all, ({ spec }) => [spec.node]);
  return {
    agents: [...before, ...after]
      .filter((report) => isAgents(report) && (report.status?.sources ?? [NOMAD]).includes(NOMAD))
      .map((report) => agentOf(report, byNode.get(report.spec.node) ?? [])),
    leaks: groupBy(all, ({ spec: { owner } }) => (owner.source === NOMAD ? [owner.id] : [])),
  };
}

function agentOf(report: Stored<NodeReport>, leaks: readonly Stored<Leak>[]): Agent {
  const { spec, status } = report;
  const { held = 0, findings = 0, unlisted = 0 } = status?.counts ?? {};
  const listed = (phase: string): number => leaks.filter((leak) => leak.status?.phase === phase).length;
  const isBlind = status?.blind?.some(({ source }) => source === NOMAD) ?? true;
  return {
    node: spec.node,
    isPaused: spec.paused === true || status?.paused === true,
    outdated: staleness(report) ? 'is silent' : isBlind ? 'is blind' : undefined,
    // An exempt owner is shown as a finding.
    hidesHolds: held > listed('Held') || (unlisted > 0 && findings > listed('Reported')),
  };
}

/** An operator's hold counts from the moment it is written, also while the agent is down. */
function reasonOfHold({ spec, status }: Stored<Leak>): string | undefined {
  if (spec.hold === true || status?.hold === true) return 'OperatorHold';
  if (status?.phase === undefined) return 'its status is not written yet';
  if (status.phase === 'Held') return status.conditions?.find(({ type }) => type === 'Held')?.reason ?? 'Held';
  return status.phase === 'Reported' && /\bis exempt\b/.test(status.message ?? '') ? 'Exempt' : undefined;
}

/** Why the agents' reports keep this record, if they do. */
function holdOn({ owner, memo, brakeFacts }: JudgedOwner, { agents, leaks }: Reports): string | undefined {
  const objects = leaks.get(allocationOf(owner.id)) ?? [];
  for (const leak of objects) {
    const reason = reasonOfHold(leak);
    if (!reason) continue;
    return `the agent on ${leak.spec.node} holds this allocation (${reason}). See \`kubectl describe leak ${leak.metadata.name}\``;
  }

  const { nodeName } = recallMemo(memo);
  const names = [nodeName, ...objects.map(({ spec }) => spec.node)].map((name) => name?.toLowerCase());
  const own = agents.filter(({ node }) => names.includes(node.toLowerCase()));
  // The name of a deleted node may not be known any more.
  const paused = (names.some(Boolean) ? own : agents).find(({ isPaused }) => isPaused);
  const resume = inKubectl('', nodeKey(paused?.node ?? ''), owner.id).resume;
  if (paused) return `the agent on ${paused.node} is paused. To resume it, run \`${resume}\`.`;

  // The agent of a deleted node is expected to fall silent.
  const outdated = own.find((agent) => agent.outdated && brakeFacts?.node !== undefined);
  if (outdated) {
    return `the agent on ${outdated.node} ${outdated.outdated ?? ''}, so its report cannot show a new hold. Repair that agent, or run \`kubectl delete nodereport ${nodeKey(outdated.node)}\`.`;
  }

  // When no agent has the name of its node, any of them may be the one.
  const hiding = objects.length > 0 ? undefined : (own.length > 0 ? own : agents).find(({ hidesHolds }) => hidesHolds);
  if (!hiding) return undefined;
  return `the agent on ${hiding.node} may hold this allocation: some of its holds have no Leak object. End those holds, or raise its --max-objects`;
}

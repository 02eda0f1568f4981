// Safety rule 10: the controller respects each agent's holds.
import { hasOwnPause, type NodeState } from '../../fleet/node-state.ts';
import type { Hints, Store } from '../../fleet/store.ts';
import type { JudgedOwner, Source } from '../../model/source.ts';
import { ownerLabel } from '../../model/text.ts';
import { messageOf } from '../../model/verdict.ts';
import type { Leak } from '../../report/objects.ts';

/** A report does not say which attachment a mount is of, so any held volume on the node counts. */
function holdOf(agent: NodeState, hints: Hints): string | undefined {
  const keepsVolume = ({ spec, status }: Leak): boolean =>
    (status.hold || status.phase === 'Held' || agent.waiting.holds.includes(spec.owner.id)) &&
    status.resources.some(({ kind }) => kind === 'csi-mount');
  const leak = agent.leaks.find(keepsVolume);
  const ifOff = `If that machine is off, run \`${hints.deleteReport(agent)}\``;
  if (hasOwnPause(agent)) return `the agent on ${agent.name} is paused. ${ifOff}`;
  return (
    leak && `the agent on ${agent.name} holds ${ownerLabel(leak.spec.owner)}, which has a volume mounted. ${ifOff}`
  );
}

/**
 * Holds the attachments of a node whose agent is paused, or holds a volume. The reports are read again, and
 * consistently, whenever an attachment is stranded, so also right before it is deleted.
 */
export const respectingNodeAgents = (source: Source, store: Store): Source => ({
  ...source,
  async judge(owners, context) {
    const verdicts = await source.judge(owners, context);
    if (!verdicts.judged.some(({ verdict }) => verdict.is === 'unwanted')) return verdicts;
    const agents = await store.readNodes(context.signal).catch(messageOf);
    const holdOn = (node: string | undefined): string | undefined => {
      // The finding itself does not depend on the reports, so it stays on show.
      if (typeof agents === 'string') return `an agent may hold its volume, and the reports cannot be read: ${agents}`;
      const own = agents.filter(({ name, isController }) => name === node && !isController);
      return own.map((agent) => holdOf(agent, store.hints)).find(Boolean);
    };
    const judged = verdicts.judged.map((one): JudgedOwner => {
      if (one.verdict.is !== 'unwanted') return one;
      const message = holdOn(one.resources.find((resource) => resource.kind === 'volume-attachment')?.node);
      return message ? { ...one, verdict: { ...one.verdict, holds: [{ reason: 'AgentHold', message }] } } : one;
    });
    return { ...verdicts, judged };
  },
});

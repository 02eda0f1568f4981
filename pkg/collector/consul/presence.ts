import { argumentsOf, programOf, walkProcesses } from '../../host/processes.ts';
import type { Clock } from '../../model/clock.ts';
import type { ReadContext } from '../../model/collector.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';

/** An agent that was running this recently is down, not absent. */
const RESTART_MS = 10 * 60_000;

/** Other commands of the same program, and an agent in a container's own network, do not serve this node. */
export function hasConsulAgent(processes: readonly ProcessFacts[]): boolean {
  const candidates = processes.filter((one) => programOf(one) === 'consul');
  const hostNetwork = candidates.length > 0 && processes.find(({ pid }) => pid === 1)?.netns;
  return candidates.some((one) => one.netns === hostNetwork && argumentsOf(one)[0] === 'agent');
}

/** Tells whether this host has a Consul agent, from the walk of /proc that each observation makes anyway. */
export function consulPresence(clock: Clock): (context: ReadContext) => boolean {
  let seenAt = -Infinity;
  return (context) => {
    if (hasConsulAgent(context.once(walkProcesses))) seenAt = clock.monotonic();
    return clock.monotonic() - seenAt < RESTART_MS;
  };
}

// What the commands that list and watch share.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { names } from '../../pkg/config/lists.ts';
import { kinds, listOf, oneOf, parsed } from '../../pkg/config/values.ts';
import { stdout } from '../../pkg/host/streams.ts';
import type { ResourceRef } from '../../pkg/model/kinds/common.ts';
import { PHASES } from '../../pkg/model/ledger.ts';
import type { Owner } from '../../pkg/model/owner.ts';
import type { Leak } from '../../pkg/report/objects.ts';
import { catchSignals } from './exit.ts';
import type { Invocation } from './invocation.ts';

interface Listed {
  readonly owner: Owner;
  readonly reason: string;
  readonly resources: readonly ResourceRef[];
}

/** An item must pass every filter that is given, and any one value of each. */
export function filterOf({ config, owners, options }: Invocation): (item: Listed) => boolean {
  const lower = (text: string): string => text.trim().toLowerCase();
  const reasons = parsed('--reason', options.reason, listOf(lower));
  const namespaces = parsed('--namespace', options.namespace, names);
  const ofKinds = parsed('--kind', options.kind, kinds);
  const sources: readonly string[] | undefined = config.source;
  return ({ owner, reason, resources }) =>
    (owners.length === 0 || owners.some((start) => lower(owner.id).startsWith(lower(start)))) &&
    (sources?.includes(owner.source) ?? true) &&
    (namespaces?.includes(owner.namespace ?? '') ?? true) &&
    (reasons?.includes(lower(reason)) ?? true) &&
    (!ofKinds || resources.some(({ kind }) => ofKinds.has(kind)));
}

export function leakFilterOf(call: Invocation): (leak: Leak) => boolean {
  const matches = filterOf(call);
  const phases = parsed('--phase', call.options.phase, listOf(oneOf(...PHASES)));
  return ({ spec, status }) => matches({ ...spec, ...status }) && (phases?.includes(status.phase) ?? true);
}

/** A watch prints a leak again when this changes. */
export const leakSummary = ({ metadata, status }: Leak): string =>
  JSON.stringify([metadata.name, status.phase, status.message, status.hold]);

/** Each call returns the items whose summary the call before it did not have. */
export function onlyNew<T>(summaryOf: (item: T) => string): (items: readonly T[]) => T[] {
  let before = new Set<string>();
  return (items) => {
    const summaries = items.map(summaryOf);
    const fresh = items.filter((_, i) => !before.has(summaries[i] ?? ''));
    before = new Set(summaries);
    return fresh;
  };
}

/** Prints what each round returns, until an interrupt or until nobody reads it. Each round gives the next delay. */
export async function keepWatching(round: () => Promise<{ text: string; againInMs: number }>): Promise<number> {
  const stop = AbortSignal.any([catchSignals(), stdout.failed]);
  const watch = async (): Promise<void> => {
    while (!stop.aborted) {
      const { text, againInMs } = await round();
      stdout.write(text);
      await Promise.all([stdout.drained(), sleep(againInMs)]);
    }
  };
  await Promise.race([once(stop, 'abort'), watch()]);
  return 0;
}

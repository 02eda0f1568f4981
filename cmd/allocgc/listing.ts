// What `get` and `history` share.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { names } from '../../pkg/config/lists.ts';
import { kinds, listOf, parsed } from '../../pkg/config/values.ts';
import { stdout } from '../../pkg/host/streams.ts';
import type { ResourceRef } from '../../pkg/model/kinds/common.ts';
import type { Owner } from '../../pkg/model/owner.ts';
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

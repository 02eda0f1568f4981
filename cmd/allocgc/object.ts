// A pod or a claim, as kubectl spells it.
import type { ObjectKind } from '../../pkg/cluster/kubernetes/workloads.ts';
import type { Options } from './invocation.ts';

export type { ObjectKind };

export interface NamedObject {
  readonly kind: ObjectKind;
  readonly name: string;
}

export function kindOf(word: string): ObjectKind | undefined {
  if (/^(po|pods?)(\.v1\.?)?$/i.test(word)) return 'Pod';
  return /^(pvcs?|persistentvolumeclaims?)(\.v1\.?)?$/i.test(word) ? 'PersistentVolumeClaim' : undefined;
}

/** From `pod/web` or `pod web`. Undefined when `explain` is asked about anything else. */
export function objectIn(
  words: readonly string[],
  options: Options & { controller?: boolean },
): NamedObject | undefined {
  const [first = '', ...rest] = words.join('/').split('/');
  const kind = kindOf(first);
  const isOther = [options.port, options.ip, options.pid, options.controller].some((given) => given !== undefined);
  return kind && rest.length > 0 && !isOther ? { kind, name: rest.join('/') } : undefined;
}

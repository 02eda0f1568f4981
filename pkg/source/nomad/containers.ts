import { copyWith } from '../../model/group.ts';
import type { Namespace } from '../../model/kinds/network.ts';
import type { Container, ProcessFacts } from '../../model/kinds/runtime.ts';
import { isUuid, UUID } from '../../model/owner.ts';
import { resourceKey } from '../../model/resource.ts';

const ALLOC_LABEL = 'com.hashicorp.nomad.alloc_id';
const SANDBOX_NAME = new RegExp(`^nomad_init_(${UUID})$`);

export type OwnedContainer = readonly [id: string, container: Container];

/** Old sandboxes have no label, only their name. A task's container has both: an image can pass a label on. */
export function ownedContainer(container: Container): OwnedContainer[] {
  const label = container.labels[ALLOC_LABEL];
  const sandboxOf = SANDBOX_NAME.exec(container.name)?.[1];
  if (sandboxOf && (label ?? sandboxOf) === sandboxOf)
    return [[sandboxOf, { ...container, step: 'sandbox', live: false }]];
  if (!isUuid(label) || !container.name.endsWith(`-${label}`)) return [];
  return [[label, copyWith(container, { task: container.name.slice(0, -label.length - 1) })]];
}

export const processesOf = (containers: readonly Container[]): ProcessFacts[] =>
  containers.flatMap(({ processes }) => processes ?? []);

export const runsIn = ({ id, processes }: Container, process: ProcessFacts): boolean =>
  process.container === id || processes?.some(({ pid }) => pid === process.pid) === true;

/** A namespace is an allocation's by its name, by its sandbox, or by holding that allocation's containers alone. */
export function namespaceHolder(containers: readonly OwnedContainer[]): (namespace: Namespace) => string | undefined {
  const byContainerId = new Map(containers.map(([id, { id: containerId, step }]) => [containerId, { id, step }]));
  const byPid = new Map(
    containers.flatMap(([id, one]) => processesOf([one]).map(({ pid }) => [pid, { id, step: one.step }])),
  );
  return ({ name, ofCrio, processes }) => {
    if (name !== undefined) return isUuid(name) && !ofCrio ? name : undefined;
    const members = processes.map(({ pid, container }) => byContainerId.get(container ?? '') ?? byPid.get(pid));
    const sandbox = members.find((one) => one?.step === 'sandbox');
    return sandbox?.id ?? (members.every((one) => one?.id === members[0]?.id) ? members[0]?.id : undefined);
  };
}

/** A namespace without a name goes when its containers do, and until then its addresses are theirs. */
export function withNamespace(container: Container, namespaces: readonly Namespace[]): Container {
  const own = namespaces.find(({ name, processes }) => !name && processes.some((one) => runsIn(container, one)));
  return own ? copyWith(container, { uses: own.uses, covers: [resourceKey(own)] }) : container;
}

/** The alloc_dir that a task's container was started from. */
export const homesOf = ({ binds }: Container, id: string): string[] =>
  binds.filter((path) => path.endsWith(`/${id}/alloc`)).map((path) => path.slice(0, -`/${id}/alloc`.length));

import type { Container } from '../../collector/docker/docker.ts';
import type { Namespace } from '../../collector/netns/netns.ts';
import type { Process } from '../../collector/process/process.ts';
import { programOf } from '../../host/processes.ts';
import type { Reader, Snapshot } from '../../model/collector.ts';
import { groupBy } from '../../model/group.ts';
import type { Holding } from '../../model/owner.ts';
import { type Resource, resourceKey } from '../../model/resource.ts';
import { attributeNetwork, type NetworkReaders } from '../network.ts';
import type { Client } from './client.ts';
import { type Helper, helperOf, isAllocationId, UUID } from './helpers.ts';

export const NOMAD = 'nomad';
const ALLOC_LABEL = 'com.hashicorp.nomad.alloc_id';
const SANDBOX_NAME = new RegExp(`^nomad_init_(${UUID})$`);

export interface NomadReaders extends NetworkReaders {
  readonly client: Reader<Client>;
  readonly containers: Reader<Container>;
  readonly processes: Reader<Process>;
}

/** What the host shows of one allocation. */
export interface AllocationHolding extends Holding {
  readonly is: 'allocation';
  readonly helpers: readonly Helper[];
  /** What ties it to this client's data directory, if anything does. */
  readonly proof?: string;
  /** A mount or descriptor of it lies under another data directory. */
  readonly foreign: boolean;
  /** allocgc itself runs in it. */
  readonly own: boolean;
}

export type NomadHolding = AllocationHolding | (Holding & { readonly is: 'unused' });

interface Attributed {
  readonly id: string;
  readonly container: Container;
}

/** Old sandboxes have no label, only their name. A task's container has both: an image can pass a label on. */
function attributeContainer(container: Container): Attributed[] {
  const label = container.labels[ALLOC_LABEL];
  const sandboxOf = SANDBOX_NAME.exec(container.name)?.[1];
  if (sandboxOf && (label ?? sandboxOf) === sandboxOf) {
    return [{ id: sandboxOf, container: { ...container, step: 'sandbox', live: false } }];
  }
  if (!isAllocationId(label) || !container.name.endsWith(`-${label}`)) return [];
  return [{ id: label, container: { ...container, task: container.name.slice(0, -label.length - 1) } }];
}

/** Pure: sorts what the host has by allocation. */
export function attribute(host: Snapshot, readers: NomadReaders, ownId: string | undefined): NomadHolding[] {
  const [client] = host.of(readers.client);
  const attributed = host.of(readers.containers).flatMap(attributeContainer);
  const containers = groupBy(attributed, ({ id }) => [id]);
  const byContainerId = new Map(attributed.map((one) => [one.container.id, one]));
  const allHelpers = host.of(readers.processes).flatMap((process) => helperOf(process) ?? []);
  const helpers = groupBy(allHelpers, ({ id }) => [id]);
  const self = host.of(readers.processes).find((process) => process.self);

  /** A namespace is an allocation's by its name, by its sandbox, or by holding that allocation's containers alone. */
  const holderOf = ({ name, processes }: Namespace): string | undefined => {
    if (name !== undefined) return isAllocationId(name) ? name : undefined;
    const inhabitants = processes.map(({ container }) => byContainerId.get(container ?? ''));
    const sandbox = inhabitants.find((one) => one?.container.step === 'sandbox');
    return sandbox?.id ?? (inhabitants.every((one) => one?.id === inhabitants[0]?.id) ? inhabitants[0]?.id : undefined);
  };
  const namespaces = groupBy(host.of(readers.namespaces), (namespace) => [holderOf(namespace) ?? ''].filter(Boolean));
  const network = attributeNetwork(host, readers, holderOf);

  const holding = (id: string): AllocationHolding => {
    const owned = (containers.get(id) ?? []).map(({ container }) => container);
    const spaces = namespaces.get(id) ?? [];
    const local = (helpers.get(id) ?? []).filter(({ allocDir }) => allocDir === client?.allocDir);
    const resources: Resource[] = [
      ...owned.map((container) => withNamespace(container, spaces)),
      ...local.map(({ process, role, task }) => ({ ...process, detail: `nomad ${role} of task ${task}` })),
      ...spaces.filter(({ name }) => name === id),
      ...(network.byHolder.get(id) ?? []),
    ];
    const homes = [
      ...(helpers.get(id) ?? []).map(({ allocDir }) => allocDir),
      ...owned.flatMap((one) => homesOf(one, id)),
    ];
    const proof = proofOf(id, homes, client);
    return {
      is: 'allocation',
      owner: { source: NOMAD, id },
      resources,
      occupants: occupantsOf(spaces, owned),
      helpers: local,
      proof,
      foreign: proof === undefined && homes.length > 0,
      own: id === ownId || owned.some((container) => container.id === self?.container),
    };
  };

  const ids = new Set([...containers.keys(), ...helpers.keys(), ...namespaces.keys(), ...network.byHolder.keys()]);
  return [
    ...[...ids]
      .filter(isAllocationId)
      .map(holding)
      .filter(({ resources }) => resources.length > 0),
    ...[...network.unused].map(([id, resources]) => ({
      is: 'unused' as const,
      owner: { source: NOMAD, id },
      resources,
      occupants: [],
    })),
  ];
}

/** A namespace without a name goes when its containers do, and until then its addresses are theirs. */
function withNamespace(container: Container, namespaces: readonly Namespace[]): Container {
  const own = namespaces.find(
    ({ name, processes }) => !name && processes.some((one) => one.container === container.id),
  );
  return own ? { ...container, uses: own.uses, covers: [resourceKey(own)] } : container;
}

/** The alloc_dir that a task's container was started from. */
const homesOf = ({ binds }: Container, id: string): string[] =>
  binds.filter((path) => path.endsWith(`/${id}/alloc`)).map((path) => path.slice(0, -`/${id}/alloc`.length));

/** Safety rule 2, as far as the host can show it. */
function proofOf(id: string, homes: readonly string[], client: Client | undefined): string | undefined {
  if (!client) return undefined;
  if (client.directories.has(id)) return `its directory lies in ${client.allocDir}`;
  return homes.includes(client.allocDir) ? `a mount or descriptor of it lies under ${client.allocDir}` : undefined;
}

/** Any runtime may have put a task in its network namespace. */
function occupantsOf(namespaces: readonly Namespace[], containers: readonly Container[]): string[] {
  return namespaces
    .flatMap(({ processes }) => processes)
    .filter(({ container }) => !containers.some(({ id }) => id === container))
    .map((process) => `process ${process.pid} (${programOf(process)}) runs in its network namespace`);
}

import { isLive, type Resource } from './resource.ts';

/** What a scheduler places on a node. Always keyed by its full ID. */
export interface Owner {
  readonly source: string;
  readonly id: string;
  readonly name?: string;
  readonly namespace?: string;
}

/** What an exemption can name, besides a namespace. */
export interface Traits {
  /** Its Nomad job, its Swarm service, or what controls its pod. */
  readonly job?: string;
  readonly labels?: Readonly<Record<string, string>>;
}

/** Whether any of an owner's tasks still runs, under any runtime, with the evidence. */
export type Liveness =
  | { readonly is: 'running'; readonly by: readonly string[] }
  | { readonly is: 'dead'; readonly by: readonly string[] }
  | { readonly is: 'unknown'; readonly why: string };

/** An owner with what it has on this host. */
export interface OwnerOnHost {
  readonly owner: Owner;
  readonly resources: readonly Resource[];
  /** Descriptions of live processes that make it running, but that allocgc has no proof to stop. */
  readonly occupants: readonly string[];
  /** What it means that nothing of it is seen to run. A source leaves it out when its only runtime was listed. */
  readonly unlessRunning?: Exclude<Liveness, { is: 'running' }>;
}

export const ownerKey = ({ source, id }: Owner): string => `${source}/${id}`;

/** An owner that is not seen to run may still be of unknown liveness. */
export const isRunning = ({ resources, occupants }: OwnerOnHost): boolean =>
  occupants.length > 0 || resources.some(isLive);

export function livenessOf({ resources, occupants, unlessRunning }: OwnerOnHost): Liveness {
  const by = [...resources.filter(isLive).map(({ kind, detail }) => `${kind} ${detail}`), ...occupants];
  if (by.length > 0) return { is: 'running', by: by.slice(0, 3) };
  return unlessRunning ?? { is: 'dead', by: ['its runtime lists no running container of it'] };
}

/** The source of a pattern. */
export const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}';
const ONLY_UUID = new RegExp(`^${UUID}$`);

export const isUuid = (text: string | undefined): text is string => ONLY_UUID.test(text ?? '');

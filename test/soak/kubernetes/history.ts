// What was alive when. It comes from the harness, its witness and the pods, and none of it from allocgc.

export const TERMINATION_SECONDS = 3;

export interface Placed {
  name: string;
  uid: string;
  /** Counts the pods of a run from 0. */
  number: number;
  port: number;
  claims: string[];
  /** Just before it was created, and just before its deletion was asked for. */
  from: number;
  deletedAt?: number;
}

/** A line of a pod's own log: its container has started, or has used its volumes, with these faults. */
export interface Note {
  at: number;
  is: 'start' | 'beat';
  faults: string[];
}

export type Pod = Placed & { notes: Note[] };

export interface Outage {
  of: 'kubelet' | 'containerd';
  from: number;
  to: number;
}

interface SeenSandbox {
  id: string;
  pod: string;
  address: string;
  namespace: string;
  /** containerd has got as far as its shim. */
  started: boolean;
}

export interface Sighting {
  at: number;
  sandboxes?: SeenSandbox[];
  port?: number;
  answer?: string;
}

export interface Sandbox extends Omit<SeenSandbox, 'started'> {
  from: number;
  startedAt?: number;
  to: number;
}

export const parseNotes = (text: string): Note[] =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => line.split(' '))
    .map(([seconds, is, ...faults]) => ({ at: Number(seconds) * 1000, is: is as Note['is'], faults }));

/** A deleted pod still has its termination period, and lives for as long as it writes to its log. */
export const endOf = ({ deletedAt = Infinity, notes }: Pod): number =>
  Math.max(deletedAt + TERMINATION_SECONDS * 1000, notes.at(-1)?.at ?? 0);

/** A sandbox lives from its network's making until that goes, its pod ends or gets another, or its start is cut off. */
export function sandboxesOf(sightings: Sighting[], pods: Pod[], outages: Outage[]): Sandbox[] {
  const seen = new Map<string, Sandbox>();
  for (const { at, sandboxes } of sightings.filter((one) => one.sandboxes)) {
    for (const known of seen.values()) known.to = Math.min(known.to, at);
    for (const { started, ...one } of sandboxes!) {
      const { from = at, startedAt = started ? at : undefined } = seen.get(one.id) ?? {};
      seen.set(one.id, { ...one, from, startedAt, to: Infinity });
    }
  }
  const all = [...seen.values()];
  return all.map((sandbox) => {
    const pod = pods.find(({ uid }) => uid === sandbox.pod);
    const next = all.find((other) => other.pod === sandbox.pod && other.from > sandbox.from);
    const cut = sandbox.startedAt ? undefined : outages.find(({ of, to }) => of === 'containerd' && to > sandbox.from);
    const ends = [sandbox.to, pod && endOf(pod), next?.from, cut?.from];
    return { ...sandbox, to: Math.min(...ends.map((end) => end ?? Infinity)) };
  });
}

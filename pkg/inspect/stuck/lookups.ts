// What a diagnosis reads from the cluster. Each thing is read once, and one that cannot be read ends nothing.
import {
  type ClusterNode,
  listAttachments,
  readNode,
  type VolumeAttachment,
} from '../../cluster/kubernetes/objects.ts';
import { MissingRight, type ObjectReader } from '../../cluster/kubernetes/reader.ts';
import {
  type ClusterPod,
  listPods,
  listWarnings,
  type ObjectKind,
  readClaim,
  readPod,
  readStorageClass,
  type StorageClass,
  type VolumeClaim,
} from '../../cluster/kubernetes/workloads.ts';
import type { Store } from '../../fleet/store.ts';
import { clip, quoted } from '../../model/text.ts';
import { messageOf } from '../../model/verdict.ts';
import type { FleetView } from '../fleet/recipients.ts';
import { ageOf } from '../table.ts';
import type { Warning } from './diagnosis.ts';

/** Safety rule 4: this is never the same as "there is none", which is `undefined`. */
export const UNREAD = Symbol('unread');
type Read<T> = Promise<T | typeof UNREAD>;

const RECENT_MS = 3600_000;
const MOST_EVENTS = 5;

export interface Surroundings {
  readonly reader: ObjectReader;
  readonly store: Pick<Store, 'readNodes' | 'readControl'>;
  readonly namespace: string;
  readonly wallMs: number;
  /** Each completes a command, so that it can be pasted and reaches the same cluster. */
  readonly kubectl: (words: string) => string;
  readonly allocgc: (words: string) => string;
}

export class Lookups {
  readonly #around: Surroundings;
  readonly #answers: Map<string, Promise<unknown>>;
  readonly #unseen = new Set<string>();

  constructor(around: Surroundings, answers = new Map<string, Promise<unknown>>()) {
    this.#around = around;
    this.#answers = answers;
  }

  /** For the diagnosis of another object: the same answers, and its own list of what is unseen. */
  forAnother(): Lookups {
    return new Lookups(this.#around, this.#answers);
  }

  get namespace(): string {
    return this.#around.namespace;
  }

  get wallMs(): number {
    return this.#around.wallMs;
  }

  get unseen(): string[] {
    return [...this.#unseen];
  }

  cannotSee(why: string): void {
    this.#unseen.add(why);
  }

  /** Each of these returns a command in backquotes. */
  kubectl(words: string): string {
    return `\`${this.#around.kubectl(words)}\``;
  }

  kubectlHere(words: string, name: string): string {
    return this.kubectl(`${words} ${quoted(name)} --namespace ${quoted(this.namespace)}`);
  }

  allocgc(words: string): string {
    return `\`${this.#around.allocgc(words)}\``;
  }

  explain(reference: string): string {
    return this.allocgc(`explain ${quoted(reference)} --namespace ${quoted(this.namespace)}`);
  }

  async #read<T>(key: string, read: (reader: ObjectReader) => Promise<T>): Read<T> {
    const isFirst = this.#answers.size === 0;
    const answer = (this.#answers.get(key) as Promise<T> | undefined) ?? read(this.#around.reader);
    this.#answers.set(key, answer);
    try {
      return await answer;
    } catch (error) {
      if (isFirst && !(error instanceof MissingRight)) throw error;
      this.cannotSee(messageOf(error));
      return UNREAD;
    }
  }

  pod(name: string): Read<ClusterPod | undefined> {
    return this.#read(`pod ${name}`, (reader) => readPod(reader, this.namespace, name));
  }

  pods(): Read<ClusterPod[]> {
    return this.#read('pods', (reader) => listPods(reader, this.namespace));
  }

  claim(name: string): Read<VolumeClaim | undefined> {
    return this.#read(`claim ${name}`, (reader) => readClaim(reader, this.namespace, name));
  }

  storageClass(name: string): Read<StorageClass | undefined> {
    return this.#read(`class ${name}`, (reader) => readStorageClass(reader, name));
  }

  node(name: string): Read<ClusterNode | undefined> {
    return this.#read(`node ${name}`, (reader) => readNode(reader, name));
  }

  attachments(): Read<VolumeAttachment[]> {
    return this.#read('attachments', (reader) => listAttachments(reader));
  }

  /** The agents' reports and leaks. */
  fleet(): Read<FleetView> {
    const { store } = this.#around;
    return this.#read('fleet', async () => {
      const [all, control] = await Promise.all([store.readNodes(), store.readControl().catch(() => ({}))]).catch(
        (error: unknown) => Promise.reject(new Error(whyNoReports(messageOf(error)))),
      );
      return { all, nodes: all, isNarrowed: false, control };
    });
  }

  /** The latest of the past hour, oldest first. With a UID, those of an earlier object of this name are left out. */
  async warnings(kind: ObjectKind, name: string, uid?: string): Promise<Warning[]> {
    const all = await this.#read(`events ${kind} ${name}`, (reader) =>
      listWarnings(reader, this.namespace, kind, name),
    );
    return (all === UNREAD ? [] : all)
      .filter(({ involvedObject }) => uid === undefined || (involvedObject.uid ?? uid) === uid)
      .map(({ metadata, reason = '', message = '', count, lastTimestamp, series }): Warning => {
        const lastSeen = series?.lastObservedTime ?? lastTimestamp ?? metadata.creationTimestamp;
        const age = ageOf(lastSeen, this.wallMs);
        return { reason, message: clip(message.trim(), 600), count: series?.count ?? count ?? 1, lastSeen, age };
      })
      .filter(({ lastSeen }) => this.wallMs - Date.parse(lastSeen) < RECENT_MS)
      .sort((a, b) => Date.parse(a.lastSeen) - Date.parse(b.lastSeen))
      .slice(-MOST_EVENTS);
  }
}

function whyNoReports(error: string): string {
  const start = "cannot read what allocgc's agents found on the nodes";
  if (error.includes(': status 404:')) return `${start}: allocgc's chart is not installed in this cluster`;
  return `${start}: ${error.includes(': status 403:') ? 'the account needs list on leaks and nodereports' : error}`;
}

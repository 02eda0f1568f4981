// When a pass may use the leader's last answers again, and so ask for next to nothing.
import type { Clock } from '../../model/clock.ts';
import { FINDING_KINDS, resourceKey } from '../../model/resource.ts';
import type { JudgedOwner, Watching } from '../../model/source.ts';
import { type NodeList, NomadApi, type Transport } from './api.ts';
import type { AllocationOnHost } from './attribute.ts';
import type { Client } from './client.ts';
import { signingKeys } from './identity.ts';
import { NodeWatch } from './node-watch.ts';
import { isWanted } from './record.ts';
import type { NodeRecord } from './schema.ts';

/** The blocking query shows no change of the node's own record. */
const LONGEST_USE_MS = 3600_000;
/** How long after its start a client may still report that it could not restore an allocation. */
const RESTORE_MS = 10 * 60_000;

/** What the leader says of the node as a whole. */
export interface NodeAnswers {
  readonly region: string;
  readonly thisNode: NodeRecord | undefined;
  readonly list: NodeList;
  readonly keys: readonly string[];
}

/** Whether it may lose something. A finding may not, until an operator approves it. */
function isAtStake({ verdict, resources }: JudgedOwner, collect: ReadonlySet<string>): boolean {
  if (verdict.is !== 'unwanted') return verdict.is === 'unknown';
  const spared = new Set(verdict.spare.map(resourceKey));
  return resources.some(
    (one) => !spared.has(resourceKey(one)) && (collect.has(one.kind) || !FINDING_KINDS.includes(one.kind)),
  );
}

export const hasStake = (judged: readonly JudgedOwner[], collect: ReadonlySet<string>): boolean =>
  judged.some((one) => isAtStake(one, collect));

const isRunByClient = ({ helpers }: AllocationOnHost): boolean =>
  helpers.some(({ role, connected }) => role === 'logmon' && connected);

interface Kept {
  readonly answers: NodeAnswers;
  readonly nodeId: string;
  /** The allocations that the host had, and whether the client ran each. */
  readonly wasRun: ReadonlyMap<string, boolean>;
  readonly at: number;
  /** The highest index of all allocations that the leader has given. */
  index: number;
}

/** Keeps the leader's answers for as long as the node has no leak, and nothing shows a change. */
export class QuietNode {
  readonly #transport: Transport;
  readonly #watch: NodeWatch;
  readonly #clock: Clock;
  #kept: Kept | undefined;
  #client: { readonly process?: string; readonly seenAt: number } = { seenAt: 0 };

  constructor(transport: Transport, watching: Watching) {
    this.#transport = transport;
    this.#watch = new NodeWatch(transport, watching);
    this.#clock = watching.clock;
  }

  remember(
    answers: NodeAnswers,
    { nodeId, agent }: Client,
    onHost: readonly AllocationOnHost[],
    hasLeak: boolean,
  ): void {
    const { list } = answers;
    const at = this.#clock.monotonic();
    const wasRun = new Map(onHost.map((one) => [one.owner.id, isRunByClient(one)]));
    this.#kept = hasLeak ? undefined : { answers, nodeId, wasRun, at, index: list.index };
    if (agent !== this.#client.process) this.#client = { process: agent, seenAt: at };
    this.#watch.follow(nodeId, list, hasLeak);
  }

  /** Comes before each request, so that the pass after a failed one asks for everything. */
  forget(): void {
    this.#kept = undefined;
  }

  /** Undefined when the leader has to be asked for all of it. Throws Blind when there is no leader to ask. */
  async recall(
    client: Client,
    onHost: readonly AllocationOnHost[],
    signal: AbortSignal,
  ): Promise<NodeAnswers | undefined> {
    const kept = this.#kept;
    this.forget();
    if (!kept || !this.#watch.isUnchanged() || !this.#fitsHost(kept, client, onHost)) return undefined;
    const api = new NomadApi(this.#transport, signal);
    const [{ index, serverTimeMs }, keys] = await Promise.all([
      api.allocationsIndex(),
      signingKeys(this.#transport, signal),
    ]);
    // Safety rule 11: other keys may be another cluster's.
    if (keys.join() !== kept.answers.keys.join()) return undefined;
    // Restored or rebuilt servers end no blocking query. What they have lost must be seen before their index catches up.
    if (index < kept.index || !this.#watch.isUnchanged()) return undefined;
    this.#kept = Object.assign(kept, { index });
    return { ...kept.answers, list: { ...kept.answers.list, serverTimeMs } };
  }

  /**
   * A server that is cut off from the others reports no change either. So the host must show that the client still runs
   * what is wanted, or a failed restore could pass unseen, and with it the hold on an only copy.
   */
  #fitsHost({ answers, nodeId, wasRun, at }: Kept, client: Client, onHost: readonly AllocationOnHost[]): boolean {
    const now = this.#clock.monotonic();
    if (client.nodeId !== nodeId || now - at > LONGEST_USE_MS) return false;
    if (client.agent === undefined || client.agent !== this.#client.process) return false;
    if (onHost.some((one) => wasRun.get(one.owner.id) !== isRunByClient(one))) return false;
    if (now - this.#client.seenAt > RESTORE_MS) return true;
    return answers.list.records.filter(isWanted).every(({ ID }) => wasRun.get(ID) !== false);
  }
}

import { EMPTY_LEDGER, isBraking, type Ledger, notableOwners, openLeaks } from '../model/ledger.ts';
import { blindness } from '../model/source.ts';
import { clip, printable } from '../model/text.ts';
import { causeOf } from '../model/verdict.ts';
import type { PassResult } from '../reconcile/source-planner.ts';
import { API_VERSION, LABELS } from '../report/api-group.ts';
import type { NodeReport } from '../report/objects.ts';
import { nodeKey } from './leak-objects.ts';

export interface Identity {
  readonly node: string;
  /** As far as it is known before the first pass. */
  readonly nodeId?: string;
  readonly mode: string;
  readonly version: string;
  readonly sources: readonly string[];
  readonly heartbeatMs: number;
}

type Status = NodeReport['status'];

/** An agent's report. It changes when something has happened, and otherwise once for each heartbeat. */
export class Heartbeat {
  readonly #identity: Identity;
  #nodeId: string | undefined;
  #blind: Status['blind'] | undefined;
  #passedAt = 0;
  #lastGoodPass: string | undefined;
  #readySince = '';
  #last: { summary: string; at: number; report: NodeReport } | undefined;

  constructor(identity: Identity) {
    this.#identity = identity;
    this.#nodeId = identity.nodeId;
  }

  /** Only a pass moves the heartbeat, so an agent that hangs falls silent. */
  passed(result: PassResult | Error, wallMs: number): void {
    const causes =
      result instanceof Error
        ? this.#identity.sources.map((source) => ({ source, cause: causeOf(result, 'Error') }))
        : result.answers.map((serverAnswer) => ({ source: serverAnswer.source, cause: blindness(serverAnswer) }));
    const blind = causes.flatMap(({ source, cause }) =>
      cause ? [{ source, reason: cause.reason, message: clip(printable(cause.message), 1024) }] : [],
    );
    if (!(result instanceof Error)) this.#nodeId = result.answers.find(({ nodeId }) => nodeId)?.nodeId ?? this.#nodeId;
    const now = new Date(wallMs).toISOString();
    if (!this.#blind || this.#blind.length > 0 !== blind.length > 0) this.#readySince = now;
    if (blind.length === 0) this.#lastGoodPass = now;
    this.#blind = blind;
    this.#passedAt = wallMs;
  }

  /** Withholds the report until another pass has ended. */
  expire(): void {
    this.#blind = this.#last = undefined;
  }

  /** Undefined before the first pass has ended. */
  report(ledger: Ledger = EMPTY_LEDGER, unlisted = 0, share?: string): NodeReport | undefined {
    const blind = this.#blind;
    if (!blind) return undefined;
    const { node, mode, version, sources, heartbeatMs } = this.#identity;
    const counts = { ...countsOf(ledger), unlisted };
    const { paused, fleet } = ledger;
    const facts = { nodeId: this.#nodeId, brake: isBraking(ledger), paused, fleet, counts, ledger: share };
    const summary = JSON.stringify([facts, blind.map((one) => [one.source, one.reason])]);
    if (this.#last?.summary === summary && Math.abs(this.#passedAt - this.#last.at) < heartbeatMs)
      return this.#last.report;

    const [cause] = blind;
    const { reason = 'PassSucceeded', message = '' } = cause ?? {};
    const report: NodeReport = {
      apiVersion: API_VERSION,
      kind: 'NodeReport',
      metadata: { name: nodeKey(node), labels: { [LABELS.node]: nodeKey(node) } },
      spec: { node, paused: ledger.paused ? undefined : false },
      status: {
        mode,
        version,
        sources: [...sources],
        heartbeat: new Date(this.#passedAt).toISOString(),
        heartbeatSeconds: Math.ceil(heartbeatMs / 1000),
        lastGoodPass: this.#lastGoodPass,
        blind,
        ...facts,
        conditions: [
          { type: 'Ready', status: cause ? 'False' : 'True', reason, message, lastTransitionTime: this.#readySince },
        ],
      },
    };
    this.#last = { summary, at: this.#passedAt, report };
    return report;
  }
}

function countsOf(ledger: Ledger): Omit<Status['counts'], 'unlisted'> {
  const open = openLeaks({ ledger }).map(({ status }) => status);
  return {
    leaks: open.length,
    held: open.filter(({ phase }) => phase === 'Held').length,
    resources: open.reduce((sum, { resources }) => sum + resources.length, 0),
    findings: Object.values(notableOwners(ledger))
      .flatMap(({ statuses }) => statuses)
      .filter(({ phase, reason }) => phase === 'Reported' && reason !== 'IdleHelper').length,
    forgotten: ledger.forgotten.filter(({ dead, released }) => !dead && !released).length,
  };
}

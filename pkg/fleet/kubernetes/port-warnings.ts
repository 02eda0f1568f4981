// Tells a pod that a leak has its host port, where `kubectl describe pod` shows it.
import { type Ledger, openLeaks } from '../../model/ledger.ts';
import { printable, shortId } from '../../model/text.ts';
import { LABELS } from '../../report/api-group.ts';
import { nodeKey } from '../leak-objects.ts';
import { Refused } from '../refused.ts';
import type { NewEvent, ObjectApi } from './api.ts';
import { recordOnce } from './events.ts';

/** Kubernetes deletes an event after an hour. */
const REPEAT_MS = 30 * 60_000;

type Warning = Pick<NewEvent, 'about' | 'message'>;

/** The pod's owner may not be allowed to see other namespaces, so the leak is named only by its ID. */
function warningsIn(ledger: Ledger, node: string): Warning[] {
  const command = `kubectl get leaks --selector ${LABELS.node}=${nodeKey(node)}`;
  return openLeaks({ ledger }).flatMap(({ owner: leak, status: { blocks = [] } }) =>
    blocks.map(({ port, owner: { id: uid, name = '', namespace } }) => ({
      about: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid },
      message: printable(
        `host port ${port} on ${node} is taken by what an earlier workload (${leak.source} ${shortId(leak.id)}) left behind. \`${command}\` shows that leak.`,
      ),
    })),
  );
}

export class PortWarnings {
  readonly #api: ObjectApi;
  readonly #node: string;
  /** When each warning that still applies was last given. */
  #givenAt = new Map<string, number | undefined>();

  constructor(api: ObjectApi, node: string) {
    this.#api = api;
    this.#node = node;
  }

  /** The writes that are due. One that the server refuses waits as long as one that it accepts. */
  writes(ledger: Ledger, wallMs: number): (() => Promise<void>)[] {
    const all = new Map(warningsIn(ledger, this.#node).map((one) => [`${one.about.uid} ${one.message}`, one]));
    this.#givenAt = new Map([...all.keys()].map((key) => [key, this.#givenAt.get(key)]));
    const due = [...all].filter(([key]) => Math.abs(wallMs - (this.#givenAt.get(key) ?? -Infinity)) >= REPEAT_MS);
    return due.map(([key, warning]) => async () => {
      const event = { ...warning, reason: 'HostPortTaken', type: 'Warning', host: this.#node } as const;
      try {
        await recordOnce(this.#api, { ...event, time: new Date(wallMs) }, [key, Math.floor(wallMs / REPEAT_MS)]);
        this.#givenAt.set(key, wallMs);
      } catch (error) {
        if (error instanceof Refused) this.#givenAt.set(key, wallMs);
        throw error;
      }
    });
  }
}

import { isAgentService } from '../model/kinds/consul.ts';
import type { Ledger } from '../model/ledger.ts';
import { livenessOf, ownerKey, type OwnerOnHost } from '../model/owner.ts';
import type { JudgedOwner, ServerAnswer, Source } from '../model/source.ts';
import { NETWORK_STEPS, type Step } from '../model/step.ts';

/** So many lookups fit into a pass when each reply takes a few seconds. */
const OWNERS_AT_A_TIME = 16;
/** An answer that comes this soon shows that the server has recovered. */
const PROMPT_MS = 3000;
/** No other owner's verdict, and no brake, depends on a dead owner that has only these. */
const PLAIN_STEPS: readonly Step[] = ['helper', 'container', ...NETWORK_STEPS, 'cgroup'];

const WAITING = {
  is: 'unknown',
  reason: 'Timeout',
  message: `the server is slow, so only ${OWNERS_AT_A_TIME} dead owners are looked up at a time`,
} as const;

const mayWait = (onHost: OwnerOnHost): boolean =>
  livenessOf(onHost).is === 'dead' &&
  onHost.resources.length > 0 &&
  onHost.resources.every((one) => PLAIN_STEPS.includes(one.step) || isAgentService(one));

/** Each leak takes a lookup of its own. When a slow server cannot answer them all in time, asks about a few at a time. */
export class LookupLimit {
  #isOn = false;

  /** The source to ask. The owners that have to wait are Unknown. */
  of(source: Source, ledger: Ledger): Source {
    if (!this.#isOn) return source;
    // The same owners come first each time, so that their grace runs. One that makes no progress gives up its place.
    const rank = ({ owner }: OwnerOnHost): number => {
      const entry = ledger.owners[ownerKey(owner)];
      if (!entry) return 1;
      return entry.statuses.some(({ phase }) => phase === 'Suspected' || phase === 'Collecting') ? 0 : 2;
    };
    return {
      ...source,
      async judge(owners, context) {
        const inOrder = owners.filter(mayWait).sort((a, b) => rank(a) - rank(b));
        const waiting = new Set(inOrder.slice(OWNERS_AT_A_TIME));
        const asked = owners.filter((onHost) => !waiting.has(onHost));
        const verdicts = await source.judge(asked, context);
        const unasked = [...waiting].map((onHost): JudgedOwner => ({ ...onHost, verdict: WAITING }));
        return { ...verdicts, judged: [...verdicts.judged, ...unasked] };
      },
    };
  }

  /** Returns whether asking again at once, about fewer owners, may succeed where this has failed. */
  learn({ blind, judged }: ServerAnswer, tookMs: number): boolean {
    if (!blind && tookMs < PROMPT_MS) this.#isOn = false;
    if (this.#isOn || blind?.reason !== 'Timeout' || tookMs < PROMPT_MS) return false;
    return (this.#isOn = judged.filter(mayWait).length > OWNERS_AT_A_TIME);
  }
}

// What other commands learn from the routes of a running agent or controller.
import type { Config } from '../config/settings.ts';
import { request } from '../source/http.ts';

const ANSWER_MS = 2000;

export interface Readiness {
  readonly isController: boolean;
  /** Why it is not ready. */
  readonly trouble?: string;
}

/** Undefined when no allocgc answers on `--listen`. */
export async function readiness({ listen: { host = '127.0.0.1', port } }: Config): Promise<Readiness | undefined> {
  const [metrics, ready] = await Promise.all(
    ['metrics', 'readyz'].map((route) =>
      request(new URL(`http://agent/${route}`), { hostname: host, port, timeout: ANSWER_MS }).catch(() => undefined),
    ),
  );
  if (!ready || !metrics || !/^allocgc_info/m.test(metrics.body)) return undefined;
  const isController = /^allocgc_controller_leader/m.test(metrics.body);
  return { isController, trouble: ready.status === 200 ? undefined : ready.body.trim() };
}

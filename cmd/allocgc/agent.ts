// How other commands query and wake a running agent or controller.
import { mkdirSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { request } from '../../pkg/collector/request.ts';
import type { Config } from '../../pkg/config/settings.ts';

const TIMEOUT_MS = 2000;
/** Agents of earlier releases watch this name, so it cannot change. */
const WAKE_FILE = 'bell';

interface AgentStatus {
  readonly mode: string;
  readonly isController: boolean;
  /** Why it is not ready. */
  readonly trouble?: string;
}

/** Reads one route on `--listen`. */
export async function askAgent(
  { listen }: Pick<Config, 'listen'>,
  route: string,
): Promise<{ ok: boolean; body: string }> {
  const { host = '127.0.0.1', port } = listen;
  const limit = { timeout: TIMEOUT_MS, signal: AbortSignal.timeout(TIMEOUT_MS) };
  // Not `fetch`, which refuses some ports.
  const { status, body } = await request(new URL(`http://localhost/${route}`), { hostname: host, port, ...limit });
  return { ok: status === 200, body };
}

/** Undefined when no allocgc answers on `--listen`. */
export async function agentStatus(config: Pick<Config, 'listen'>): Promise<AgentStatus | undefined> {
  const [metrics, ready] =
    (await Promise.all([askAgent(config, 'metrics'), askAgent(config, 'readyz')]).catch(() => undefined)) ?? [];
  const mode = /^allocgc_info\{.*\bmode="(\w+)"/m.exec(metrics?.body ?? '')?.[1];
  if (!mode || !metrics || !ready) return undefined;
  const isController = /^allocgc_controller_leader/m.test(metrics.body);
  return { mode, isController, trouble: ready.ok ? undefined : ready.body.trim() };
}

/** Makes the agent start a pass now. The file carries no data, so a missed write only delays that pass. */
export const wakeAgent = (stateDir: string): void => writeFileSync(join(stateDir, WAKE_FILE), `${Date.now()}\n`);

export function onWake(stateDir: string, wake: () => void, signal: AbortSignal): void {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    watch(stateDir, { signal }, (_, name) => name === WAKE_FILE && wake()).on('error', () => undefined);
  } catch {
    // The first pass reports what is wrong with the directory.
  }
}

// The running agent, as other commands meet it.
import { mkdirSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../../pkg/config/settings.ts';
import { request } from '../../pkg/source/http.ts';

const ANSWER_MS = 2000;
const WAKE_FILE = 'bell';

/** The mode of the agent that answers on `--listen`. Undefined when none does. */
export async function agentMode({ listen: { host = '127.0.0.1', port } }: Config): Promise<string | undefined> {
  const options = { hostname: host, port, timeout: ANSWER_MS };
  const reply = await request(new URL('http://agent/metrics'), options).catch(() => undefined);
  return /^allocgc_info\{.*\bmode="(\w+)"/m.exec(reply?.body ?? '')?.[1];
}

/** Makes the agent look now. The bell carries no facts, and losing it costs only time. */
export const wakeAgent = (stateDir: string): void => writeFileSync(join(stateDir, WAKE_FILE), `${Date.now()}\n`);

export function onWake(stateDir: string, wake: () => void, signal: AbortSignal): void {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    watch(stateDir, { signal }, (_, name) => name === WAKE_FILE && wake()).on('error', () => undefined);
  } catch {
    // The first pass says what is wrong with the directory.
  }
}

import { type Check, warning } from '../../model/check.ts';
import { ANY, examineToken, RIGHT_TO_DEREGISTER } from '../../source/nomad/policy.ts';
import type { Servers } from './records.ts';

const REMEDY = 'Use a token with the policy that `allocgc doctor --controller --print-policy` prints.';

/** Nomad has no way to ask about a right, so this deletes a registration that cannot exist, in a namespace that does not. */
export async function examineControllerToken(servers: Servers, signal: AbortSignal): Promise<Check[]> {
  const checks = await examineToken(servers, signal, REMEDY);
  const { status } = await servers.delete(`/v1/service/allocgc-probe/allocgc-probe?${ANY}`, signal);
  if (status !== 403) return checks;
  const fault = `it cannot delete service registrations in every namespace, which takes ${RIGHT_TO_DEREGISTER}`;
  return [...checks.filter(({ result }) => result !== 'ok'), warning('nomad token', fault, REMEDY)];
}

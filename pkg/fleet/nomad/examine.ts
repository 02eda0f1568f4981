// What `doctor` checks of a token's rights on the fleet's Variables.
import { type Check, failed, ok, warning } from '../../model/check.ts';
import { messageOf } from '../../model/verdict.ts';
import { isRefusal } from '../refused.ts';
import { encode } from './formats.ts';
import { PATHS } from './paths.ts';
import { printPolicyCommand, type Role } from './policies.ts';
import type { Variables } from './variables.ts';

const NAME = 'reporting';

export interface TokenUse {
  readonly role: Exclude<Role, 'operator'>;
  readonly namespace: string;
  /** The node's ID, or the controller's lease name. */
  readonly key: string;
  readonly hasAcls: boolean;
}

/** Nomad checks the right first, and then the index, which no variable can have. So nothing is ever written. */
async function tryWriting(variables: Variables, path: string): Promise<void> {
  await variables.write({ path, items: encode({}), cas: Number.MAX_SAFE_INTEGER }).catch((error: unknown) => {
    if (!isRefusal(error, 'conflict')) throw error;
  });
}

async function writableOf(variables: Variables, paths: readonly string[]): Promise<string[]> {
  const writable: string[] = [];
  for (const path of paths) {
    try {
      await tryWriting(variables, path);
      writable.push(path);
    } catch (error) {
      if (!isRefusal(error, 'other')) throw error;
    }
  }
  return writable;
}

export async function examineVariables(variables: Variables, use: TokenUse): Promise<Check> {
  const { role, namespace, key } = use;
  const [report, commands, lock] = [PATHS.reports + key, PATHS.commands + key, PATHS.leaders + key];
  const needs =
    role === 'agent'
      ? { read: [], write: [], never: [commands, PATHS.control, `${PATHS.leaders}allocgc-controller`] }
      : { read: [report, lock], write: [PATHS.control, lock], never: [commands] };
  const policy = `the policy that \`${printPolicyCommand(role, namespace)}\` prints`;
  try {
    for (const path of [PATHS.control, commands, PATHS.created, ...needs.read]) await variables.read({ path });
    for (const path of [report, PATHS.created, ...needs.write]) await tryWriting(variables, path);
    if (!use.hasAcls) return ok(NAME, 'ACLs are off, so anyone who can reach Nomad can approve, pause and resume');
    const extra = await writableOf(variables, needs.never);
    if (extra.length === 0)
      return ok(NAME, `the token can report and read commands in the namespace ${namespace}, and cannot give any`);
    const fault = `the ${role}'s token can write ${extra.join(', ')}, so whoever has it can control removal on other nodes`;
    return warning(NAME, fault, `Use a token that has only ${policy}.`);
  } catch (error) {
    return failed(NAME, messageOf(error), `Check NOMAD_ADDR and --fleet-namespace, and give the token ${policy}.`);
  }
}

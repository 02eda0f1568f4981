// The ACL policy of each user of the fleet's Variables.
import { AGENT_POLICY, AGENT_RIGHTS, controllerPolicy, controllerRights, hclList } from '../../source/nomad/policy.ts';
import { PATHS } from './paths.ts';

export const ROLES = ['agent', 'controller', 'operator'] as const;
export type Role = (typeof ROLES)[number];

type Grant = readonly [path: string, ...capabilities: ('list' | 'read' | 'write' | 'destroy')[]];

const GRANTS: Record<Role, readonly Grant[]> = {
  agent: [
    [`${PATHS.reports}*`, 'list', 'write'],
    [`${PATHS.commands}*`, 'read'],
    [PATHS.control, 'read'],
    [PATHS.created, 'read', 'write'],
  ],
  controller: [
    [`${PATHS.reports}*`, 'list', 'read', 'write', 'destroy'],
    [`${PATHS.commands}*`, 'list', 'read'],
    [PATHS.control, 'read', 'write'],
    [PATHS.created, 'read', 'write'],
    [`${PATHS.leaders}*`, 'read', 'write'],
  ],
  operator: [
    [`${PATHS.reports}*`, 'list', 'read', 'destroy'],
    [`${PATHS.commands}*`, 'list', 'read', 'write', 'destroy'],
    [PATHS.control, 'read', 'write'],
  ],
};

const variablesOf = (role: Role): string =>
  `  variables {
${GRANTS[role].map(([path, ...rights]) => `    path "${path}" {\n      capabilities = ${hclList(rights)}\n    }\n`).join('')}  }`;

const fleetBlock = (role: Role, namespace: string, rights: readonly string[]): string => `
# This block is for --reporter nomad. Nomad uses only the closest block for a namespace, so it repeats the capabilities.
namespace "${namespace}" {
  capabilities = ${hclList(rights)}

${variablesOf(role)}
}
`;

/**
 * @param namespace that of the fleet's Variables, as `--fleet-namespace` has checked it
 * @param releases those of the servers, if they are known
 */
export function policyFor(role: Role, namespace: string, releases: readonly string[] = []): string {
  if (role === 'agent') return AGENT_POLICY + fleetBlock(role, namespace, AGENT_RIGHTS);
  if (role === 'controller')
    return controllerPolicy(releases) + fleetBlock(role, namespace, controllerRights(releases));
  return `# An operator reads allocgc's reports, and approves, holds, pauses and resumes. This grants nothing on workloads.
# Nomad uses only the closest block for a namespace. If the same token has rights through a block with a wildcard,
# repeat them here, or it loses them in this namespace.
namespace "${namespace}" {
${variablesOf(role)}
}
`;
}

/** The command that prints a role's policy. */
export const printPolicyCommand = (role: Role, namespace: string): string =>
  `allocgc doctor --print-policy ${role}${namespace === 'default' ? '' : ` --fleet-namespace ${namespace}`}`;

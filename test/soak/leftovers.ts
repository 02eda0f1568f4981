// What is left at the soak's end, found the way an operator would.
import type { Life } from './checks.ts';
import { JOBS } from './churn.ts';
import type { Cluster } from './cluster.ts';

const LEASES = 'grep -r . /var/lib/cni/networks /run/cni --include "[0-9]*" -m 1';
const LISTS = {
  containers: 'docker ps --all --format "{{.Names}}"',
  'iptables rules': 'iptables-save',
  'nftables rules': 'nft list ruleset',
  leases: LEASES,
  'CNI results': 'ls /var/lib/cni/results',
  namespaces: 'mkdir -p /run/netns; ls /run/netns',
  mounts: 'cat /proc/self/mountinfo',
  // dockerd keeps some descriptors of ended containers, and a process may end while it is being read.
  processes:
    'for p in /proc/[0-9]*; do grep -qx dockerd $p/comm || find $p/fd -lname "*/alloc/logs/*" -printf "%l\\n"; done; true',
};

/** What the host and the registries have of ended allocations, and addresses or forward rules beyond the live jobs'. */
export async function leftBehind({ nomad, consul }: Cluster, ended: Life[]): Promise<string[]> {
  const lists: Record<string, string> = {
    'Consul services': (await consul.services()).join(),
    'catalog entries': JSON.stringify(await consul.api('GET', '/v1/catalog/service/web')),
    'Nomad services': JSON.stringify(await nomad.api('GET', '/v1/service/web')),
  };
  for (const [kind, script] of Object.entries(LISTS)) lists[kind] = await nomad.host.run(['sh', '-c', script]);
  const left = ended.flatMap(({ id, job }) => {
    const kinds = Object.keys(lists).filter((kind) => lists[kind].includes(id));
    return kinds.length > 0 ? [`${id} (${job}) still has ${kinds.join(', ')}`] : [];
  });
  const leases = lists.leases.trim().split('\n');
  const forwards = lists['iptables rules'].split('\n').filter((rule) => rule.includes('-A CNI-FORWARD -s '));
  const extra = [leases, forwards].filter(({ length }) => length !== JOBS.length);
  return [...left, ...extra.map((all) => `${JOBS.length} jobs run, beside ${all.join(', ')}`)];
}

import type { CniCache, Lease, Namespace, NativeRuleSet, RuleSet, ZoneSource } from '../../pkg/model/kinds/network.ts';
import { crioHash } from '../../pkg/collector/crio-hash.ts';
import { attachmentHash } from '../../pkg/collector/nftables/rule-sets.ts';
import { addressUse } from '../../pkg/model/use.ts';
import { collectorOf, type Listed, processFacts } from './listed.ts';
import type { Program } from './program.ts';
import type { Workload } from './workload.ts';
import type { World } from './world.ts';

/** Network state that no workload of the model has. */
interface More {
  rules(): Listed<RuleSet>[];
  leases(): Listed<Lease>[];
  caches(): Listed<CniCache>[];
  namespaces(): Listed<Namespace>[];
}

/** A job with one of these ports has a network whose plugins use their nftables backends. */
export const NFTABLES_PORTS = [8086, 8087];
const usesNftables = ({ job }: Workload) => NFTABLES_PORTS.includes(job.port);
/** On Kubernetes, CRI-O forwards these ports: the first with chains, and the second with elements of its table. */
export const CRIO_PORTS = [8083, 8085];

/**
 * The CNI state of the in-memory node.
 * @param holderOf a workload's CNI container ID
 */
export function networkReadersOf(
  world: World,
  program: Program,
  holderOf: (workload: Workload) => string,
  more?: More,
) {
  const { node, oracle } = world;
  const ruleSet = { kind: 'iptables', step: 'rules', firewall: 'nft/ipv4', entries: [], chains: [] } as const;
  const networkOf = ({ job }: Workload) => (job.network === 'custom' ? 'custom' : 'nomad');

  const eraseRules = (workload: Workload, what: string) => {
    if (workload.hasRules) oracle.removing(program, workload, what);
    workload.hasRules = false;
  };

  const isCrios = ({ job }: Workload) => more !== undefined && CRIO_PORTS.includes(job.port);
  const forwardedByCrio = (port: number) =>
    node.workloads.filter((workload) => workload.hasRules && isCrios(workload) && workload.job.port === port);

  const crioChains = (): Listed<RuleSet>[] =>
    forwardedByCrio(CRIO_PORTS[0]).map((workload) => {
      const port = { port: workload.job.port, protocol: 'tcp' };
      const hash = crioHash(`${holderOf(workload)}${port.port}TCP`);
      return {
        ...ruleSet,
        id: `nft/ipv4/KUBE-HP-${hash}`,
        detail: `port ${port.port}`,
        tie: { by: 'hostport', hash, port, pod: workload.id },
        addresses: [workload.address!],
        ports: [port],
        erase: () => eraseRules(workload, "CRI-O's chains"),
      };
    });

  const crioElements = (): Listed<NativeRuleSet>[] =>
    forwardedByCrio(CRIO_PORTS[1]).map((workload) => ({
      kind: 'nftables',
      step: 'rules',
      id: `ip/crio-hostports/${crioHash(holderOf(workload))}`,
      detail: `port ${workload.job.port}`,
      tie: { by: 'sandbox', hash: crioHash(holderOf(workload)) },
      rules: [],
      addresses: [workload.address!],
      vetoedBy: [addressUse(workload.address!)],
      ports: [{ port: workload.job.port, protocol: 'tcp' }],
      erase() {
        if (workload.hasRules) oracle.freeing(program, workload.address!, "CRI-O's elements");
        eraseRules(workload, "CRI-O's elements");
      },
    }));

  // Both sets go in one transaction. The comment of the second is cut, and shows no ID.
  const nativeRules = (): Listed<NativeRuleSet>[] =>
    node.workloads
      .filter((workload) => workload.hasRules && usesNftables(workload))
      .flatMap((workload) => {
        const [holder, { port }] = [holderOf(workload), workload.job];
        const hash = attachmentHash('eth0', holder);
        const erase = () => eraseRules(workload, 'nftables rules');
        const set = {
          kind: 'nftables' as const,
          step: 'rules' as const,
          rules: [],
          addresses: [workload.address!],
          erase,
        };
        return [
          {
            ...set,
            id: `ip/cni_hostport/${holder}`,
            detail: `port ${port}`,
            tie: { by: 'comment', holder },
            ports: [{ port, protocol: 'tcp' }],
          },
          {
            ...set,
            id: `inet/cni_plugins_masquerade/${hash}`,
            detail: '1 rule',
            tie: { by: 'hash', network: networkOf(workload), device: 'eth0', hash },
          },
        ];
      });

  // The firewall plugin of these networks uses firewalld.
  const zoneSources = (): ZoneSource[] =>
    node.workloads
      .filter((workload) => workload.hasRules && usesNftables(workload))
      .map(({ address = '' }) => ({
        kind: 'firewalld',
        step: 'rules',
        id: `trusted/${address}`,
        detail: address,
        zone: 'trusted',
        source: `${address}/32`,
        address,
      }));

  const rules = (): Listed<RuleSet>[] => [
    ...node.workloads
      .filter((workload) => workload.hasRules && !usesNftables(workload) && !isCrios(workload))
      .map((workload) => ({
        ...ruleSet,
        id: `nft/ipv4/${networkOf(workload)}/${holderOf(workload)}`,
        detail: `port ${workload.job.port}`,
        tie: { by: 'comment' as const, network: networkOf(workload), holder: holderOf(workload) },
        addresses: [workload.address!],
        ports: [{ port: workload.job.port, protocol: 'tcp' }],
        erase: () => eraseRules(workload, 'rules'),
      })),
    ...[...node.forwarded].map((address) => ({
      ...ruleSet,
      id: `nft/ipv4/CNI-FORWARD/${address}`,
      detail: '2 rules',
      tie: { by: 'address' as const, address, doubtful: false },
      addresses: [address],
      vetoedBy: [addressUse(address)],
      erase() {
        if (node.forwarded.has(address)) oracle.freeing(program, address, 'forward rules');
        node.forwarded.delete(address);
      },
    })),
  ];

  const leases = (): Listed<Lease>[] =>
    [...node.leases].map(([address, holder]) => ({
      kind: 'ip-lease',
      id: `/var/lib/cni/networks/nomad/${address}`,
      detail: address,
      step: 'lease',
      uses: [addressUse(address)],
      vetoedBy: [addressUse(address)],
      network: 'nomad',
      address,
      holder: holder ? holderOf(holder) : '',
      erase() {
        if (!node.leases.has(address) || node.leases.get(address) !== holder) return;
        if (holder) oracle.removing(program, holder, 'lease');
        oracle.freeing(program, address, 'lease');
        node.leases.delete(address);
      },
    }));

  const caches = (): Listed<CniCache>[] =>
    node.workloads
      .filter(({ hasCache }) => hasCache)
      .map((workload) => ({
        kind: 'cni-cache',
        id: `/var/lib/cni/results/${networkOf(workload)}-${holderOf(workload)}-eth0`,
        detail: `network ${networkOf(workload)}`,
        step: 'cni-cache',
        network: networkOf(workload),
        holder: holderOf(workload),
        addresses: [workload.address!],
        erase() {
          if (workload.hasCache) oracle.removing(program, workload, 'cache');
          workload.hasCache = false;
        },
      }));

  const namespaces = (): Listed<Namespace>[] =>
    node.workloads
      .filter((workload) => workload.interface)
      .map(({ id, address, sandbox: container }) => ({
        kind: 'netns',
        id: `net:[${id}]`,
        detail: address!,
        step: 'netns',
        uses: [addressUse(address)],
        addresses: [address!],
        processes: [{ ...processFacts(2, 0, '/pause'), container }],
        erase: () => oracle.fail("a sandbox's namespace was removed on its own"),
      }));

  const guard = { step: 'lease', acquire: () => program.lock(world.ipamLock) } as const;
  return {
    rules: collectorOf(program, 'iptables', () => [...rules(), ...crioChains(), ...(more?.rules() ?? [])]),
    nativeRules: collectorOf(program, 'nftables', () => [...nativeRules(), ...crioElements()]),
    zoneSources: { name: 'firewalld', list: zoneSources },
    leases: { ...collectorOf(program, 'ip-lease', () => [...leases(), ...(more?.leases() ?? [])]), guard },
    caches: collectorOf(program, 'cni-cache', () => [...caches(), ...(more?.caches() ?? [])]),
    namespaces: collectorOf(program, 'netns', () => [...namespaces(), ...(more?.namespaces() ?? [])]),
  };
}

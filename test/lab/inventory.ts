import { basename } from 'node:path';
import type { LabHost } from './lab-host.ts';

const lines = (text: string) => text.split('\n').filter(Boolean).sort();

/** Every rule and chain of both backends and families, without counters. */
export async function firewall(host: LabHost): Promise<string[]> {
  const script = 'for t in iptables ip6tables; do for b in nft legacy; do $t-$b-save | sed "s/^/$t-$b /"; done; done';
  const saved = lines(await host.run(['sh', '-c', script]));
  return saved.filter((line) => /^\S+ (-A|:CNI)/.test(line));
}

/**
 * What the host holds that names this ID, found the way an operator would and with none of allocgc's code.
 * Kinds with nothing are left out, so a clean host gives `{}`.
 */
export async function inventory(host: LabHost, id: string): Promise<Record<string, string[]>> {
  const search = async (script: string) => lines((await host.attempt(['sh', '-c', script, '-', id])).stdout);
  const found = {
    containers: await search(
      '[ ! -S /run/docker.sock ] || docker ps -a --no-trunc --filter "name=$1" --format "{{.ID}} {{.State}}"',
    ),
    rules: (await firewall(host)).filter((rule) => rule.includes(id)),
    leases: await search('grep -rls "$1" /var/lib/cni/networks /run/cni'),
    caches: await search('ls /var/lib/cni/results | grep "$1"'),
    namespaces: await search('ls /run/netns | grep "$1"'),
    processes: await search(
      'find /proc/[0-9]*/fd -lname "*$1/alloc/logs/*" | cut -d/ -f3 | sort -u | while read p; do grep -qx dockerd /proc/$p/comm || echo $p; done',
    ),
  };
  return Object.fromEntries(Object.entries(found).filter(([, items]) => items.length > 0));
}

export const kindsLeft = async (host: LabHost, id: string) => Object.keys(await inventory(host, id));

/** The rules that name an address, with or without a comment. */
export async function rulesFor(host: LabHost, address: string): Promise<string[]> {
  return (await firewall(host)).filter((rule) =>
    [`${address}/`, `${address}:`, `${address}]`].some((form) => rule.includes(form)),
  );
}

/** The firewall as it should be once the network of this ID has gone. */
export async function firewallWithout(host: LabHost, id: string): Promise<string[]> {
  const { rules, leases } = await inventory(host, id);
  const own = [/CNI-([0-9a-f]{21})/.exec(rules.join())![1], `${basename(leases[0])}/`];
  return (await firewall(host)).filter((rule) => !own.some((text) => rule.includes(text)));
}

/** The mount points that have this in their path. */
export async function mountsNaming(host: LabHost, text: string): Promise<string[]> {
  const points = (await host.run(['cat', '/proc/self/mountinfo'])).split('\n').map((line) => line.split(' ')[4] ?? '');
  return [...new Set(points.filter((point) => point.includes(text)))].sort();
}

/** The command lines that match a pattern. */
export async function processesRunning(host: LabHost, pattern: string): Promise<string[]> {
  const { stdout } = await host.attempt(['pgrep', '--list-full', '--full', pattern]);
  return lines(stdout.replace(/^\d+ /gm, ''));
}

/** The cgroups of tasks, in every hierarchy. */
export async function cgroups(host: LabHost): Promise<string[]> {
  return lines(await host.run(['find', '/sys/fs/cgroup', '-type', 'd', '-path', '*/nomad*', '-name', '*-*-*-*-*']));
}

// `nomad agent -dev` stores no node ID, and makes new temporary directories at each start.
import { existsSync, lstatSync, statSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { z } from 'zod';
import { readText, subdirectories, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { isUuid } from '../../model/owner.ts';
import { Blind } from '../../model/verdict.ts';
import type { Agent } from './agents.ts';
import { NomadApi, type Transport } from './api.ts';
import type { Layout } from './layout.ts';

const LISTENING = '0A';

const devAgent = z.object({
  config: z.object({ DevMode: z.literal(true) }),
  stats: z.object({ client: z.object({ node_id: z.string().refine(isUuid) }) }),
});

/**
 * Fills what its settings leave open with the temporary directories of this and of earlier starts, because no other
 * client will ever take those over. Anybody can make a directory there, so only those of the agent's own user count.
 */
export function withTemporaryDirs(host: Host, { process }: Agent, configured: Layout): Layout {
  const environment = readText(`${process.procDir}/environ`);
  const parent = host.resolve(/(?:^|\0)TMPDIR=(\/[^\0]*)/.exec(environment)?.[1] ?? '/tmp');
  const user = statSync(process.procDir).uid;
  const newestFirst = subdirectories(host.at(parent))
    .filter((name) => /^NomadClient\d+$/.test(name))
    .map((name) => ({ path: `${parent}/${name}`, stat: unlessAbsent(() => lstatSync(host.at(`${parent}/${name}`))) }))
    .filter(({ stat }) => stat?.uid === user)
    .sort((a, b) => (b.stat?.mtimeMs ?? 0) - (a.stat?.mtimeMs ?? 0))
    .map(({ path }) => path);
  const stateDir = configured.stateDir ?? newestFirst.find((path) => existsSync(host.at(`${path}/csi`)));
  if (configured.allocDirs.length > 0) return { ...configured, stateDir };
  return { stateDir, allocDirs: newestFirst, mountsDirs: newestFirst };
}

function listensAt({ descriptors }: Agent, { hostname, port, protocol }: URL): boolean {
  const name = hostname.replace(/^\[|\]$/g, '');
  const isLocal = Object.values(networkInterfaces()).some((all) => all?.some(({ address }) => address === name));
  const wanted = Number(port || (protocol === 'https:' ? 443 : 80));
  const lines = ['tcp', 'tcp6'].flatMap((file) => unlessAbsent(() => readText(`/proc/net/${file}`).split('\n')) ?? []);
  const isItsListener = (line: string): boolean => {
    const { 1: local = '', 3: state, 9: inode = '' } = line.trim().split(/ +/);
    return state === LISTENING && parseInt(local.slice(-4), 16) === wanted && descriptors.includes(`socket:[${inode}]`);
  };
  return (isLocal || name === 'localhost') && lines.some(isItsListener);
}

/** Safety rule 11: the agent is its own cluster, so the answer counts only if NOMAD_ADDR leads to this very process. */
export async function devNodeId(
  agent: Agent,
  address: URL,
  transport: Transport,
  signal: AbortSignal,
): Promise<string> {
  if (!listensAt(agent, address)) {
    throw new Blind(
      'OtherCluster',
      `the Nomad client on this host is a -dev agent (process ${agent.process.pid}), and NOMAD_ADDR is not its address. Check NOMAD_ADDR.`,
    );
  }
  return (await new NomadApi(transport, signal).self(devAgent, "the -dev agent's node ID")).stats.client.node_id;
}

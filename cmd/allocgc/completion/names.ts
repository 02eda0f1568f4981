// The owners, nodes and other names that completion offers. It only reads, and never makes a pass.
import { z } from 'zod';
import { ObjectReader } from '../../../pkg/cluster/kubernetes/reader.ts';
import { namesIn } from '../../../pkg/cluster/kubernetes/workloads.ts';
import type { NodeState } from '../../../pkg/fleet/node-state.ts';
import { handleOf, nodeNamed } from '../../../pkg/inspect/fleet/nodes.ts';
import { workloadOf } from '../../../pkg/model/text.ts';
import { ledgerFile } from '../../../pkg/reconcile/ledger-file.ts';
import { owner as ownerShape } from '../../../pkg/reconcile/ledger-format.ts';
import { LedgerStore } from '../../../pkg/reconcile/ledger-store.ts';
import { askAgent } from '../agent.ts';
import type { Invocation } from '../invocation.ts';
import type { ObjectKind } from '../object.ts';
import type { Suggestion } from './suggest.ts';

type Call = Pick<Invocation, 'config' | 'options' | 'forController'>;

/** The part of a `Leak` object that is needed here. */
const listed = z.object({
  spec: z.object({ owner: ownerShape }),
  status: z.object({ phase: z.string(), hold: z.boolean().optional() }),
});
type Listed = z.infer<typeof listed>;

async function fleetNodes(call: Call): Promise<readonly NodeState[]> {
  const { fleetStore } = await import('../stores.ts');
  return (await fleetStore(call)).readNodes();
}

async function inFleet(call: Call): Promise<Listed[]> {
  const { node } = call.options;
  const nodes = await fleetNodes(call);
  return (node === undefined ? nodes : [nodeNamed(node, nodes, Date.now())]).flatMap(({ leaks }) => leaks);
}

/** Only root can read the ledger, and the shell completes `sudo allocgc …` as the user. So the agent is asked next. */
async function onNode({ config, forController }: Call): Promise<Listed[]> {
  const directory = forController ? (await import('../state.ts')).controllerStateDir(config) : config.stateDir;
  const ledger = await new LedgerStore(ledgerFile(directory)).load().catch(() => undefined);
  if (!ledger)
    return z.object({ items: z.array(listed) }).parse(JSON.parse((await askAgent(config, 'leaks')).body)).items;
  return [
    ...ledger.collected.map(({ owner, status }) => ({ spec: { owner }, status })),
    ...Object.values(ledger.owners).map(({ owner, hold, statuses }) => ({
      spec: { owner },
      status: { phase: statuses[0]?.phase ?? '', hold },
    })),
  ];
}

/** An owner that is no leak and no finding has no phase. */
function fits(command: string, { phase, hold }: Listed['status']): boolean {
  if (command === 'release') return hold === true;
  if (command === 'hold') return phase !== 'Collected';
  if (command === 'approve' || command === 'sweep') return phase !== '' && phase !== 'Collected';
  return command === 'explain' || phase !== '';
}

export async function ownerIds(command: string, call: Call): Promise<Suggestion[]> {
  const all = await (call.options.fleet ? inFleet(call) : onNode(call));
  return all
    .filter(({ status }) => fits(command, status))
    .map(({ spec: { owner }, status }) => ({
      word: owner.id,
      note: `${status.phase} ${workloadOf(owner) ?? ''}`.trim(),
    }));
}

/** Nodes that share a name are offered by their IDs. */
export async function nodeNames(call: Call): Promise<Suggestion[]> {
  const nodes = await fleetNodes(call);
  return nodes.map((node) => ({ word: handleOf(node, nodes) }));
}

export async function contextNames({ config }: Call): Promise<Suggestion[]> {
  const { readKubeconfig } = await import('../../../pkg/cluster/kubernetes/kubeconfig.ts');
  return readKubeconfig(config.kubeconfig, process.env)?.contexts.map(({ name }) => ({ word: name })) ?? [];
}

export async function objectNames(kind: ObjectKind, call: Call): Promise<Suggestion[]> {
  const { client } = await (await import('../stores.ts')).kubectlCluster(call);
  const names = await namesIn(new ObjectReader(client), call.options.namespace ?? client.namespace, kind);
  return names.map((word) => ({ word }));
}

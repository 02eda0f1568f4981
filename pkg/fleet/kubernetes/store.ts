import { quoted } from '../../model/text.ts';
import { inKubectl } from '../../report/advice.ts';
import type { NodeReport } from '../../report/objects.ts';
import { fenced } from '../election.ts';
import { nodeKey } from '../leak-objects.ts';
import { withMark } from '../node-state.ts';
import type { Hints, Store } from '../store.ts';
import type { ObjectApi } from './api.ts';
import { followControl, readControl, setSwitch } from './control.ts';
import { leaseCandidate } from './lease.ts';
import { ObjectLink } from './link.ts';
import { followNodes, type KubernetesNode, readNodes, readNodesOnce } from './nodes.ts';
import { send } from './send.ts';
import { inheritLedger } from './stored-ledger.ts';

const hints: Hints = {
  showLeak: ({ metadata }) => `kubectl describe leak ${quoted(metadata.name)}`,
  resume: ({ key }) => inKubectl('', key, '').resume,
  findAgent: ({ name }) => `kubectl get pods -A --field-selector spec.nodeName=${quoted(name)}`,
  deleteReport: ({ key }) => `kubectl delete nodereport ${key}`,
};

async function forget(api: ObjectApi, { key, objects: { report, leaks } }: KubernetesNode): Promise<void> {
  if (report) {
    await api.delete(report);
    await api.deleteLeaksOf(key);
    return;
  }
  // Safety rule 9: the agent may come back, and only the object has a hold that its ledger has not applied.
  for (const leak of leaks) if (leak.spec.hold !== true || leak.status?.hold === true) await api.delete(leak);
}

async function crashedAgents(api: ObjectApi): Promise<Map<string, string>> {
  const pods = await api.listAgentPods();
  const served = new Set(pods.filter(({ isRunning }) => isRunning).map(({ node }) => node));
  return new Map(
    pods.flatMap(({ name, namespace, node, exitCode }) => {
      if (node === undefined || exitCode === undefined || served.has(node)) return [];
      const logs = `kubectl logs --namespace ${quoted(namespace)} ${quoted(name)}`;
      return [[node, `the agent on ${node} ended with status ${exitCode}, and is not running. \`${logs}\` shows why.`]];
    }),
  );
}

/** The fleet's state as custom resources, Events and a Lease. */
export const kubernetesStore = (api: ObjectApi): Store<KubernetesNode> => ({
  name: 'kubernetes',
  hints,
  link: (options, clock) => new ObjectLink(api, options, clock),
  readNodes: (signal, purpose) => (purpose === 'show' ? readNodesOnce : readNodes)(api, signal),
  followNodes: (following) => followNodes(api, following),
  send: (node, commands, origin) => send(api, node, commands, origin),
  readControl: (signal) => readControl(api, signal),
  followControl: (following) => followControl(api, following),
  setSwitch: (name, to) => setSwitch(api, name, to),
  whoAmI: () => api.whoAmI(),
  hasNode: ({ name }) => api.hasNode(name),
  crashedAgents: () => crashedAgents(api),
  mark: async ({ objects: { report } }, stale) =>
    report && api.setStatus<NodeReport>({ ...report, status: { ...report.status, conditions: withMark(stale) } }),
  forget: (node) => forget(api, node),
  candidate: (lease, clock) => ({
    ...leaseCandidate(api, lease, clock),
    inherit: (term) => inheritLedger(fenced(api, term), nodeKey(lease.name)),
  }),
  during: (term) => kubernetesStore(fenced(api, term)),
});

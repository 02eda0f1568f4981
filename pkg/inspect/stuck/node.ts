// What keeps a node, or its agent, from doing its part.
import { quoted } from '../../model/text.ts';
import { type Gap, gapsOf } from '../fleet/nodes.ts';
import { ageOf } from '../table.ts';
import { ending, type Obstacle } from './diagnosis.ts';
import { type Lookups, UNREAD } from './lookups.ts';

const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service=nodeshutdown:NoExecute';

/** Undefined when the node is ready, or cannot be read. */
export async function nodeTrouble(name: string, lookups: Lookups): Promise<Obstacle | undefined> {
  const node = await lookups.node(name);
  if (node === UNREAD) return undefined;
  if (!node) {
    return {
      reason: 'NodeDeleted',
      message: `The node ${name} has been deleted. Its machine may still run the pod's containers.`,
      next: `Check with its provider that the machine of ${name} is off. Kubernetes deletes the pods of a deleted node within about a minute. If it does not, check that kube-controller-manager runs.`,
    };
  }
  const ready = node.status?.conditions?.find(({ type }) => type === 'Ready');
  if (ready?.status === 'True') return undefined;
  const since = ready?.lastTransitionTime ? ` for ${ageOf(ready.lastTransitionTime, lookups.wallMs)}` : '';
  const taint = lookups.kubectl(`taint node ${quoted(name)} ${OUT_OF_SERVICE}`);
  return {
    reason: 'NodeNotReady',
    message: `The node ${name} has not been ready${since}: ${ending(ready?.message ?? 'its kubelet has not reported')}`,
    next: `Repair ${name} or its kubelet. Only if its provider shows that the machine is off, run ${taint}. Kubernetes then deletes its pods and detaches their volumes.`,
  };
}

/** Why the node's agent may not show what is wrong there. */
export async function agentTroubles(name: string, lookups: Lookups): Promise<Obstacle[]> {
  const view = await lookups.fleet();
  if (view === UNREAD) return [];
  const agent = view.all.find((one) => one.name === name && !one.isController);
  const pods = lookups.kubectl(`get pods --all-namespaces --field-selector ${quoted(`spec.nodeName=${name}`)}`);
  const unknown = 'What is on that node is not known.';
  if (!agent || agent.report?.status.sources.includes('kubernetes') === false) {
    const message = `No allocgc agent reports on the pods of ${name}. ${unknown}`;
    return [
      {
        reason: 'AgentAbsent',
        message,
        next: `Start allocgc's agent on ${name}. ${pods} shows whether it has a pod there.`,
      },
    ];
  }
  const describe = ({ message }: Gap): string => `The allocgc agent on ${name} ${ending(message)}`;
  // Another scheduler on the same host hides nothing of a pod.
  const blind = agent.report?.status.blind.filter(({ source }) => source === 'kubernetes') ?? [];
  const report = agent.report && { ...agent.report, status: { ...agent.report.status, blind } };
  return gapsOf({ ...agent, report }, lookups.wallMs).flatMap((gap): Obstacle[] => {
    if (gap.is === 'silent') {
      const next = `Check why allocgc's agent on ${name} does not report. ${pods} lists its pod.`;
      return [{ reason: 'AgentSilent', message: `${describe(gap)} What it reported may be out of date.`, next }];
    }
    if (gap.is === 'blind') {
      const next = `Repair allocgc's agent on ${name}. \`allocgc doctor\` on that node shows how.`;
      return [{ reason: 'AgentBlind', message: `${describe(gap)} ${unknown}`, next }];
    }
    lookups.cannotSee(describe(gap));
    return [];
  });
}

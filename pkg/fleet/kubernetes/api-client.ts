/* eslint-disable @typescript-eslint/no-unsafe-class-instance-assignment -- the library's models are plain data */
import type { V1PodList } from '@kubernetes/client-node';
import { V1MicroTime } from '@kubernetes/client-node/dist/types.js';
import { API_VERSION, LABELS } from '../../report/api-group.ts';
import type { Answer, Apis, KubeClient, Options } from '../../source/kubernetes/client.ts';
import { type Refusal, Refused } from '../refused.ts';
import type { AgentPod, FleetObject, Lease, List, ObjectApi, Selection, Stored } from './api.ts';

const [group = '', version = ''] = API_VERSION.split('/');
const RESOURCES = {
  Leak: { group, version, plural: 'leaks' },
  NodeReport: { group, version, plural: 'nodereports' },
  FleetControl: { group, version, plural: 'fleetcontrols' },
};
const AGENT_PODS = 'app.kubernetes.io/name=allocgc,app.kubernetes.io/component in (agent,enforcer)';
/** The server is silent until it has made the whole list, and gives up by itself after a minute. */
const WHOLE_LIST_MS = 65_000;
const MERGE = { 'Content-Type': 'application/merge-patch+json' };
const REFUSALS: Readonly<Record<number, Refusal>> = { 404: 'not-found', 409: 'conflict', 410: 'expired' };

function selector({ kind, node }: Selection<FleetObject>): Record<string, string> {
  if (node === undefined) return {};
  return kind === 'Leak' ? { labelSelector: `${LABELS.node}=${node}` } : { fieldSelector: `metadata.name=${node}` };
}

function refused(what: string, { status, complaint }: Pick<Answer, 'status' | 'complaint'>): Refused {
  const message = /"message":\s*"((?:[^"\\]|\\.)*)"/.exec(complaint)?.[1]?.replaceAll('\\"', '"') ?? complaint.trim();
  const remedy = status === 404 && !complaint.includes('"name"') ? '. Apply the CRDs in deploy/crds/.' : '';
  const text = `cannot ${what}: status ${status}: ${message.slice(0, 400)}${remedy}`;
  return new Refused(REFUSALS[status] ?? 'other', text);
}

function accepted(what: string, answer: Answer): unknown {
  if (answer.data === undefined) throw refused(what, answer);
  return answer.data;
}

/** `more` is the number of objects that a limit has left out. */
async function list<T extends FleetObject>(
  { read }: KubeClient,
  of: Selection<T>,
  terms: { resourceVersion?: string; limit?: number },
  signal?: AbortSignal,
): Promise<List<T> & { more: number }> {
  const request = { ...RESOURCES[of.kind], ...selector(of), ...terms };
  const options = of.node === undefined && !terms.limit ? { signal, timeoutMs: WHOLE_LIST_MS } : { signal };
  const answer = await read(({ custom }) => custom.listClusterCustomObject(request), options);
  type Page = { resourceVersion: string; continue?: string; remainingItemCount?: number };
  const { metadata, items } = accepted(`list ${request.plural}`, answer) as { metadata: Page; items: Stored<T>[] };
  const more = metadata.continue ? (metadata.remainingItemCount ?? Infinity) : 0;
  return { version: metadata.resourceVersion, items, more };
}

async function listAgentPods({ namespace, read }: KubeClient, signal?: AbortSignal): Promise<AgentPod[]> {
  const pods: AgentPod[] = [];
  let _continue: string | undefined;
  do {
    const request = { namespace, labelSelector: AGENT_PODS, limit: 250, _continue };
    const answer = await read(({ core }) => core.listNamespacedPod(request), { signal });
    const page = accepted(`list the pods in ${namespace}`, answer) as V1PodList;
    for (const { metadata, spec, status } of page.items) {
      const { state, lastState } = status?.containerStatuses?.find(({ name }) => name === 'agent') ?? {};
      // A pod that a rollout deletes has not crashed, and its logs are about to go.
      const { exitCode } = metadata?.deletionTimestamp ? {} : (state?.terminated ?? lastState?.terminated ?? {});
      pods.push({
        name: metadata?.name ?? '',
        namespace,
        node: spec?.nodeName,
        isRunning: Boolean(state?.running),
        exitCode,
      });
    }
    _continue = page.metadata?._continue;
  } while (_continue);
  return pods;
}

export function objectApi(client: KubeClient): ObjectApi {
  const { namespace, read } = client;
  const write = async <T>(what: string, options: Options, call: (apis: Apis) => Promise<T>): Promise<T> =>
    accepted(what, await client.write(call, options)) as T;

  return {
    list: (of, signal) => list(client, of, {}, signal),
    listCached: (of, signal) => list(client, of, { resourceVersion: '0' }, signal),
    async count(kind, signal) {
      const { version, items, more } = await list(client, { kind }, { limit: 1 }, signal);
      return { version, count: items.length + more };
    },
    async watch({ from, seconds, changed, ...of }, signal) {
      const { plural } = RESOURCES[of.kind];
      const query = { ...selector(of), allowWatchBookmarks: true, timeoutSeconds: seconds, resourceVersion: from };
      let reached = from;
      const onEvent = (type: string, data: unknown): void => {
        const object = data as Parameters<typeof changed>[0] & { code?: number };
        if (type === 'ERROR')
          throw refused(`watch ${plural}`, { status: object.code ?? 500, complaint: JSON.stringify(object) });
        reached = object.metadata.resourceVersion;
        if (type !== 'BOOKMARK') changed(object, type === 'DELETED');
      };
      const options = { signal, timeoutMs: (seconds + 30) * 1000 };
      accepted(`watch ${plural}`, await client.watch(`/apis/${API_VERSION}/${plural}`, query, onEvent, options));
      return reached;
    },
    create: (body, signal) =>
      write(`create ${body.metadata.name}`, { signal }, ({ custom }) =>
        custom.createClusterCustomObject({ ...RESOURCES[body.kind], body }),
      ),
    label: ({ kind, metadata: { name, labels } }, signal) =>
      write(`label ${name}`, { signal, headers: MERGE }, ({ custom }) =>
        custom.patchClusterCustomObject({ ...RESOURCES[kind], name, body: { metadata: { labels } } }),
      ),
    annotate: ({ kind, name, annotations }, signal) =>
      write(`annotate ${name}`, { signal, headers: MERGE }, ({ custom }) =>
        custom.patchClusterCustomObject({ ...RESOURCES[kind], name, body: { metadata: { annotations } } }),
      ),
    edit: ({ kind, name, resourceVersion, spec, manager: fieldManager }, signal) =>
      write(`change ${name}`, { signal, headers: MERGE }, ({ custom }) =>
        custom.patchClusterCustomObject({
          ...RESOURCES[kind],
          name,
          fieldManager,
          body: { metadata: { resourceVersion }, spec },
        }),
      ),
    setStatus: (body, signal) =>
      write(`update ${body.metadata.name}`, { signal }, ({ custom }) =>
        custom.replaceClusterCustomObjectStatus({ ...RESOURCES[body.kind], name: body.metadata.name, body }),
      ),
    delete({ kind, metadata: { name, uid, resourceVersion } }, signal) {
      const preconditions = { uid, resourceVersion };
      return write(`delete ${name}`, { signal }, ({ custom }) =>
        custom.deleteClusterCustomObject({ ...RESOURCES[kind], name, body: { preconditions } }),
      );
    },
    deleteLeaksOf: (node, signal) =>
      write(`delete the leaks of ${node}`, { signal, timeoutMs: 60_000 }, ({ custom }) =>
        custom.deleteCollectionClusterCustomObject({ ...RESOURCES.Leak, ...selector({ kind: 'Leak', node }) }),
      ),
    recordEvent({ about, host, name, time, ...event }, signal) {
      const body = {
        ...event,
        metadata: { name },
        involvedObject: about,
        source: { component: 'allocgc', host },
        firstTimestamp: time,
        lastTimestamp: time,
        count: 1,
      };
      // Events about cluster-scoped objects are kept in `default`.
      const request = { namespace: about.namespace ?? 'default', body };
      return write('record an event', { signal }, ({ core }) => core.createNamespacedEvent(request));
    },
    listAgentPods: (_, signal) => listAgentPods(client, signal),
    async hasNode(name, signal) {
      const answer = await read(({ core }) => core.readNode({ name }), { signal });
      // A name that no Node could have gets 400.
      return ![400, 404].includes(answer.status) && Boolean(accepted(`read node ${name}`, answer));
    },
    async whoAmI(_, signal) {
      const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
      const request = { group: 'authentication.k8s.io', version: 'v1', plural: 'selfsubjectreviews', body };
      const { data } = await client.write(({ custom }) => custom.createClusterCustomObject(request), { signal });
      return (data as { status?: { userInfo?: { username?: string } } } | undefined)?.status?.userInfo?.username;
    },
    async readLease(name, signal) {
      const answer = await read(({ leases }) => leases.readNamespacedLease({ name, namespace }), { signal });
      return answer.status === 404 ? undefined : (accepted('read the Lease', answer) as Lease);
    },
    writeLease({ metadata = {}, spec = {} }, signal) {
      // The server demands six decimals, and the library reads these times as plain dates.
      const [acquireTime, renewTime] = [spec.acquireTime, spec.renewTime].map((time) => time && new V1MicroTime(time));
      const body = { metadata, spec: { ...spec, acquireTime, renewTime } };
      return write('write the Lease', { signal }, ({ leases }) =>
        metadata.resourceVersion === undefined
          ? leases.createNamespacedLease({ namespace, body })
          : leases.replaceNamespacedLease({ name: metadata.name ?? '', namespace, body }),
      );
    },
  };
}

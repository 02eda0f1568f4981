import { z } from 'zod';
import { conform } from '../../collector/shape.ts';
import { Blind } from '../../model/verdict.ts';
import { unexpected } from '../replies.ts';
import type { Answer, Apis, Options } from './client.ts';

/** The calls that a source can make. All of them only read (safety rule 10). */
export interface Reads {
  readonly core: Pick<Apis['core'], 'readNamespace' | 'readNode' | 'readNamespacedPod' | 'listPodForAllNamespaces'>;
}

/** Throws Blind when there is no reply. */
export type Get = (call: (reads: Reads) => Promise<unknown>, options: Options) => Promise<Answer>;

const container = z.object({
  name: z.string(),
  restartPolicy: z.string().optional(),
  ports: z
    .array(
      z.object({ hostPort: z.number().optional(), hostIP: z.string().optional(), protocol: z.string().optional() }),
    )
    .optional(),
});

const withUid = z.object({ metadata: z.object({ uid: z.string().min(1) }) });
const present = z.object({}).nullish();
export const timestamp = z.coerce.date().transform((time) => time.toISOString().replace('.000Z', 'Z'));

/** Only what the verdicts need. The rest of a pod, with its environment, is dropped as it is read. */
const pod = z.object({
  metadata: z.object({
    uid: z.string(),
    name: z.string(),
    namespace: z.string(),
    labels: z.record(z.string(), z.string()).optional(),
    annotations: z.object({ 'kubernetes.io/config.mirror': z.string().optional() }).optional(),
    ownerReferences: z.array(z.object({ name: z.string(), controller: z.boolean().optional() })).optional(),
    resourceVersion: z.string(),
    finalizers: z.array(z.string()).optional(),
    deletionTimestamp: timestamp.nullish(),
    deletionGracePeriodSeconds: z.number().nullish(),
  }),
  spec: z.object({
    nodeName: z.string().optional(),
    hostNetwork: z.boolean().optional(),
    terminationGracePeriodSeconds: z.number().optional(),
    containers: z.array(container),
    initContainers: z.array(container).optional(),
    volumes: z.array(z.object({ persistentVolumeClaim: present, ephemeral: present, csi: present })).optional(),
  }),
  status: z.object({ phase: z.string().optional() }).optional(),
});

const podList = z.object({
  kind: z.literal('PodList'),
  metadata: z.object({ resourceVersion: z.string(), _continue: z.literal('').optional() }),
  items: z.array(pod),
});

const node = z.object({
  status: z.object({
    conditions: z.array(z.object({ type: z.string(), status: z.string() })).optional(),
    addresses: z.array(z.object({ address: z.string() })).optional(),
    nodeInfo: z.object({ bootID: z.string() }).optional(),
    volumesInUse: z.array(z.string()).nullish(),
  }),
});

const absence = z.object({
  kind: z.literal('Status'),
  reason: z.literal('NotFound'),
  details: z.object({ name: z.string() }),
});

export type Pod = z.infer<typeof pod>;
export type KubernetesNode = z.infer<typeof node>;

export interface Pods {
  readonly items: readonly Pod[];
  readonly version: number;
  readonly serverTimeMs: number;
}

/** The requests of one observation. Every answer is a consistent read, unless the caller asks for the cache. */
export class KubernetesApi {
  readonly #get: (call: Parameters<Get>[0]) => Promise<Answer>;

  constructor(get: Get, signal: AbortSignal) {
    this.#get = (call) => get(call, { signal });
  }

  async clusterId(): Promise<string> {
    const reply = await this.#get(({ core }) => core.readNamespace({ name: 'kube-system' }));
    return parse(withUid, reply, 'the namespace kube-system').metadata.uid;
  }

  /** Undefined when there is no such node. */
  async node(name: string): Promise<KubernetesNode | undefined> {
    const reply = await this.#get(({ core }) => core.readNode({ name }));
    return isAbsent(reply) ? undefined : parse(node, reply, `node ${name}`);
  }

  /** Whole, or refused: a list is never filtered by permission. */
  async podsOn(nodeName: string, fromCache = false): Promise<Pods> {
    const reply = await this.#get(({ core }) =>
      core.listPodForAllNamespaces({
        fieldSelector: `spec.nodeName=${nodeName}`,
        resourceVersion: fromCache ? '0' : undefined,
      }),
    );
    const { items, metadata } = parse(podList, reply, "this node's pods");
    return { items, version: Number(metadata.resourceVersion), serverTimeMs: Date.parse(String(reply.headers.date)) };
  }

  /** Safety rule 1. Names are reused, so a pod of that name with another UID is an absence too. */
  async pod(namespace: string, name: string, uid: string): Promise<Pod | undefined> {
    const reply = await this.#get(({ core }) => core.readNamespacedPod({ namespace, name }));
    const record = isAbsent(reply) ? undefined : parse(pod, reply, `pod ${namespace}/${name}`);
    return record?.metadata.uid === uid ? record : undefined;
  }
}

/** A proxy's 404, or that of an unknown route, names no object. */
export function isAbsent({ status, complaint }: Answer): boolean {
  try {
    return status === 404 && absence.safeParse(JSON.parse(complaint)).success;
  } catch {
    return false;
  }
}

function parse<T>(shape: z.ZodType<T>, { status, data, complaint }: Answer, what: string): T {
  if (status === 200 && data !== undefined) return conform(shape, data, `cannot read ${what}: `);
  const why =
    status === 401
      ? 'the API server does not accept the credentials'
      : 'the account needs get on nodes, pods and namespaces, and list on pods';
  if (status === 401 || status === 403) throw new Blind('Forbidden', `cannot read ${what}: ${why}`);
  throw unexpected(what, `status ${status}: ${complaint.trim().slice(0, 200)}`);
}

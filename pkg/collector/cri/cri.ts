import { z } from 'zod';
import { CallFailed, GRPC, grpcService } from '../../host/grpc.ts';
import type { Host } from '../../host/host.ts';
import { outsideHost, walkProcesses } from '../../host/processes.ts';
import { conform } from '../../host/shape.ts';
import type { Collector, Reader } from '../../model/collector.ts';
import type { Resource } from '../../model/resource.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { eachOf } from '../batch.ts';

const CALL_MS = 50_000;
/** CRI has no call that only signals. This one is given a day to stop the container, and abandoned once it has begun. */
const POLITE = { timeout: 86_400, abandonMs: 1000 };
/** By CRI's numbers. An unknown state may be a running container. */
const CONTAINER_STATES = ['created', 'running', 'exited', 'unknown'];
const BIDIRECTIONAL = 2;

const runtime = grpcService(
  'runtime.v1.RuntimeService',
  `message Pod { string name = 1; string uid = 2; string namespace = 3; }
   message Named { string name = 1; }
   message Sandbox { string id = 1; Pod metadata = 2; int32 state = 3; map<string, string> annotations = 6; }
   message Container {
     string id = 1; string sandbox = 2; Named metadata = 3; int32 state = 6; map<string, string> annotations = 9;
   }
   message Sandboxes { repeated Sandbox items = 1; }
   message Containers { repeated Container items = 1; }
   message Target { string id = 1; int64 timeout = 2; }
   message Details {
     message Mount { int32 propagation = 5; }
     message Mounted { repeated Mount mounts = 14; }
     Mounted status = 1;
   }
   message Verbose { bool verbose = 1; }
   message Status { map<string, string> info = 2; }`,
);

const listed = { id: z.string().min(1), state: z.number(), annotations: z.record(z.string(), z.string()) };
const pod = z.object({ name: z.string(), uid: z.string(), namespace: z.string() });
const sandboxes = z.object({ items: z.array(z.object({ ...listed, metadata: pod })) });
const containers = z.object({
  items: z.array(z.object({ ...listed, sandbox: z.string(), metadata: z.object({ name: z.string() }) })),
});
const status = z.object({ info: z.record(z.string(), z.string()) });
const details = z.object({ status: z.object({ mounts: z.array(z.object({ propagation: z.number() })) }) });
const cniConfig = z.object({ Networks: z.array(z.object({ Config: z.object({ Name: z.string() }) })).nullish() });

/** A sandbox, or a container in one. */
export interface PodContainer extends Resource {
  readonly pod: z.infer<typeof pod>;
  /** `created`, `running`, `exited` or `unknown`; for a sandbox, `ready` or `stopped`. */
  readonly state: string;
  readonly annotations: Readonly<Record<string, string>>;
  /** It runs, and can mount into the host, as a CSI plugin must. */
  readonly mounter?: boolean;
}

export interface Cri {
  readonly containers: Collector<PodContainer>;
  /** The CNI networks that the runtime says it attaches pods to. Only containerd tells. */
  readonly networks: Reader<string>;
}

export function cri(host: Host, endpoint: string): Cri {
  const call = (method: string, types: [string, string], request = {}, timeoutMs = CALL_MS): Promise<unknown> =>
    runtime({ socket: host.at(host.resolve(endpoint)), method, types, request, timeoutMs });

  const read = (method: string, types: [string, string], request = {}): Promise<unknown> =>
    call(method, types, request).catch((error: unknown) => {
      throw new Blind('RuntimeDown', `no answer from ${endpoint}: ${messageOf(error)}. Check --cri-endpoint.`);
    });

  const act = async (method: string, request: object, timeoutMs = CALL_MS, harmless = GRPC.notFound): Promise<void> => {
    await call(method, ['Target', 'Empty'], request, timeoutMs).catch((error: unknown) => {
      if (!(error instanceof CallFailed && [GRPC.notFound, harmless].includes(error.code))) throw error;
    });
  };

  // Containers first: the sandbox of each is then sure to be listed, unless both have gone.
  const list = async (): Promise<PodContainer[]> => {
    const inner = conform(containers, await read('ListContainers', ['Empty', 'Containers'])).items;
    const outer = conform(sandboxes, await read('ListPodSandbox', ['Empty', 'Sandboxes'])).items;
    const podOf = new Map(outer.map(({ id, metadata }) => [id, metadata]));
    const common = { kind: 'container', via: 'cri' };
    return [
      ...inner.flatMap(({ id, sandbox, metadata: { name }, state, annotations }): PodContainer[] => {
        const owner = podOf.get(sandbox);
        const word = CONTAINER_STATES[state] ?? 'unknown';
        const live = word === 'running' || word === 'unknown';
        return owner
          ? [
              {
                ...common,
                id,
                detail: `${name} (${word})`,
                step: 'container',
                state: word,
                live,
                task: name,
                pod: owner,
                annotations,
              },
            ]
          : [];
      }),
      ...outer.map(({ id, metadata, state, annotations }): PodContainer => {
        const word = state === 0 ? 'ready' : 'stopped';
        return { ...common, id, detail: `sandbox (${word})`, step: 'sandbox', state: word, pod: metadata, annotations };
      }),
    ];
  };

  // A container's mounts never change, so each is asked about once.
  let mounters = new Map<string, boolean>();
  const isMounter = async (id: string): Promise<boolean> => {
    try {
      const { mounts } = conform(details, await call('ContainerStatus', ['Target', 'Details'], { id })).status;
      return mounts.some(({ propagation }) => propagation === BIDIRECTIONAL);
    } catch (error) {
      if (error instanceof CallFailed && error.code === GRPC.notFound) return false;
      throw error;
    }
  };

  return {
    containers: {
      name: 'the CRI runtime',
      kinds: ['container'],
      via: 'cri',

      async list(observation) {
        const visible = new Set(observation.once(walkProcesses).map(({ container }) => container));
        const all = await list();
        const running = all.filter(({ state }) => state === 'running');
        if (running.length > 0 && !all.some(({ id }) => visible.has(id))) {
          throw outsideHost('pods are running, but none of their processes can be seen');
        }
        const live = all.filter((one) => one.live).map(({ id }) => id);
        const known = mounters;
        const answers = eachOf(
          live,
          observation.signal,
          async (id) => [id, known.get(id) ?? (await isMounter(id))] as const,
        );
        mounters = new Map(await Promise.all(answers));
        return all.map((one) => (mounters.get(one.id) ? { ...one, mounter: true } : one));
      },

      // Stopping a sandbox makes the runtime take down its network, as it would for the kubelet.
      remove: (batch, { signal }) =>
        eachOf(batch, signal, async ({ id, step }) => {
          if (step === 'sandbox') await act('StopPodSandbox', { id });
          await act(step === 'sandbox' ? 'RemovePodSandbox' : 'RemoveContainer', { id });
        }),

      kill: ({ id }, name) =>
        name === 'SIGKILL'
          ? act('StopContainer', { id, timeout: 0 })
          : act('StopContainer', { id, timeout: POLITE.timeout }, POLITE.abandonMs, GRPC.deadlineExceeded),
    },

    networks: {
      name: "the CRI runtime's networks",
      async list() {
        const { cniconfig = '{}' } = conform(
          status,
          await read('Status', ['Verbose', 'Status'], { verbose: true }),
        ).info;
        return (cniConfig.safeParse(JSON.parse(cniconfig)).data?.Networks ?? []).map(({ Config }) => Config.Name);
      },
    },
  };
}

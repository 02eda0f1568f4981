import { IDLE, IMAGE } from './docker.ts';

export type Spec = Record<string, unknown>;

export const seconds = (n: number) => n * 1e9;

export const dockerTask = (Name: string, script = IDLE, more: Spec = {}, config: Spec = {}): Spec => ({
  Name,
  Driver: 'docker',
  KillTimeout: seconds(2),
  Resources: { CPU: 20, MemoryMB: 16 },
  Config: { image: IMAGE, command: 'sh', args: ['-c', script], ...config },
  ...more,
});

/** A job of one `exec` or `raw_exec` task that runs a shell script. */
export const scriptJob = (ID: string, Driver: string, script: string, group: Spec = {}): Spec => ({
  ID,
  Datacenters: ['dc1'],
  TaskGroups: [
    {
      Name: 'app',
      Tasks: [
        {
          ...dockerTask('main'),
          Driver,
          Resources: { CPU: 20, MemoryMB: 32 },
          Config: { command: '/bin/sh', args: ['-c', script] },
        },
      ],
      ...group,
    },
  ],
});

/** A job of one task of any driver, with enough memory for a JVM or a small virtual machine. */
export const programJob = (ID: string, Driver: string, Config: Spec, cpu: Spec): Spec =>
  scriptJob(ID, Driver, '', {
    Tasks: [dockerTask('main', '', { Driver, Config, Resources: { ...cpu, MemoryMB: 256 } })],
  });

/** For a group that stays wanted while its client is away. Each release of Nomad ignores one of the two. */
export const SURVIVES = { MaxClientDisconnect: seconds(3600), Disconnect: { LostAfter: seconds(3600) } };

export const PRESTART = { Lifecycle: { Hook: 'prestart' } };
export const SIDECAR = { Lifecycle: { Hook: 'prestart', Sidecar: true } };
export const POSTSTOP = { Lifecycle: { Hook: 'poststop' } };

/** Answers with its allocation's ID, and exits when it cannot have its port. */
export const serve = (port: number) =>
  `mkdir -p /www; echo $NOMAD_ALLOC_ID >/www/index.html; trap exit TERM INT; httpd -f -p ${port} -h /www & wait $!`;

export interface WebOptions {
  /** `portmap` is Docker's own port map. */
  network?: 'bridge' | 'host' | 'portmap' | `cni/${string}`;
  job?: Spec;
  group?: Spec;
  task?: Spec;
  /** In place of the prestart task that exits at once. */
  others?: Spec[];
}

/** A job whose leader answers on a static port. */
export function webJob(ID: string, port: number, options: WebOptions = {}): Spec {
  const { network = 'bridge', others = [dockerTask('init', 'true', PRESTART)] } = options;
  const inner = network === 'host' ? port : 80;
  const Mode = network === 'portmap' ? 'host' : network;
  const config = { host: { network_mode: 'host' }, portmap: { ports: ['http'] } }[network as string];
  const isSystem = options.job?.Type === 'system';
  const group = {
    Name: 'web',
    Networks: [{ Mode, ReservedPorts: [{ Label: 'http', Value: port, To: inner }] }],
    ReschedulePolicy: isSystem ? undefined : { Delay: seconds(5), DelayFunction: 'constant', Unlimited: true },
    Tasks: [dockerTask('httpd', serve(inner), { Leader: true, ...options.task }, config), ...others],
    ...options.group,
  };
  return { ID, Datacenters: ['dc1'], TaskGroups: [group], ...options.job };
}

/** The same job, placed only on the node with this ID. */
export const onNode = (node: string, job: Spec): Spec => ({
  ...job,
  Constraints: [{ LTarget: '${node.unique.id}', Operand: '=', RTarget: node }],
});

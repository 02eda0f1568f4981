// The name, options and help text of each command. A command's code is loaded only when it runs.
import { type Key, KEYS } from '../../pkg/config/settings.ts';
import type { Fleet, Invocation } from './invocation.ts';

export interface CommandSpec {
  readonly usage: string;
  readonly help: string;
  /** The settings that it takes, and those of them that its help shows. */
  readonly keys: readonly Key[];
  readonly shown?: readonly Key[];
  /** Its own options: flags and help. */
  readonly options?: readonly (readonly [string, string])[];
  /** What follows `allocgc`, and what that does. */
  readonly examples: readonly (readonly [string, string])[];
  /** Returns the exit status. */
  readonly act?: (call: Invocation) => Promise<number>;
  /** The same with `--fleet`. A command that has no `act` always works on the fleet. */
  readonly onFleet?: (call: Invocation, fleet: Fleet) => Promise<number>;
}

const SERVING: readonly Key[] = ['mode', 'metricsListen', 'maxObjects', 'keepCollected', 'heartbeat'];
const ELECTION: readonly Key[] = ['leaseName', 'leaseDuration', 'forgetAfter'];
const HOST: readonly Key[] = [
  'nomadDataDir',
  'nomadAllocDir',
  'nomadConfig',
  'podmanSockets',
  'kubeletRoot',
  'criEndpoint',
  'verdictTokenFile',
];
const allBut = (...left: readonly Key[]): Key[] => KEYS.filter((key) => !left.includes(key));

/** All commands except `run` and `controller` take the same settings, so that a script can pass one set to all. */
export const PASS_KEYS = allBut(...SERVING, ...ELECTION);
const LEDGER = { keys: PASS_KEYS, shown: ['output', 'stateDir'] } as const;
const STORE_KEYS = ['kubeconfig', 'nomadTokenFile', 'fleetNamespace'] as const;
const LEDGER_OR_FLEET = { keys: PASS_KEYS, shown: [...LEDGER.shown, ...STORE_KEYS] } as const;

const CONTEXT = ['--context <name>', "the cluster, as a context of kubectl's kubeconfig"] as const;
const FLEET = [
  ['--fleet', 'work on the whole fleet, from any machine and without root'],
  ['--node <name>', 'with --fleet, only the node with this name or ID'],
  CONTEXT,
] as const;
export const WHY = ['--reason <text>', 'say why, for other operators and for the audit log'] as const;
export const WATCH = ['-w, --watch', 'keep running, and print each change'] as const;

const FILTERS = [
  ['--reason <reasons>', 'show only these reasons, such as Forgotten'],
  ['--kind <kinds>', 'show only owners with a resource of these kinds, such as ip-lease'],
  ['-n, --namespace <names>', 'show only owners in these namespaces'],
  WATCH,
] as const;
export const GET_FILTERS = [['--phase <phases>', 'show only these phases, such as Held'], ...FILTERS] as const;

export const GROUPS: Readonly<Record<string, readonly CommandSpec[]>> = {
  'Inspect:': [
    {
      usage: 'explain [owner|path]',
      help: 'Show which workload owns a port, address, process or path, and what allocgc will do with it. With pod/NAME or pvc/NAME, show why that is stuck',
      keys: PASS_KEYS,
      options: [
        ['--port <port>', 'explain a port of this host'],
        ['--ip <address>', "explain a workload's IP address"],
        ['--pid <pid>', 'explain a process'],
        ['-n, --namespace <name>', "the namespace of the pod or claim; that of kubectl's context by default"],
        ...FLEET,
      ],
      examples: [
        ['explain --port 8080', 'show what uses the port, and how to free it'],
        ['explain 93a172fc', 'give the start of an allocation, task, pod or container ID'],
        ['explain /run/netns/NAME', 'give the path of a namespace, mount, lease or directory'],
        ['explain --fleet --port 8080', 'find the node on which a leak has the port'],
        ['explain pod/web-0 -n shop', 'show why a pod is stuck, from any machine and without root'],
      ],
      act: async (call) => (await import('./explain.ts')).explain(call),
      onFleet: async (call, fleet) => (await import('./fleet/explain.ts')).explain(call, fleet),
    },
    {
      usage: 'scan',
      help: 'Check this node for leaks now, without changing anything',
      keys: PASS_KEYS,
      examples: [['scan -o wide', 'show full IDs, every resource and every idle helper']],
      act: async (call) => (await import('./scan.ts')).scan(call),
    },
    {
      usage: 'get [owner...]',
      help: 'List current leaks and findings, and recently collected leaks',
      keys: PASS_KEYS,
      shown: [...LEDGER_OR_FLEET.shown, 'source'],
      options: [...GET_FILTERS, ...FLEET],
      examples: [
        ['get --phase Held', 'list the leaks that allocgc is holding back'],
        ['get --watch', 'follow each leak until it is collected'],
        ['get --fleet', 'list the leaks of every node'],
      ],
      act: async (call) => (await import('./get.ts')).get(call),
      onFleet: async (call, fleet) => (await import('./fleet/get.ts')).get(call, fleet),
    },
    {
      usage: 'nodes',
      help: "List the fleet's agents and controllers, and whether each is blind, paused, braked or silent",
      keys: PASS_KEYS,
      shown: ['output', ...STORE_KEYS],
      options: [['--node <name>', 'only the node with this name or ID'], CONTEXT, WATCH],
      examples: [
        ['nodes', "read the agents' reports from Nomad"],
        ['nodes --kubeconfig ~/.kube/config', 'read them from Kubernetes'],
      ],
      onFleet: async (call, fleet) => (await import('./fleet/nodes.ts')).nodes(call, fleet),
    },
    {
      usage: 'history [owner...]',
      help: 'List what was stopped and removed, from the audit log',
      ...LEDGER,
      shown: [...LEDGER.shown, 'source'],
      options: [
        ['--since <duration>', 'show only steps within this time, such as 1h'],
        ['--commands', "list operators' commands in place of steps"],
        ...FILTERS,
      ],
      examples: [
        ['history --since 1h', 'list the steps of the past hour'],
        ['history 93a172fc -o wide', "list one owner's steps, with the evidence"],
        ['history --commands', 'show who approved, held or paused, and why'],
      ],
      act: async (call) => (await import('./history.ts')).history(call),
    },
    {
      usage: 'doctor',
      help: 'Check that allocgc can work here, and show how to fix each problem',
      keys: PASS_KEYS,
      options: [
        [
          '--print-policy [for]',
          'print a minimal ACL policy: agent (default), controller or operator for Nomad, or consul',
        ],
      ],
      examples: [
        ['doctor --print-policy | nomad acl policy apply allocgc -', ''],
        ['doctor --print-policy operator | nomad acl policy apply allocgc-operator -', ''],
        ['doctor --print-policy consul | consul acl policy create -name allocgc -rules -', ''],
      ],
      act: async (call) => (await import('./doctor.ts')).doctor(call),
    },
  ],
  'Control removal:': [
    {
      usage: 'sweep [owner...]',
      help: 'Remove leaks after their grace period. With full owner IDs, approve and remove only those leaks',
      keys: PASS_KEYS,
      options: [['--dry-run', 'print the steps, and change nothing']],
      examples: [
        ['sweep --dry-run', 'see the steps first'],
        ['sweep 93a172fc-5e0b-41c6-a3d8-7b1f02c94e6d', 'approve and remove this leak'],
      ],
      act: async (call) => (await import('./sweep.ts')).sweep(call),
    },
    {
      usage: 'approve <owner...>',
      help: 'Let the agent remove these leaks now, in any mode. It needs full owner IDs',
      ...LEDGER_OR_FLEET,
      options: [WHY, ...FLEET],
      examples: [
        ['approve 93a172fc-5e0b-41c6-a3d8-7b1f02c94e6d', 'approve a leak on this node'],
        ['approve --fleet 93a172fc-5e0b-41c6-a3d8-7b1f02c94e6d', 'approve it from any machine'],
      ],
      act: async (call) => (await import('./approve.ts')).approve(call),
      onFleet: async (call, fleet) => (await import('./fleet/send.ts')).approve(call, fleet),
    },
    {
      usage: 'hold <owner...>',
      help: 'Protect the resources of these owners from removal',
      ...LEDGER_OR_FLEET,
      options: [WHY, ...FLEET],
      examples: [
        ['hold 93a172fc', 'keep it for debugging'],
        ['hold --fleet 93a172fc', 'hold it on each node that reports it'],
      ],
      act: async (call) => (await import('./hold.ts')).hold(call),
      onFleet: async (call, fleet) => (await import('./fleet/send.ts')).hold(call, fleet),
    },
    {
      usage: 'release <owner...>',
      help: 'End a hold that was set with allocgc hold',
      ...LEDGER_OR_FLEET,
      options: [WHY, ...FLEET],
      examples: [
        ['release 93a172fc', 'allow its removal again'],
        ['release --fleet 93a172fc', 'release it on each node that reports it'],
      ],
      act: async (call) => (await import('./hold.ts')).release(call),
      onFleet: async (call, fleet) => (await import('./fleet/send.ts')).release(call, fleet),
    },
    {
      usage: 'pause',
      help: 'Stop all removals on this node, or in the fleet, until you run allocgc resume',
      ...LEDGER_OR_FLEET,
      options: [WHY, ...FLEET],
      examples: [
        ['pause', 'do this before you restore the scheduler from a backup'],
        ["pause --fleet --reason 'restoring the servers'", 'stop all removals on every node'],
      ],
      act: async (call) => (await import('./hold.ts')).pause(call),
      onFleet: async (call, fleet) => (await import('./fleet/pause.ts')).pause(call, fleet),
    },
    {
      usage: 'resume',
      help: 'Allow removals again after a pause, or after the ledger was damaged',
      ...LEDGER_OR_FLEET,
      options: [
        WHY,
        ['--force', "also forget the fleet's pause and brake, on a node that has left its fleet"],
        ...FLEET,
      ],
      examples: [
        ['resume', 'allow removals again'],
        ['resume --fleet', "end the fleet's pause, and release the fleet brake"],
      ],
      act: async (call) => (await import('./hold.ts')).resume(call),
      onFleet: async (call, fleet) => (await import('./fleet/pause.ts')).resume(call, fleet),
    },
  ],
  'Run as a service:': [
    {
      usage: 'run',
      help: 'Run the node agent',
      keys: allBut(...ELECTION),
      examples: [['run --mode enforce', 'remove leaks automatically']],
      act: async (call) => (await import('./run.ts')).run(call),
    },
    {
      usage: 'controller',
      help: "Run the controller, which cleans up records on the schedulers' servers. It does not need root",
      keys: allBut(...HOST),
      examples: [['controller --state-dir ~/allocgc --listen 127.0.0.1:9754', '']],
      act: async (call) => (await import('./controller.ts')).controller(call),
    },
  ],
};

export const FIRST_STEPS: CommandSpec['examples'] = [
  ['explain --port 8080', 'find out why the port of a running job does not answer'],
  ['scan', 'list everything that was left behind on this node'],
  ['doctor', 'check the setup when allocgc reports an error'],
];

export const COMPLETION_EXAMPLES: CommandSpec['examples'] = [
  ['completion bash >> ~/.bashrc', 'turn it on for each new shell'],
  ['completion fish | source', 'turn it on in this shell'],
];

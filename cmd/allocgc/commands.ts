// What each command is called, what it takes, and what its help says. Each is loaded only when it runs.
import { type Key, KEYS } from '../../pkg/config/settings.ts';
import type { Invocation } from './invocation.ts';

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
  readonly act: (call: Invocation) => Promise<number>;
}

const SERVING: readonly Key[] = ['mode', 'metricsListen', 'reporter', 'maxObjects', 'keepCollected', 'heartbeat'];
const ELECTION: readonly Key[] = ['leaseName', 'leaseDuration', 'forgetAfter'];
const HOST: readonly Key[] = ['nomadDataDir', 'nomadAllocDir', 'kubeletRoot', 'criEndpoint', 'verdictTokenFile'];
const allBut = (...left: readonly Key[]): Key[] => KEYS.filter((key) => !left.includes(key));

/** Every command that ends takes the same settings, so that a script can pass one set to all. */
export const PASS_KEYS = allBut(...SERVING, ...ELECTION);
const LEDGER = { keys: PASS_KEYS, shown: ['output', 'stateDir'] } as const;

const FILTERS = [
  ['--reason <reasons>', 'only these verdicts or findings, such as Forgotten'],
  ['--kind <kinds>', 'only what has a resource of these kinds'],
  ['-n, --namespace <names>', 'only owners in these namespaces'],
  ['-w, --watch', 'go on, and print what changes'],
] as const;

export const GROUPS: Readonly<Record<string, readonly CommandSpec[]>> = {
  'Find out:': [
    {
      usage: 'explain [owner|path]',
      help: 'Say whose a port, address, process or path is, and what happens to it',
      keys: PASS_KEYS,
      options: [
        ['--port <port>', 'a port of this host'],
        ['--ip <address>', "a workload's address"],
        ['--pid <pid>', 'a process'],
      ],
      examples: [
        ['explain --port 8080', 'who holds the port, and how to have it back'],
        ['explain 93a172fc', "an owner, by the start of its ID or of a container's"],
        ['explain /run/netns/NAME', 'a namespace, mount, lease or directory'],
      ],
      act: async (call) => (await import('./explain.ts')).explain(call),
    },
    {
      usage: 'scan',
      help: 'Look for leaks now. Changes nothing',
      keys: PASS_KEYS,
      examples: [['scan -o wide', 'with full IDs and every resource']],
      act: async (call) => (await import('./scan.ts')).scan(call),
    },
    {
      usage: 'get [owner...]',
      help: 'List leaks and findings, and what was lately collected',
      ...LEDGER,
      shown: [...LEDGER.shown, 'source'],
      options: [['--phase <phases>', 'only these phases, such as Held'], ...FILTERS],
      examples: [
        ['get --phase Held', 'what waits for you'],
        ['get --watch', 'follow each leak until it is collected'],
      ],
      act: async (call) => (await import('./get.ts')).get(call),
    },
    {
      usage: 'history [owner...]',
      help: 'List what was stopped and removed, from the audit log',
      ...LEDGER,
      shown: [...LEDGER.shown, 'source'],
      options: [['--since <duration>', 'only so recent'], ...FILTERS],
      examples: [
        ['history --since 1h', "the past hour's steps"],
        ['history 93a172fc -o wide', "one owner's, with the evidence"],
      ],
      act: async (call) => (await import('./history.ts')).history(call),
    },
    {
      usage: 'doctor',
      help: 'Check that allocgc can work here, and say what to mend',
      keys: PASS_KEYS,
      options: [['--print-policy', 'print the least Nomad ACL policy that works']],
      examples: [['doctor --print-policy | nomad acl policy apply allocgc -', '']],
      act: async (call) => (await import('./doctor.ts')).doctor(call),
    },
  ],
  'Act:': [
    {
      usage: 'sweep [owner...]',
      help: 'Wait out the grace, collect, verify. Full owner IDs limit it to them, and approve them',
      keys: PASS_KEYS,
      options: [['--dry-run', 'print the steps, and change nothing']],
      examples: [
        ['sweep --dry-run', 'see the steps first'],
        ['sweep 93a172fc-5e0b-41c6-a3d8-7b1f02c94e6d', 'collect this one now'],
      ],
      act: async (call) => (await import('./sweep.ts')).sweep(call),
    },
    {
      usage: 'hold <owner...>',
      help: 'Keep these owners, whatever their verdict',
      ...LEDGER,
      examples: [['hold 93a172fc', 'keep it for debugging']],
      act: async (call) => (await import('./hold.ts')).hold(call),
    },
    {
      usage: 'release <owner...>',
      help: 'End a hold',
      ...LEDGER,
      examples: [['release 93a172fc', 'it may be collected again']],
      act: async (call) => (await import('./hold.ts')).release(call),
    },
    {
      usage: 'pause',
      help: 'Remove nothing on this node until resumed',
      ...LEDGER,
      examples: [['pause', 'before you restore the servers']],
      act: async (call) => (await import('./hold.ts')).pause(call),
    },
    {
      usage: 'resume',
      help: 'End a pause, or accept the loss of a damaged ledger',
      ...LEDGER,
      examples: [['resume', 'leaks may be collected again']],
      act: async (call) => (await import('./hold.ts')).resume(call),
    },
  ],
  'Serve:': [
    {
      usage: 'run',
      help: 'Run the node agent',
      keys: allBut(...ELECTION),
      examples: [['run --mode enforce', 'collect leaks with nobody watching']],
      act: async (call) => (await import('./run.ts')).run(call),
    },
    {
      usage: 'controller',
      help: "Run the cluster-side loop, for what the schedulers' servers keep. Needs no root",
      keys: allBut(...HOST),
      examples: [['controller --state-dir ~/allocgc --listen 127.0.0.1:9754', '']],
      act: async (call) => (await import('./controller.ts')).controller(call),
    },
  ],
};

export const FIRST_STEPS: CommandSpec['examples'] = [
  ['explain --port 8080', 'a job runs and its port is dead: who holds it?'],
  ['scan', 'everything that was left behind here'],
  ['doctor', 'when allocgc itself complains'],
];

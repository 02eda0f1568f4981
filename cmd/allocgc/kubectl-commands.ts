// The commands that work on the cluster when the program is called as `kubectl allocgc`, with their help there.
import { type CommandSpec, GET_FILTERS, WATCH, WHY } from './commands.ts';
import { isPlugin } from './name.ts';

type Wording = Pick<CommandSpec, 'usage' | 'help' | 'options' | 'examples'>;

const CONTEXT = ['--context <name>', "the context of the kubeconfig; kubectl's current one by default"] as const;
const CLUSTER = [['--node <name>', 'only this node'], CONTEXT] as const;
const COMMAND = [WHY, ...CLUSTER] as const;
const ID = '0df8d189-6cbe-4625-be5a-d49000d227be';

export const KUBECTL_DESCRIPTION =
  "Shows why a pod or a claim is stuck, and controls allocgc's agents, in the cluster of kubectl's kubeconfig.";

export const IN_KUBECTL: Readonly<Record<string, Wording>> = {
  explain: {
    usage: 'explain [type/name]',
    help: 'Show why pod/NAME or pvc/NAME is stuck, or what allocgc will do with leak/NAME or an owner ID',
    options: [
      ['-n, --namespace <name>', 'the namespace of the pod or claim; that of the context by default'],
      ['--port <port>', 'explain the leak that has this host port'],
      ['--ip <address>', 'explain the leak that has this address'],
      ...CLUSTER,
    ],
    examples: [
      ['explain pod/web-0 -n shop', 'show why the pod does not start, or does not end'],
      ['explain pvc/data-web-0 -n shop', 'show why the claim is Pending or Terminating'],
      ['explain --port 8080', 'find the node on which a leak has the port'],
    ],
  },
  get: {
    usage: 'get [leak...]',
    help: 'List the leaks and findings of every node',
    options: [...GET_FILTERS, ['-A, --all-namespaces', 'show every namespace, which is the default'], ...CLUSTER],
    examples: [
      ['get --phase Held', 'list the leaks that allocgc is holding back'],
      ['get -n shop --watch', 'follow the leaks of one namespace'],
    ],
  },
  nodes: {
    usage: 'nodes',
    help: 'List the agents and the controller, and whether each is blind, paused, braked or silent',
    options: [WATCH, ...CLUSTER],
    examples: [['nodes --context production', "list another cluster's agents"]],
  },
  approve: {
    usage: 'approve <leak...>',
    help: 'Let the agents remove these leaks now, in any mode. Give full owner IDs, or the names of Leak objects',
    options: COMMAND,
    examples: [[`approve ${ID}`, 'approve the leak of the pod with this UID']],
  },
  hold: {
    usage: 'hold <leak...>',
    help: 'Protect these leaks from removal',
    options: COMMAND,
    examples: [['hold 0df8d189', 'keep it for debugging']],
  },
  release: {
    usage: 'release <leak...>',
    help: 'End a hold that was set with kubectl allocgc hold',
    options: COMMAND,
    examples: [['release 0df8d189', 'allow its removal again']],
  },
  pause: {
    usage: 'pause',
    help: 'Stop all removals in the cluster, or on one node, until you run kubectl allocgc resume',
    options: COMMAND,
    examples: [["pause --reason 'restoring etcd'", 'stop all removals on every node']],
  },
  resume: {
    usage: 'resume',
    help: 'Allow removals again after a pause',
    options: COMMAND,
    examples: [['resume', "end the cluster's pause, and release the fleet brake"]],
  },
};

export const KUBECTL_FIRST_STEPS: CommandSpec['examples'] = [
  ['explain pod/web-0', 'find out why a pod is stuck'],
  ['get', 'list what was left behind on every node'],
  ['nodes', 'check that every agent reports'],
];

/** Under kubectl, a command that can work on the cluster always does. */
export const isOnCluster = (name: string): boolean => isPlugin() && Object.hasOwn(IN_KUBECTL, name);

// What `doctor` tells the operator to do when a pass is blind.
import type { Blindness, BlindReason } from '../model/reason.ts';

const VARIABLES = 'sudo drops environment variables: use sudo -E, or put them in /etc/allocgc/agent.env.';
const CONNECTING: Readonly<Record<string, string>> = {
  nomad: `Set NOMAD_ADDR, the NOMAD_* variables for TLS, and a NOMAD_TOKEN with the policy from \`allocgc doctor --print-policy\`. ${VARIABLES}`,
  swarm: `Give this swarm's managers with --swarm-manager, and their certificates with DOCKER_CERT_PATH. ${VARIABLES}`,
  kubernetes:
    "Give a --kubeconfig that may read pods, nodes and the namespace kube-system, and this Node's --node-name.",
};
/** The settings that choose a source's cluster. */
const CHOOSING: Readonly<Record<string, string>> = {
  nomad: 'NOMAD_ADDR and NOMAD_REGION',
  swarm: '--swarm-manager',
  kubernetes: '--kubeconfig and --node-name',
};

export function remedyFor({ reason }: Blindness, source: string): string {
  const connect = CONNECTING[source] ?? 'Check the address and the credentials of the scheduler.';
  const choose = `Point ${CHOOSING[source] ?? 'allocgc'} at the cluster that this node belongs to.`;
  const remedies: Record<BlindReason, string> = {
    Unreachable: connect,
    Forbidden: connect,
    NoCredentials: connect,
    NotManager: connect,
    WrongNode: connect,
    OtherCluster: `${choose} If the node has really moved, or its servers were rebuilt, start with an empty --state-dir. That discards every hold.`,
    UnknownNode: `${choose} If the node is new, wait until it has registered.`,
    Timeout: 'Check the load on this host and on the servers, and the network between them.',
    RateLimited: "allocgc waits as long as the server asks. If this continues, raise the server's limit or --interval.",
    NoLeader: 'Restore a quorum of the servers. Until then, nothing is removed.',
    StaleReply: 'Connect to the servers directly, not through a cache or a proxy that allows stale reads.',
    UnexpectedReply: "Check that the address is that of the scheduler's API.",
    ReportsUnreadable: "Allow the controller's account to list leaks and nodereports, and check the API server.",
    NotRoot: 'Run allocgc with sudo.',
    OutsideHost: "Run allocgc in the host's PID and network namespaces.",
    HostUnreadable: 'Make that path readable for root.',
    FirewallUnreadable: 'Run `iptables-save` and `nft list tables` on the host, and fix the error that either prints.',
    RuntimeDown: 'Start the container runtime, or give its socket with DOCKER_HOST or --cri-endpoint.',
    WrongRuntime: "Set --cri-endpoint to the kubelet's containerRuntimeEndpoint, or leave the flag out.",
    NoNodeId: 'Start the scheduler on this node once, or leave it out of --source.',
    ClientStarting: 'The Nomad client is starting. Try again in a moment.',
    Locked: 'Wait until the other allocgc process on this host has finished its removals.',
    LedgerUnreadable: 'Check the permissions and the disk of --state-dir.',
    LedgerUnwritable: 'Check the permissions and the free space of --state-dir.',
    NotLeader: 'Another replica of the controller is the leader. Check that replica instead.',
    Paused: 'To allow removals again, run `allocgc resume`.',
    Error: 'Fix the cause that the message names, and run `allocgc doctor` again.',
  };
  return remedies[reason];
}

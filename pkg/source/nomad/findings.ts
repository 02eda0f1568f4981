import { programOf } from '../../host/processes.ts';
import type { Process } from '../../model/kinds/runtime.ts';
import { isRunning } from '../../model/owner.ts';
import type { Finding } from '../../model/reason.ts';
import { isLive } from '../../model/resource.ts';
import type { AllocationOnHost } from './attribute.ts';
import { EXECUTOR_DRIVERS, groupOf, isWanted, networkMode, portsOf } from './record.ts';
import type { Allocation } from './schema.ts';
import { shutdownOf } from './shutdown.ts';

/** How long a record must have been unchanged, beyond what a shutdown may take, before its state counts as lasting. */
const QUIET_MS = { network: 5000, leader: 30_000, stopping: 5 * 60_000 };

interface Case {
  readonly record: Allocation;
  readonly onHost: AllocationOnHost;
  /** Time since the record last changed, by the server's own clock. */
  readonly quietMs: number;
  readonly budgetMs: number;
}

const command = (verb: string, { Namespace, ID }: Allocation): string =>
  `\`nomad alloc ${verb} -namespace ${Namespace} ${ID}\``;

/** The tasks that have yet to end. */
function unfinished(record: Allocation, poststop: boolean): string[] {
  return (groupOf(record)?.Tasks ?? [])
    .filter(
      ({ Name, Lifecycle }) =>
        (Lifecycle?.Hook === 'poststop') === poststop && record.TaskStates?.[Name]?.State !== 'dead',
    )
    .map(({ Name }) => Name);
}

function deadLeader({ record, quietMs, budgetMs }: Case): Finding | undefined {
  const leader = groupOf(record)?.Tasks.find(({ Leader }) => Leader)?.Name;
  const survivors = unfinished(record, false);
  const isDead = leader !== undefined && record.TaskStates?.[leader]?.State === 'dead';
  if (!isWanted(record) || !isDead || survivors.length === 0 || !(quietMs > budgetMs + QUIET_MS.leader))
    return undefined;
  const message = `its leader ${leader} is dead, and ${survivors.join(', ')} still runs; ${command('stop', record)} replaces it`;
  return { reason: 'DeadLeader', message };
}

function networkFault({ record, onHost }: Case): string | undefined {
  const held = onHost.namespaces.flatMap(({ addresses }) => addresses);
  if (onHost.namespaces.length > 0 && held.length === 0) return 'its network namespace has no address';
  const leases = onHost.resources.filter((resource) => resource.kind === 'ip-lease');
  const stale = leases.find(({ address }) => !held.includes(address));
  if (stale) return `it has a lease on ${stale.address}, which its network namespace does not hold`;
  const forwards = onHost.resources.some((one) => one.kind === 'iptables' && one.ports?.length);
  return portsOf(record).length > 0 && !forwards ? 'no rule forwards its ports' : undefined;
}

/** Only Nomad's own bridge has a shape that we can be sure of. */
function brokenNetwork(found: Case): Finding | undefined {
  const { record, onHost, quietMs } = found;
  const settled =
    isWanted(record) && record.ClientStatus === 'running' && isRunning(onHost) && quietMs > QUIET_MS.network;
  const fault = settled && networkMode(record) === 'bridge' ? networkFault(found) : undefined;
  if (fault === undefined) return undefined;
  return { reason: 'BrokenNetwork', message: `${fault}; ${command('stop', record)} replaces it` };
}

/** A poststop task has no deadline, so it is never late. */
function stuckStopping({ record, quietMs, budgetMs }: Case): Finding | undefined {
  const late = unfinished(record, false);
  if (isWanted(record) || late.length === 0 || !(quietMs > 2 * budgetMs + QUIET_MS.stopping)) return undefined;
  const message = `${late.join(', ')} should have stopped long ago; ${command('status', record)} shows why it has not`;
  return { reason: 'StuckStopping', message };
}

/** A task's processes are younger than its executor. One that is older, or has none, is left from an earlier run. */
function strayProcess({ record, onHost: { resources, helpers } }: Case): Finding | undefined {
  const isStray = ({ task, started, follower }: Process): boolean =>
    !follower &&
    groupOf(record)?.Tasks.some(({ Name, Driver }) => Name === task && EXECUTOR_DRIVERS.includes(Driver)) === true &&
    !helpers.some((helper) => helper.role === 'executor' && helper.task === task && helper.process.started <= started);
  const strays = resources.filter((one): one is Process => one.kind === 'process' && isLive(one)).filter(isStray);
  if (!isWanted(record) || strays.length === 0) return undefined;
  const named = strays.map((one) => `process ${one.pid} (${programOf(one)}) of task ${one.task ?? ''}`).join(', ');
  const pids = strays.map(({ pid }) => pid).join(' ');
  const message = `${named} has outlived its executor, and may keep a port that the task needs to restart; run \`kill ${pids}\` to end it`;
  return { reason: 'StrayProcess', message };
}

/** What is wrong with an allocation that is kept. None of it is ever acted on. */
export function findingsOf(record: Allocation, serverTimeMs: number, onHost: AllocationOnHost): Finding[] {
  const quietMs = serverTimeMs - (record.ModifyTime ?? Infinity) / 1e6;
  const found = { record, onHost, quietMs, budgetMs: shutdownOf(record)?.budgetMs ?? 0 };
  return [deadLeader, brokenNetwork, stuckStopping, strayProcess].flatMap((find) => find(found) ?? []);
}

import { hash } from 'node:crypto';
import type { ResourceRef } from '../model/kinds/common.ts';
import { isAgentService } from '../model/kinds/consul.ts';
import { awaitsApproval, type Entry, isOpenLeak, type Ledger, notableOwners, type Status } from '../model/ledger.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import { type Kind, refOf } from '../model/resource.ts';
import { briefly, clip, inWholeSeconds, printable, shortId } from '../model/text.ts';
import type { PassResult } from '../reconcile/source-planner.ts';
import { adviceOn, type Commands, onNode } from './advice.ts';
import { API_VERSION } from './api-group.ts';
import type { Condition, Leak } from './objects.ts';

const MAX_NAME = 256;
const MAX_MESSAGE = 1024;
const CONTROLLERS_KINDS: readonly string[] = ['service', 'csi-claim'] satisfies Kind[];

const isControllers = (one: ResourceRef): boolean => CONTROLLERS_KINDS.includes(one.kind) && !isAgentService(one);

/** A Kubernetes name that is unique in a cluster, also for owners such as `address-172.26.64.9` that every node may have. */
function nameOf(node: string, owner: Owner, status: Status): string {
  // A stranded attachment has its finding's name in every phase, since programs may know it by that name.
  const isFinding = status.reason === 'StrandedAttachment' || (status.phase === 'Reported' && !awaitsApproval(status));
  const finding = isFinding ? status.reason : '';
  const digest = hash('sha256', JSON.stringify([node, ownerKey(owner), finding]));
  const readable = `${owner.source}-${owner.id}`
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 50);
  return `${readable.replace(/-$/, '')}-${digest.slice(0, 8)}`;
}

function conditionsOf({ phase, because, since }: Status, message: string): Condition[] {
  const condition = (type: string, holds: boolean): Condition => ({
    type,
    status: holds ? 'True' : 'False',
    reason: because,
    message: holds ? message : '',
    lastTransitionTime: since,
  });
  return [
    condition('Confirmed', ['Confirmed', 'Collecting', 'Collected', 'Failed'].includes(phase)),
    condition('Held', phase === 'Held'),
    condition('Collected', phase === 'Collected'),
  ];
}

function dueAtOf({ phase, because, since, dueAt }: Status): string | undefined {
  const isDue = ['Confirmed', 'Collecting', 'Failed'].includes(phase) && because !== 'NotCollected';
  const time = isDue ? since : phase === 'Suspected' ? dueAt : undefined;
  return time && inWholeSeconds(time);
}

/** The commands for a leak that is read somewhere else than on its node, by its name and its owner's ID. */
export type CommandsFor = (leak: string, id: string) => Commands;

function toLeak(
  node: string,
  { owner, hold, wait }: Omit<Entry, 'statuses'>,
  status: Status,
  commandsFor?: CommandsFor,
): Leak {
  const name = nameOf(node, owner, status);
  const flags = status.resources.some(isControllers) ? ' --controller' : '';
  const commands = commandsFor?.(name, owner.id) ?? onNode(owner.id, (words) => `allocgc ${words}${flags}`);
  const advice = adviceOn(status, wait !== undefined, commands);
  const message = clip(status.message, MAX_MESSAGE) + (advice ? `; ${advice}` : '');
  const brief = (text: string): string => printable(clip(text, 40));
  const inForce = { approved: wait?.approval !== undefined, hold: hold === true };
  return {
    apiVersion: API_VERSION,
    kind: 'Leak',
    metadata: { name },
    spec: {
      node,
      owner: { ...owner, name: owner.name && clip(owner.name, MAX_NAME) },
      ...inForce,
    },
    status: {
      phase: status.phase,
      reason: status.reason,
      message,
      heldBy: status.phase === 'Held' ? status.because : status.heldBy,
      firstSeen: status.firstSeen,
      dueAt: dueAtOf(status),
      resources: status.resources.map((resource) => ({ ...resource, detail: clip(resource.detail, MAX_NAME) })),
      ports: status.ports && [...status.ports],
      ...inForce,
      releases: [...(status.releases ?? [])],
      brief: {
        id: printable(shortId(owner.id)),
        workload: brief(owner.name ?? '-'),
        owner: brief(owner.name ?? shortId(owner.id)),
        resources: briefly(status.resources),
      },
      conditions: conditionsOf(status, message),
    },
  };
}

/** The ledger's leaks and findings, and those of `collected` that have not come back. */
export function leaksOf(
  node: string,
  ledger: Ledger,
  collected: Ledger['collected'] = [],
  commandsFor?: CommandsFor,
): Leak[] {
  const isBack = (status: Status): boolean => isOpenLeak(status) || awaitsApproval(status);
  const stillGone = collected.filter(({ owner }) => !ledger.owners[ownerKey(owner)]?.statuses.some(isBack));
  return [
    ...Object.values(notableOwners(ledger)).flatMap((entry) =>
      entry.statuses.map((status) => toLeak(node, entry, status, commandsFor)),
    ),
    ...stillGone.map(({ owner, status }) => toLeak(node, { owner }, status)),
  ];
}

/** What a blind pass found on the host, and could not judge. */
export function unjudgedOf(node: string, { answers, ledger }: PassResult, wall: string): Leak[] {
  return answers
    .flatMap(({ judged }) => judged)
    .filter(({ owner, verdict }) => verdict.is === 'unknown' && !ledger.owners[ownerKey(owner)]?.statuses.length)
    .map(({ owner, verdict, resources }) =>
      toLeak(node, ledger.owners[ownerKey(owner)] ?? { owner }, {
        phase: 'Reported',
        reason: 'Unknown',
        because: verdict.is === 'unknown' ? verdict.reason : 'Finding',
        message: verdict.message,
        firstSeen: wall,
        since: wall,
        resources: resources.map(refOf),
        shadows: [],
      }),
    );
}

// Finds the owner of a port, an address, a process or a path.
import { isIP } from 'node:net';
import { isWithin } from '../host/mounts.ts';
import { programOf } from '../host/processes.ts';
import type { ProcessFacts } from '../model/kinds/runtime.ts';
import { isRunning } from '../model/owner.ts';
import { hostPortsOf, type Resource, usesOf } from '../model/resource.ts';
import { isLeak, type JudgedOwner, type ServerAnswer } from '../model/source.ts';
import { labelOf, ownerLabel } from '../model/text.ts';
import { ownersNamed } from './owners.ts';

export type Subject = { readonly title: string; readonly processes?: readonly ProcessFacts[] } & (
  | { readonly is: 'owner'; readonly text: string }
  | { readonly is: 'path'; readonly path: string }
  | { readonly is: 'port'; readonly port: number }
  | { readonly is: 'ip'; readonly address: string }
  | { readonly is: 'pid' }
);

export interface Found {
  /** In a sentence or two. */
  readonly answer: string;
  /** Leaks come first. */
  readonly owners: readonly JudgedOwner[];
}

const hasProcess = ({ resources, occupants }: JudgedOwner, { pid, started, container }: ProcessFacts): boolean =>
  resources.some(({ id }) => id === `${pid}@${started}` || id === container) ||
  occupants.some((occupant) => occupant.startsWith(`process ${pid} `));

const hasAddress = (resource: Resource, address: string): boolean =>
  ((resource.kind === 'iptables' || resource.kind === 'nftables') && resource.addresses.includes(address)) ||
  usesOf(resource).some((use) => use.is === 'address' && use.address === address);

function ownersOf(subject: Subject, all: readonly JudgedOwner[]): JudgedOwner[] {
  const having = (matches: (resource: Resource) => boolean): JudgedOwner[] =>
    all.filter(({ resources }) => resources.some(matches));
  if (subject.is === 'owner') {
    const text = subject.text.trim();
    const candidates = [
      ownersNamed(text, all),
      all.filter(({ owner, traits }) => [owner.name, traits?.job].includes(text) && !owner.id.includes('/')),
      having(({ kind, id }) => kind === 'container' && text.length >= 6 && id.startsWith(text)),
    ];
    return candidates.find(({ length }) => length > 0) ?? [];
  }
  if (subject.is === 'path') {
    const holders = having(({ id }) => id.startsWith('/') && isWithin(subject.path, id));
    return holders.length > 0 ? holders : all.filter(({ owner }) => subject.path.includes(owner.id));
  }
  const holders = having(
    (resource) =>
      (subject.is === 'port' && hostPortsOf(resource).some(({ port }) => port === subject.port)) ||
      (subject.is === 'ip' && hasAddress(resource, subject.address)),
  );
  const users = all.filter((one) => subject.processes?.some((process) => hasProcess(one, process)));
  return [...new Set([...holders, ...users])];
}

function describe(judged: JudgedOwner): string {
  const { owner, verdict } = judged;
  const name = ownerLabel(owner);
  if (verdict.is === 'unwanted' && !isLeak(judged)) return `${name}, which has ended and is no leak`;
  if (verdict.is === 'unwanted')
    return `${name}, a leaked ${verdict.noun}${isRunning(judged) ? ' that still runs' : ''}`;
  return `${name}, ${verdict.is === 'unknown' ? 'whose state allocgc cannot determine now' : `which is ${verdict.reason}`}`;
}

/** Undefined when the host shows no such thing at all. */
export function findSubject(subject: Subject, answers: readonly ServerAnswer[]): Found | undefined {
  const all = answers.flatMap(({ judged }) => judged);
  const holders = ownersOf(subject, all);
  const leaks = holders.filter(isLeak);
  const { title, processes: [process] = [] } = subject;
  const stranger = process && `process ${process.pid} (${programOf(process)}), which is no workload's`;
  if (subject.is !== 'port') {
    const owners = [...new Set([...leaks, ...holders])];
    const verb = subject.is === 'owner' ? 'is' : 'belongs to';
    if (owners.length > 0) return { answer: `${title} ${verb} ${owners.map(describe).join('; and ')}.`, owners };
    return stranger ? { answer: `${title} leads to ${stranger}. allocgc leaves it alone.`, owners } : undefined;
  }

  // A wanted owner has rules for its port even while a leak's come first, so a leak is the answer where there is one.
  const owners = leaks.length > 0 ? leaks : holders;
  const given = answers
    .flatMap(({ claims }) => claims)
    .filter(({ ports }) => ports.some(({ port }) => port === subject.port))
    .filter(({ by }) => !owners.some(({ owner }) => owner.id === by))
    .map(({ by, workload }) => ` It should lead to ${labelOf(by, workload)}.`);
  const held = owners.length > 0 ? owners.map(describe).join('; and ') : stranger;
  if (!held && given.length === 0) return undefined;
  return { answer: `${title} is held by ${held ?? 'nobody'}.${given.join('')}`, owners };
}

export function notFound(subject: Subject): string {
  const { title } = subject;
  if (subject.is === 'port')
    return `${title} is held by nobody: no process listens on it, and no workload's rule forwards it.`;
  if (subject.is !== 'owner') return `${title} belongs to nothing that allocgc sees on this node.`;
  const { text } = subject;
  const flag = /^:?\d{1,5}$/.test(text) ? '--port' : isIP(text) ? '--ip' : undefined;
  const hint = flag ? `Did you mean ${flag} ${text}?` : '`allocgc history` lists those that were collected.';
  return `no owner on this node has the ID, name or container ${title}. ${hint}`;
}

// Which sources and resource kinds the scenarios that passed have seen allocgc deal with.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { KINDS } from '../../pkg/model/resource.ts';
import type { Leak } from '../../pkg/report/objects.ts';
import { sharedFolder } from './tools.ts';

export type Role = 'node' | 'controller';

/** The controller cannot remove anything from a swarm. */
const SOURCES = [
  'node nomad: removed',
  'node swarm: removed',
  'node kubernetes: removed',
  'controller nomad: removed',
  'controller swarm: reported',
  'controller kubernetes: removed',
];

/** Nomad refuses to release a CSI claim, so a report is all that a real server lets allocgc do. */
const REQUIRED = [
  ...SOURCES,
  ...Object.entries(KINDS).map(
    ([kind, { removed }]) => `${kind}: ${removed === 'never' || kind === 'csi-claim' ? 'reported' : 'removed'}`,
  ),
];

const file = () => `${sharedFolder()}/covered-${process.env.STACK}`;
const seen = new Set<string>();

/**
 * A Collected leak lists only what allocgc removed itself and then found gone. The audit log would show less: its
 * lines are written before each step, whether or not that succeeds.
 */
export function noteLeaks(role: Role, leaks: readonly Leak[]): void {
  for (const { spec, status } of leaks) {
    const how = status.phase === 'Collected' ? 'removed' : 'reported';
    for (const { kind } of status.resources) seen.add(`${role} ${spec.owner.source}: ${how}`).add(`${kind}: ${how}`);
  }
}

/** At the end of each scenario. What a failed one saw does not count. */
export function keepCoverage(passed: boolean): void {
  mkdirSync(sharedFolder(), { recursive: true });
  if (passed) appendFileSync(file(), [...seen, ''].join('\n'));
  seen.clear();
}

/** What no scenario of this run has covered on the current stack. */
export function uncovered(): string[] {
  const covered = existsSync(file()) ? readFileSync(file(), 'utf8').split('\n') : [];
  return REQUIRED.filter((one) => !covered.includes(one));
}

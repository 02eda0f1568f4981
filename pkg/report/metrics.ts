import { Counter, Gauge, type GaugeConfiguration, Histogram, Registry } from 'prom-client';
import type { Clock } from '../model/clock.ts';
import {
  isBraking,
  isFleetBraked,
  isFleetPaused,
  isOpenLeak,
  type Ledger,
  notableOwners,
  openLeaks,
  overdueLeaks,
  PHASES,
  type Status,
} from '../model/ledger.ts';
import { FINDING_REASONS, LEAK_REASONS } from '../model/reason.ts';
import { blindness } from '../model/source.ts';
import { causeOf } from '../model/verdict.ts';
import type { Listener } from '../reconcile/reconciler.ts';
import { OthersRemovals } from './removals.ts';

/** The series that exist at 0, so that an alert has something to compare with. */
const OPEN_PHASES = PHASES.filter((phase) => phase !== 'Collected' && phase !== 'Reported');

export interface MetricsInfo {
  readonly version: string;
  readonly mode: string;
  readonly sources: readonly string[];
  readonly kinds: readonly string[];
}

export interface Metrics {
  readonly registry: Registry;
  readonly listener: Listener;
  /** Drops what passes have seen, for a controller that no longer makes them. */
  forget(): void;
}

type Description = Pick<GaugeConfiguration<string>, 'name' | 'help' | 'labelNames' | 'registers'>;

function named(registry: Registry, name: string, help: string, labelNames: string[] = []): Description {
  return { name: `allocgc_${name}`, help, labelNames, registers: [registry] };
}

/** No label ever holds an owner's ID, or any text from outside. */
export function createMetrics(info: MetricsInfo, clock: Clock): Metrics {
  const registry = new Registry();
  const gauge = (name: string, help: string, labels?: string[]): Gauge => {
    const made = new Gauge(named(registry, name, help, labels));
    // prom-client starts a gauge without labels at 0, which would be a guess.
    if (!labels) made.remove();
    return made;
  };

  const resources = gauge('leaked_resources', 'Resources that leaks still have.', ['source', 'kind']);
  const leaks = gauge('leaks', 'Unwanted workloads that still have resources.', ['source', 'phase', 'reason']);
  const findings = gauge('findings', 'Problems that are reported, but not removed.', ['source', 'reason']);
  const shadowed = gauge('shadowed_ports', 'Host ports that a leak takes from a wanted owner.');
  const oldest = gauge('oldest_leak_age_seconds', 'Time since the oldest leak was first seen.');
  const overdue = gauge('overdue_leaks', 'Leaks past their grace that no operator keeps with a hold or a pause.');
  const overduePorts = gauge('overdue_shadowed_ports', 'Host ports that an overdue leak takes from a wanted owner.');
  const overdueAge = gauge('oldest_overdue_leak_age_seconds', 'Time since the oldest overdue leak was first seen.');
  const paused = gauge('paused', '1 while an operator has paused this node.');
  const brake = gauge('brake_engaged', '1 while the brake holds a leak.');
  const fleetPaused = gauge('fleet_paused', '1 while this process obeys a pause of the whole fleet.');
  const fleetBrake = gauge('fleet_brake_engaged', '1 while this process obeys the fleet brake.');
  const blind = gauge('blind', '1 while the host, the scheduler or Consul cannot be read.', ['source', 'reason']);
  const success = gauge('last_success_timestamp_seconds', 'When the last pass that was not blind ended.');
  const removals = 'Removals that this process attempted, and those that a sweep on the same node made.';
  const collected = new Counter(named(registry, 'collected_resources_total', removals, ['kind', 'result']));
  const cleared = new Counter(named(registry, 'suspects_cleared_total', 'Suspected owners that were wanted again.'));
  const duration = new Histogram({
    ...named(registry, 'reconcile_duration_seconds', 'Time that a pass took.'),
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60],
  });
  gauge('info', "The agent's version and mode.", ['version', 'mode']).labels(info.version, info.mode).set(1);
  for (const kind of info.kinds) for (const result of ['success', 'error']) collected.inc({ kind, result }, 0);

  /** Sources that have had a good pass. Until then a zero would be a guess. */
  const sighted = new Set<string>();
  const blindSeries = new Map(info.sources.map((source) => [source, new Set(['Unreachable'])]));

  /** By source, the optional daemon that it has once failed to list. Other nodes have no series for it. */
  const daemons = new Map<string, string>();

  let others = new OthersRemovals();
  /** A controller's last command may be taken after its term has ended. */
  let standsBy = false;

  const portsOf = (statuses: readonly Status[]): number => new Set(statuses.flatMap(({ shadows }) => shadows)).size;
  const ageOfOldest = (statuses: readonly Status[]): number =>
    statuses.reduce((most, { firstSeen }) => Math.max(most, clock.wall() - Date.parse(firstSeen)), 0) / 1000;

  const setBlind = (source: string, now: string | undefined): void => {
    const reasons = blindSeries.get(source) ?? new Set();
    if (now !== undefined) reasons.add(now);
    for (const reason of reasons) blind.set({ source, reason }, Number(reason === now));
  };

  // The ledger keeps what a blind pass cannot see, so the counts stay as they were.
  const count = (ledger: Ledger): void => {
    for (const one of [resources, leaks, findings]) one.reset();
    for (const source of sighted) {
      for (const kind of info.kinds) resources.set({ source, kind }, 0);
      for (const phase of OPEN_PHASES) for (const reason of LEAK_REASONS) leaks.set({ source, phase, reason }, 0);
      for (const reason of FINDING_REASONS) findings.set({ source, reason }, 0);
    }
    for (const { owner, statuses } of Object.values(notableOwners(ledger))) {
      const { source } = owner;
      for (const status of statuses) {
        if (!isOpenLeak(status)) findings.inc({ source, reason: status.reason });
        else {
          leaks.inc({ source, phase: status.phase, reason: status.reason });
          for (const { kind } of status.resources) resources.inc({ source, kind });
        }
      }
    }
    const open = openLeaks({ ledger }).map(({ status }) => status);
    if (sighted.size === 0 && open.length === 0) return;
    shadowed.set(portsOf(open));
    oldest.set(ageOfOldest(open));
    const late = overdueLeaks(ledger);
    overdue.set(late.length);
    overduePorts.set(portsOf(late));
    overdueAge.set(ageOfOldest(late));
    brake.set(Number(isBraking(ledger)));
  };

  const showSwitches = (ledger: Ledger): void => {
    paused.set(Number(ledger.paused));
    fleetPaused.set(Number(isFleetPaused(ledger)));
    fleetBrake.set(Number(isFleetBraked(ledger)));
  };

  const listener: Listener = {
    commanded(_, ledger) {
      if (!standsBy) showSwitches(ledger);
    },
    planned(passResult) {
      standsBy = false;
      for (const serverAnswer of passResult.answers) {
        const cause = blindness(serverAnswer);
        if (!cause) sighted.add(serverAnswer.source);
        setBlind(serverAnswer.source, cause?.reason);
        const { unseen, source } = serverAnswer;
        if (unseen) daemons.set(source, unseen.daemon);
        const daemon = daemons.get(source);
        if (daemon === undefined || serverAnswer.blind) continue;
        if (!blindSeries.has(daemon)) blindSeries.set(daemon, new Set());
        setBlind(daemon, unseen?.reason);
      }
      cleared.inc(passResult.cleared);
      showSwitches(passResult.ledger);
      for (const { kind } of others.newIn(passResult.ledger, clock.monotonic()))
        collected.inc({ kind, result: 'success' });
      count(passResult.ledger);
    },
    removed(resource, succeeded) {
      collected.inc({ kind: resource.kind, result: succeeded ? 'success' : 'error' });
      others.exclude(resource, clock.monotonic());
    },
    passed(result, durationMs) {
      duration.observe(durationMs / 1000);
      if (result instanceof Error) for (const source of info.sources) setBlind(source, causeOf(result, 'Error').reason);
      else if (!result.answers.some(blindness)) success.set(clock.wall() / 1000);
    },
  };
  const forget = (): void => {
    standsBy = true;
    sighted.clear();
    others = new OthersRemovals();
    for (const one of [resources, leaks, findings, blind]) one.reset();
    for (const one of [shadowed, oldest, overdue, overduePorts, overdueAge, brake, success]) one.remove();
    for (const one of [paused, fleetPaused, fleetBrake]) one.remove();
  };
  return { registry, listener, forget };
}

/** @param isFollowing gives undefined in a process that has no store, or stands by. It then has no series. */
export function addStoreMetrics(registry: Registry, isFollowing: () => boolean | undefined): void {
  const help = "With a store only: 1 while the fleet's pause, brake and commands can be read from it.";
  new Gauge({
    ...named(registry, 'fleet_commands_readable', help),
    collect() {
      const now = isFollowing();
      if (now === undefined) this.remove();
      else this.set(Number(now));
    },
  });
}

export function addControllerMetrics(
  registry: Registry,
  now: () => { leads: boolean; staleNodes?: ReadonlyMap<string, number> },
): void {
  new Gauge({
    ...named(registry, 'controller_leader', 'Controller only: 1 on the leader, 0 on a standby.'),
    collect() {
      this.set(Number(now().leads));
    },
  });
  new Gauge({
    ...named(registry, 'stale_node_leaks', 'Controller only: the leaks that a silent agent last reported.', ['node']),
    collect() {
      this.reset();
      for (const [node, leaks] of now().staleNodes ?? []) this.set({ node }, leaks);
    },
  });
}

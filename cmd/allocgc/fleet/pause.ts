// The commands that set the fleet's pause and brake.
import { hasOwnPause, type NodeState } from '../../../pkg/fleet/node-state.ts';
import { stdout } from '../../../pkg/host/streams.ts';
import { pauseRemarks } from '../../../pkg/inspect/fleet/nodes.ts';
import { type Answer, switchUptake } from '../../../pkg/inspect/fleet/uptake.ts';
import { isTable } from '../../../pkg/inspect/output.ts';
import {
  isEarlier,
  laterThan,
  type Origin,
  originText,
  type Switch,
  SWITCHES,
  type SwitchName,
} from '../../../pkg/model/fleet.ts';
import { clip } from '../../../pkg/model/text.ts';
import { type Fleet, type Invocation, printRemarks } from '../invocation.ts';
import { awaitAnswers, fleetOrigin, type Outcome, printOutcomes } from './answers.ts';
import { noAgentRemarks, readFleet } from './reading.ts';
import { setNodePause } from './send.ts';

/** A forged report must not move a switch's time far into the future, since each later setting has to follow it. */
const MOST_AHEAD_MS = 24 * 3600_000;

const ENDINGS = {
  pause: { command: 'resume-fleet', title: 'fleet resumed', ended: 'it was paused' },
  brake: { command: 'release-fleet-brake', title: 'fleet brake released', ended: 'it was engaged' },
};

const answersTo = (name: SwitchName, set: Switch, nodes: readonly NodeState[], { clock }: Fleet): Answer[] =>
  nodes.map((node) => ({ node, ...switchUptake(name, set, node, clock.wall()) }));

const originIn = ({ by, at, reason }: Origin): Origin => ({ by, at, reason });

export async function pause(call: Invocation, fleet: Fleet): Promise<number> {
  if (call.options.node !== undefined) return setNodePause(call, fleet, 'pause');
  // Safety rule 9: the pause waits for no report.
  const set = await fleet.store.setSwitch('pause', { isOn: true, ...(await fleetOrigin(call, fleet)) });
  if (isTable(call.config.output)) stdout.write('fleet paused\n');
  const nodes = await awaitAnswers(fleet, (some) => answersTo('pause', set, some, fleet));
  const facts = { command: 'pause-fleet', ...originIn(set) };
  const status = printOutcomes(call, [
    { name: 'pause', facts, answers: nodes && answersTo('pause', set, nodes, fleet) },
  ]);
  if (nodes) printRemarks(noAgentRemarks({ nodes, isNarrowed: false }));
  return status;
}

interface Ending {
  readonly name: SwitchName;
  readonly ended: Switch;
  readonly set: Switch;
}

export async function resume(call: Invocation, fleet: Fleet): Promise<number> {
  if (call.options.force) throw new Error("--force clears one node's copy of the fleet's pause. Leave out --fleet.");
  if (call.options.node !== undefined) return setNodePause(call, fleet, 'resume');
  const { store, clock } = fleet;
  const [origin, view] = await Promise.all([fleetOrigin(call, fleet), readFleet(call, fleet)]);
  const endings: Ending[] = [];
  for (const name of SWITCHES) {
    const stored = view.control[name];
    // A store that was restored may be behind the agents.
    const reported = view.nodes.flatMap(({ report }) => report?.status.fleet?.[name] ?? []);
    const ended = [stored, ...reported].find((one) => one?.isOn);
    if (!ended) continue;
    const believed = reported.filter(({ at }) => Date.parse(at) < clock.wall() + MOST_AHEAD_MS);
    // A second setting would cancel approvals again, and would reach a silent agent no sooner than the first.
    const isEnded = stored && !stored.isOn && believed.every((one) => !one.isOn || isEarlier(one, stored));
    const set = isEnded ? stored : await store.setSwitch(name, laterThan(believed, { isOn: false, ...origin }));
    endings.push({ name, ended, set });
  }

  const answersIn = (some: readonly NodeState[]): Answer[] =>
    endings.flatMap(({ name, set }) => answersTo(name, set, some, fleet));
  const nodes = endings.length > 0 ? await awaitAnswers(fleet, answersIn) : undefined;
  const pausedNodes = (nodes ?? view.nodes).filter(hasOwnPause).map(({ name }) => name);
  const outcomes = endings.map(({ name, ended, set }): Outcome => ({
    title: `${ENDINGS[name].title}; ${ENDINGS[name].ended}${clip(originText(ended), 800)}`,
    name,
    facts: { command: ENDINGS[name].command, ...originIn(set), ended: originIn(ended), pausedNodes },
    answers: nodes && answersTo(name, set, nodes, fleet),
  }));
  const status = printOutcomes(call, outcomes);
  if (endings.length === 0) printRemarks(['the fleet is neither paused nor braked, so nothing was changed']);
  printRemarks([...noAgentRemarks(view), ...pauseRemarks(nodes ?? view.nodes)]);
  return status;
}

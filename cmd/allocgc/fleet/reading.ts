// How a command reads the fleet, once or for as long as it watches.
import type { NodeState } from '../../../pkg/fleet/node-state.ts';
import { inTwo } from '../../../pkg/fleet/watcher.ts';
import { gapRemarks, NO_AGENT, nodeNamed, pauseRemarks } from '../../../pkg/inspect/fleet/nodes.ts';
import type { FleetView } from '../../../pkg/inspect/fleet/recipients.ts';
import { messageOf } from '../../../pkg/model/verdict.ts';
import { fleetWarnings } from '../../../pkg/report/advice.ts';
import { type Fleet, type Invocation, printRemarks } from '../invocation.ts';
import { keepWatching, onlyNew } from '../listing.ts';
import { isPlugin } from '../name.ts';

/** A watch looks this often at what the store has sent. It asks the store nothing. */
const REDRAW_MS = 250;
const NO_AGENT_IN_CLUSTER =
  "no agent reports to this cluster. Check kubectl's context, and that allocgc's chart is installed.";

export async function readFleet({ options: { node } }: Invocation, { store, clock }: Fleet): Promise<FleetView> {
  const [all, control] = await Promise.all([store.readNodes(undefined, 'show'), store.readControl()]);
  const nodes = node === undefined ? all : [nodeNamed(node, all, clock.wall())];
  return { all, nodes, isNarrowed: node !== undefined, control };
}

export const noAgentRemarks = ({ nodes, isNarrowed }: Pick<FleetView, 'nodes' | 'isNarrowed'>): string[] =>
  (isNarrowed ? nodes.length > 0 : nodes.some(({ isController }) => !isController))
    ? []
    : [isPlugin() ? NO_AGENT_IN_CLUSTER : NO_AGENT];

/** Safety rule 4: empty only if the view has every leak. */
export const doubtsOn = (view: FleetView, wallMs: number): string[] => [
  ...noAgentRemarks(view),
  ...gapRemarks(view.nodes, wallMs),
];

export const stopsIn = ({ control, nodes }: FleetView): string[] => [...fleetWarnings(control), ...pauseRemarks(nodes)];

/** Prints what `show` returns, but each remark only when it is new. A store that cannot be read at first is an error. */
export async function watchFleet(
  call: Invocation,
  fleet: Fleet,
  show: (view: FleetView) => { text: string; remarks: string[] },
): Promise<number> {
  const first = await readFleet(call, fleet);
  const isChosen = ({ key }: NodeState): boolean => !first.isNarrowed || key === first.nodes[0]?.key;
  const end = new AbortController();
  let troubles: string[] = [];
  const changed = (trouble?: unknown): void => {
    troubles = trouble === undefined ? [] : [`what is shown may be out of date: ${messageOf(trouble)}`];
  };
  const [ofNodes, ofControl] = inTwo({ clock: fleet.clock, stop: end.signal, changed });
  const [nodes, control] = [fleet.store.followNodes(ofNodes), fleet.store.followControl(ofControl)];
  const newRemarks = onlyNew((remark: string) => remark);
  let view = first;
  return keepWatching(() => {
    const all = nodes() ?? view.all;
    view = { ...view, all, nodes: all.filter(isChosen), control: control() ?? view.control };
    const { text, remarks } = show(view);
    printRemarks(newRemarks([...troubles, ...remarks]));
    return Promise.resolve({ text, againInMs: REDRAW_MS });
  }).finally(() => end.abort());
}

import type { NodeState } from '../../../pkg/fleet/node-state.ts';
import { stdout } from '../../../pkg/host/streams.ts';
import { paint } from '../../../pkg/inspect/colour.ts';
import { renderNodes, summaryOf } from '../../../pkg/inspect/fleet/node-list.ts';
import { nameOf } from '../../../pkg/inspect/fleet/nodes.ts';
import type { FleetView } from '../../../pkg/inspect/fleet/recipients.ts';
import { Table } from '../../../pkg/inspect/table.ts';
import { fleetWarnings } from '../../../pkg/report/advice.ts';
import { type Fleet, type Invocation, printRemarks } from '../invocation.ts';
import { onlyNew } from '../listing.ts';
import { noAgentRemarks, readFleet, watchFleet } from './reading.ts';

const remarksOn = (view: FleetView): string[] => [...noAgentRemarks(view), ...fleetWarnings(view.control)];

export async function nodes(call: Invocation, fleet: Fleet): Promise<number> {
  const { clock } = fleet;
  const layout = { table: new Table(paint), watch: call.options.watch };
  const render = (some: readonly NodeState[]): string => renderNodes(some, call.config.output, clock.wall(), layout);
  if (call.options.watch) {
    const changed = onlyNew((node: NodeState) => summaryOf(node, clock.wall()));
    let before: readonly NodeState[] = [];
    return watchFleet(call, fleet, (view) => {
      const keys = new Set(view.nodes.map(({ key }) => key));
      const gone = before.filter(({ key }) => !keys.has(key)).map((node) => `${nameOf(node)} has no report any more`);
      before = view.nodes;
      return { text: render(changed(view.nodes)), remarks: [...gone, ...remarksOn(view)] };
    });
  }
  const view = await readFleet(call, fleet);
  stdout.write(render(view.nodes));
  printRemarks(remarksOn(view));
  return 0;
}

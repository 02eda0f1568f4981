import { stdout } from '../../../pkg/host/streams.ts';
import { paint } from '../../../pkg/inspect/colour.ts';
import { type FleetView, idOf } from '../../../pkg/inspect/fleet/recipients.ts';
import { isTable, renderLeaks } from '../../../pkg/inspect/output.ts';
import { Table } from '../../../pkg/inspect/table.ts';
import type { Leak } from '../../../pkg/report/objects.ts';
import { type Fleet, type Invocation, printRemarks } from '../invocation.ts';
import { leakFilterOf, leakSummary, onlyNew } from '../listing.ts';
import { isPlugin } from '../name.ts';
import { doubtsOn, readFleet, stopsIn, watchFleet } from './reading.ts';

export async function get(call: Invocation, fleet: Fleet): Promise<number> {
  const { config, options, flags } = call;
  const { clock } = fleet;
  // The sources in this machine's settings are its own agent's, and must not hide other nodes' leaks.
  const source = flags.some((flag) => flag.startsWith('--source=')) ? config.source : undefined;
  // After kubectl, `get leaks` means all of them.
  const owners = call.owners.slice(isPlugin() && /^leaks?$/.test(call.owners[0] ?? '') ? 1 : 0);
  const filterFor = (ids: readonly string[]): ((leak: Leak) => boolean) =>
    leakFilterOf({ ...call, owners: ids, config: { ...config, source } });
  // A mistake in a filter is told before the store is asked.
  filterFor(owners);
  const chosen = (view: FleetView): Leak[] =>
    view.nodes.flatMap(({ leaks }) => leaks).filter(filterFor(owners.map((text) => idOf(text, view))));
  const layout = { table: new Table(paint), isFiltered: true, isFleet: true, watch: options.watch };
  const render = (leaks: readonly Leak[]): string => renderLeaks(leaks, config.output, clock.wall(), layout);
  if (options.watch) {
    const changed = onlyNew(leakSummary);
    return watchFleet(call, fleet, (view) => ({
      text: render(changed(chosen(view))),
      remarks: [...doubtsOn(view, clock.wall()), ...stopsIn(view)],
    }));
  }

  const view = await readFleet(call, fleet);
  const [leaks, doubts] = [chosen(view), doubtsOn(view, clock.wall())];
  stdout.write(render(leaks));
  printRemarks([...doubts, ...stopsIn(view)]);
  if (doubts.length > 0) return 1;
  if (leaks.length === 0 && isTable(config.output)) printRemarks(['no leaks found']);
  return 0;
}

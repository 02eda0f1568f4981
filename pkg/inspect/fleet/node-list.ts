// What `allocgc nodes` prints.
import { hasOwnPause, type NodeState } from '../../fleet/node-state.ts';
import { clip, printable } from '../../model/text.ts';
import { API_VERSION } from '../../report/api-group.ts';
import type { Condition, NodeReport } from '../../report/objects.ts';
import { type Format, isTable, renderData } from '../output.ts';
import { ageOf, asText, type Row, Table } from '../table.ts';
import { gapsOf, nameOf } from './nodes.ts';

/** Empty for a node that works as usual. */
export function statesOf(node: NodeState, wallMs: number): string[] {
  const { brake, fleet } = node.report?.status ?? {};
  const stops = {
    paused: hasOwnPause(node),
    'fleet-paused': fleet?.pause?.isOn,
    braked: brake,
    'fleet-braked': fleet?.brake?.isOn,
  };
  return [
    ...gapsOf(node, wallMs).flatMap(({ is }) => (is === 'unlisted' ? [] : is)),
    ...Object.entries(stops).flatMap(([state, isOn]) => (isOn ? state : [])),
  ];
}

/** A report that cannot be read has only conditions in its status. */
type NodeItem = Omit<NodeReport, 'status'> & { readonly status: Partial<NodeReport['status']> };

/** The node's report, with what this reader has judged as conditions. */
function itemOf(node: NodeState, wallMs: number): NodeItem {
  const { key, name, report, stale } = node;
  const lastTransitionTime = new Date(wallMs).toISOString();
  const judged = gapsOf(node, wallMs).flatMap(({ is, message }): Condition[] => {
    const condition = { status: 'True', message: `${nameOf(node)} ${message}`, lastTransitionTime } as const;
    if (is === 'silent') return [stale ?? { type: 'Stale', reason: 'AgentSilent', ...condition }];
    return is === 'unreadable' ? [{ type: 'Unreadable', reason: 'InvalidReport', ...condition }] : [];
  });
  const [worst] = judged;
  const conditions = worst ? [{ ...worst, type: 'Ready', status: 'False' as const }, ...judged] : undefined;
  const item = report ?? { apiVersion: API_VERSION, kind: 'NodeReport', metadata: { name: key }, spec: { node: name } };
  const status = { ...report?.status, nodeId: node.nodeId, conditions: conditions ?? report?.status.conditions };
  return { ...item, status };
}

function rowOf(node: NodeState, wide: boolean, wallMs: number, { paint }: Table): Row {
  const { mode, version, lastGoodPass, counts, sources } = node.report?.status ?? {};
  const [gaps, states] = [gapsOf(node, wallMs), statesOf(node, wallMs)];
  const isKnown = gaps.every(({ is }) => is === 'unlisted');
  // Safety rule 4: an old count of 0 must not look like a clean node.
  const count = (n: number | undefined): string => (isKnown ? `${n ?? '?'}` : n ? `${n}?` : '?');
  const cells = [
    nameOf(node),
    node.isController ? 'controller' : 'agent',
    mode,
    version,
    lastGoodPass && `${ageOf(lastGoodPass, wallMs)} ago`,
    count(counts?.leaks),
    ...(wide ? [count(counts?.held), count(counts?.findings), sources?.join(), node.nodeId] : []),
  ];
  const state = paint(isKnown ? (states.length > 0 ? 'yellow' : 'green') : 'red', states.join() || 'ok');
  return {
    cells: [...cells.map((cell) => printable(clip(cell || '-', 100))), state],
    beneath: gaps.map(({ message }) => printable(`  it ${message}`)),
  };
}

interface View {
  readonly table?: Table;
  readonly watch?: boolean;
}

export function renderNodes(nodes: readonly NodeState[], format: Format, wallMs: number, view: View = {}): string {
  const { table = new Table(), watch } = view;
  if (!isTable(format)) {
    const items = nodes.map((node) => itemOf(node, wallMs));
    return renderData(items, format, ({ spec }) => spec.node, watch);
  }
  const wide = format === 'wide';
  const more = wide ? ['HELD', 'FINDINGS', 'SOURCES', 'ID'] : [];
  const rows = nodes.map((node) => rowOf(node, wide, wallMs, table));
  return asText(table.lines(rows, ['NAME', 'ROLE', 'MODE', 'VERSION', 'LAST GOOD PASS', 'LEAKS', ...more, 'STATE']));
}

/** A watch prints a node again when this changes. A heartbeat alone does not change it. */
export function summaryOf(node: NodeState, wallMs: number): string {
  const { mode, version, counts } = node.report?.status ?? {};
  return JSON.stringify([node.key, node.name, mode, version, counts, statesOf(node, wallMs)]);
}

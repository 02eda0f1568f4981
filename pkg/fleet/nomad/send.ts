// An operator's commands as additions to a node's list.
import { randomUUID } from 'node:crypto';
import type { NodeCommand, Origin, SentCommand } from '../../model/fleet.ts';
import { Refused, untilNoConflict } from '../refused.ts';
import type { Receipt } from '../store.ts';
import { decodeCommands, encode, sizeOf } from './formats.ts';
import { after, type NomadNode } from './nodes.ts';
import { PATHS } from './paths.ts';
import { MAX_BYTES, type Variables } from './variables.ts';

const MOST_COMMANDS = 100;

const fits = (commands: readonly SentCommand[]): boolean =>
  commands.length <= MOST_COMMANDS && sizeOf(encode({ commands })) <= MAX_BYTES;

/** Answered commands go only when there is no room, since a forged report could call a waiting hold answered. */
function appended(node: NomadNode, before: readonly SentCommand[], added: readonly SentCommand[]): SentCommand[] {
  const answered = before.length - after(node.taken, before).length;
  for (let dropped = 0; dropped <= answered; dropped++) {
    const commands = [...before.slice(dropped), ...added];
    if (fits(commands)) return commands;
  }
  const waiting = before.length - answered;
  throw new Refused(
    'other',
    `nothing was sent to ${node.name}: there is room for about ${MOST_COMMANDS} commands, and ${waiting} wait for its agent. Give fewer at once, or repair the agent.`,
  );
}

export async function send(
  variables: Variables,
  node: NomadNode,
  commands: readonly NodeCommand[],
  origin: Origin,
): Promise<Receipt> {
  const path = PATHS.commands + node.key;
  const added = commands.map((command): SentCommand => ({
    ...command,
    ...origin,
    id: randomUUID(),
    stamp: node.stamp,
  }));
  const written = await untilNoConflict(async () => {
    const { variable } = await variables.read({ path });
    const list = appended(node, decodeCommands(variable), added);
    await variables.write({ path, items: encode({ commands: list }), cas: variable?.index ?? 0 });
    return list;
  });
  // A state that was read before this write has an earlier command as its last, or none.
  const earlier = new Set([undefined, node.taken, ...written.slice(0, -1).map(({ id }) => id)]);
  return (later) => !earlier.has((later as NomadNode).taken);
}

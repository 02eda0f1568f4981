// What may follow on a command line. It reads the same commander program that parses that line.
import type { Command, Option } from 'commander';
import { type Setting, SETTINGS } from '../../../pkg/config/settings.ts';
import { kinds } from '../../../pkg/config/values.ts';
import { ROLES } from '../../../pkg/fleet/nomad/policies.ts';
import { PHASES } from '../../../pkg/model/ledger.ts';
import { FINDING_REASONS, LEAK_REASONS } from '../../../pkg/model/reason.ts';
import { clip, printable } from '../../../pkg/model/text.ts';
import { kindOf, type ObjectKind } from '../object.ts';

export interface Suggestion {
  readonly word: string;
  readonly note?: string;
}

/** The shell lists paths itself. */
export type Answer = 'files' | 'directories' | readonly Suggestion[];

/** Finds owners' IDs, or the names of nodes, contexts, pods or claims. The command has the options that are on the line. */
export type Lookup = (what: 'owners' | 'nodes' | 'contexts' | ObjectKind, command: Command) => Promise<Suggestion[]>;

/** A word with any other character is left out, so no shell has anything to expand, and a name cannot pass for a flag. */
const PLAIN = /^\w[\w./+-]*$/;
const NOTE_LENGTH = 80;

/** By what help calls the value of an option that is not a setting. */
const CHOICES: Readonly<Record<string, readonly string[] | undefined>> = {
  phases: PHASES,
  reasons: [...LEAK_REASONS, ...FINDING_REASONS],
  kinds: kinds.choices,
  for: [...ROLES, 'nomad', 'consul'],
};
const LISTS = ['names', 'phases', 'reasons', 'kinds'];
const FILES = ['file', 'paths', 'socket', 'sockets'];

const starting = (typed: string, all: readonly Suggestion[]): Suggestion[] =>
  all.filter(({ word }) => word.startsWith(typed));

const plain = (typed: string, all: readonly Suggestion[]): Suggestion[] =>
  starting(typed, all).filter(({ word }) => PLAIN.test(word));

const fromWords = (words: readonly string[] = []): Suggestion[] => words.map((word) => ({ word }));

function commandsOf(program: Command, typed: string): Suggestion[] {
  const visible = program.createHelp().visibleCommands(program);
  return starting(
    typed,
    visible.map((one) => ({ word: one.name(), note: one.description() })),
  );
}

/** A flag that the help leaves out is offered only when no other fits. */
function flagsOf(command: Command, typed: string): Suggestion[] {
  const fitting = (options: readonly Option[]): Suggestion[] =>
    starting(
      typed,
      options.map(({ long = '', description }) => ({ word: long, note: description })),
    );
  const visible = fitting(command.createHelp().visibleOptions(command));
  return visible.length > 0 ? visible : fitting(command.options);
}

async function valuesOf(
  option: Option,
  typed: string,
  names: (what: 'nodes' | 'contexts') => Promise<Suggestion[]>,
): Promise<Answer> {
  const value = /[<[](\w+)/.exec(option.flags)?.[1] ?? '';
  if (option.long === '--node') return plain(typed, await names('nodes'));
  if (option.long === '--context') return plain(typed, await names('contexts'));
  if (value === 'dir') return 'directories';
  if (FILES.includes(value)) return 'files';
  const setting = (SETTINGS as Record<string, Setting | undefined>)[option.attributeName()];
  const choices = (setting ? setting.parse.choices : CHOICES[value]) ?? [];
  const given = LISTS.includes(value) ? typed.split(',').slice(0, -1) : [];
  if (!given.every((one) => choices.includes(one))) return [];
  const left = choices.filter((one) => !given.includes(one));
  return starting(typed, fromWords(left.map((one) => [...given, one].join(','))));
}

/** After `explain pod/` or `explain pod `. */
async function objectsOf(command: Command, typed: string, lookup: Lookup): Promise<Answer | undefined> {
  const start = command.args.length === 0 ? (/^[^/]*\//.exec(typed)?.[0] ?? '') : '';
  const kind = kindOf(command.args.length === 1 ? (command.args[0] ?? '') : start.slice(0, -1));
  if (command.name() !== 'explain' || !kind) return undefined;
  return plain(
    typed,
    (await lookup(kind, command)).map(({ word }) => ({ word: start + word })),
  );
}

async function argumentsOf(command: Command, typed: string, lookup: Lookup): Promise<Answer> {
  const objects = await objectsOf(command, typed, lookup);
  if (objects) return objects;
  const [argument] = command.registeredArguments;
  if (!argument || (command.args.length > 0 && !argument.variadic)) return typed ? [] : flagsOf(command, '');
  if (argument.argChoices) return starting(typed, fromWords(argument.argChoices));
  if (argument.name().includes('path') && /^[./]/.test(typed)) return 'files';
  return plain(typed, await lookup('owners', command)).filter(({ word }) => !command.args.includes(word));
}

/** @param words follow the program's name, and end with the word at the cursor */
export async function suggest(program: Command, words: readonly string[], lookup: Lookup): Promise<Answer> {
  const [[name, ...before], typed] = [words.slice(0, -1), words.at(-1) ?? ''];
  if (name === undefined) return typed.startsWith('-') ? flagsOf(program, typed) : commandsOf(program, typed);
  if (name === 'help') return before.length === 0 ? commandsOf(program, typed) : [];
  const command = program.commands.find((one) => one.name() === name);
  if (!command) return [];

  const taking = (flag = ''): Option | undefined =>
    command.options.find((one) => [one.long, one.short].includes(flag) && !one.isBoolean());
  const awaiting = taking(before.at(-1));
  command.args = command.parseOptions(awaiting ? before.slice(0, -1) : before).operands;
  const names = (what: 'nodes' | 'contexts'): Promise<Suggestion[]> => lookup(what, command);
  if (awaiting && (awaiting.required || !typed.startsWith('-'))) return valuesOf(awaiting, typed, names);

  const [, flag, value = ''] = /^(--[^=]+)=(.*)/s.exec(typed) ?? [];
  const joined = taking(flag);
  if (joined) return valuesOf(joined, value, names);
  return typed.startsWith('-') ? flagsOf(command, typed) : argumentsOf(command, typed, lookup);
}

function linesOf(answer: readonly Suggestion[]): string[] {
  const notes = new Map(answer.map(({ word, note }) => [word, note]));
  return [...notes].map(([word, note]) => (note ? `${word}\t${clip(printable(note), NOTE_LENGTH)}` : word));
}

/** What the scripts read: a line with the kind of answer, then each word with its note after a tab. */
export const textOf = (answer: Answer): string =>
  `${(typeof answer === 'string' ? [answer] : ['words', ...linesOf(answer)]).join('\n')}\n`;

/** The last line that kubectl reads says what its shell is to offer besides. */
const DIRECTIVES = { files: ':0', nothing: ':4', directories: ':16' };

export const textForKubectl = (answer: Answer): string =>
  `${(typeof answer === 'string' ? [DIRECTIVES[answer]] : [...linesOf(answer), DIRECTIVES.nothing]).join('\n')}\n`;

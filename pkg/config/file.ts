import { readFileSync, statSync } from 'node:fs';
import { closest } from 'fastest-levenshtein';
import { isMap, isScalar, isSeq, LineCounter, type ParsedNode, parseDocument } from 'yaml';
import { messageOf } from '../model/verdict.ts';
import { flagOf, type Key, KEYS } from './settings.ts';

const MAX_CONFIG_BYTES = 1024 * 1024;

/** A setting as it was typed, and where. */
export interface Given {
  readonly text: string;
  readonly where: string;
}

export function readText(path: string): string {
  try {
    if (statSync(path).size > MAX_CONFIG_BYTES) throw new Error('it is larger than 1 MiB');
    // The YAML parser does not end a line at a lone carriage return, so a first comment would hide the whole file.
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new Error(`cannot read the settings in ${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** A list means what its items would, joined by commas. A label with a space in its value stays one item. */
function textOf(node: ParsedNode | null): string | undefined {
  // YAML takes `!name` for a tag and `&name` for an anchor, and leaves no value.
  if (isScalar(node)) return node.value === '' && (node.tag ?? node.anchor) ? undefined : String(node.value);
  const items = isSeq(node) ? node.items.map(textOf) : [undefined];
  return items.includes(undefined)
    ? undefined
    : items.map((item) => item?.replace(/^[^,]*=[^,]* [^,]*$/, '"$&"')).join(',');
}

/** Reads a YAML or JSON file. Every value stays text, and goes through the same parser as its flag. */
export function readConfigFile(path: string): Map<Key, Given> {
  const lineCounter = new LineCounter();
  const { contents, errors } = parseDocument(readText(path), { schema: 'failsafe', lineCounter, prettyErrors: false });
  const at = (offset: number): string => `${path}:${lineCounter.linePos(offset).line}`;
  if (errors[0]) throw new Error(`${at(errors[0].pos[0])}: ${errors[0].message}`);
  if (contents === null || textOf(contents) === '') return new Map();
  if (!isMap(contents)) throw new Error(`${at(contents.range[0])}: expected settings such as "grace: 1m"`);

  const given = new Map<Key, Given>();
  for (const { key: keyNode, value } of contents.items) {
    const [name, line] = [textOf(keyNode), at(keyNode.range[0])];
    const key = KEYS.find((known) => known === name || flagOf(known) === `--${name ?? ''}`);
    if (!key) throw new Error(`${line}: unknown key "${name ?? ''}". The nearest is ${closest(name ?? '', KEYS)}.`);
    if (given.has(key)) throw new Error(`${line}: ${key} is set twice`);
    const text = textOf(value);
    if (text === undefined) {
      const hint = key === 'exemptLabels' ? ', such as [keep, team=data]' : '';
      throw new Error(`${line}: ${key} takes a value, or a list of values${hint}`);
    }
    given.set(key, { text, where: `${line}: ${key}` });
  }
  return given;
}

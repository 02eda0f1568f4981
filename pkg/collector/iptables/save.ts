export interface Rule {
  readonly table: string;
  readonly chain: string;
  /** The words after the chain's name, unquoted. */
  readonly args: readonly string[];
  /** The same words exactly as saved, which is how a deletion names the rule. */
  readonly text: string;
}

export interface Saved {
  readonly chains: readonly { readonly table: string; readonly name: string }[];
  readonly rules: readonly Rule[];
}

const QUOTED = String.raw`"[^"\\]*(?:\\[^][^"\\]*)*"`;
const WORD = new RegExp(String.raw`${QUOTED}|[^ \t\n"]+`, 'g');

const unquoted = (word: string): string => (word.startsWith('"') ? word.slice(1, -1).replace(/\\([^])/g, '$1') : word);

/**
 * Splits the output into statements. A quoted comment may hold a newline, so a line is not a statement: text in a
 * comment must never pass for a rule.
 */
function* statements(text: string): Generator<{ words: string[]; text: string }> {
  const next = new RegExp(String.raw`#[^\n]*|[^\n"]*(?:${QUOTED}[^\n"]*)*`, 'y');
  for (let start = 0; start < text.length; start = next.lastIndex + 1) {
    next.lastIndex = start;
    const [statement = ''] = next.exec(text) ?? [];
    if (text[next.lastIndex] === '"') throw new Error(`a quote is never closed in: ${text.slice(start, start + 120)}`);
    const words = statement.startsWith('#') ? null : statement.match(WORD);
    if (words) yield { words: words.map(unquoted), text: statement };
  }
}

/** Parses `iptables-save`. Throws when the output is cut short or a table is missing from it: that is not "no rules". */
export function parseSave(text: string, note: (text: string) => void): Saved {
  const refused = /^# Table `(nat|filter)' is incompatible.*/m.exec(text);
  if (refused) throw new Error(refused[0].slice(2));

  const chains: { table: string; name: string }[] = [];
  const rules: Rule[] = [];
  let table: string | undefined;
  for (const { words, text: statement } of statements(text)) {
    const [first = '', chain] = words;
    if (table === undefined && first.startsWith('*')) table = first.slice(1);
    else if (table === undefined) throw new Error(`unexpected output: ${statement.slice(0, 120)}`);
    else if (first === 'COMMIT') table = undefined;
    else if (first.startsWith(':')) chains.push({ table, name: first.slice(1) });
    else if (chain && statement.startsWith(`-A ${chain}`)) {
      rules.push({ table, chain, args: words.slice(2), text: statement.slice(`-A ${chain} `.length) });
    } else note(`cannot understand this line of table ${table}, which is left alone: ${statement.slice(0, 120)}`);
  }
  if (table !== undefined) throw new Error(`the output ends inside table ${table}`);
  return { chains, rules };
}

/** The value after an option, unless the option is negated. */
export function option({ args }: Rule, name: string): string | undefined {
  for (let i = 0; i < args.length; i++) {
    if (args[i] === name) return args[i - 1] === '!' ? undefined : args[i + 1];
    if (args[i] === '--comment') i++;
  }
  return undefined;
}

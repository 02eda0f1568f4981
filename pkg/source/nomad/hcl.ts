// Reads the strings of a Nomad agent's configuration file. That is HCL 1 or JSON, and one grammar covers both.

const TOKEN = new RegExp(
  [
    /(?<blank>[\s,]+|(?:#|\/\/)[^\n]*|\/\*[^]*?\*\/)/,
    /<<-?(?<end>[\w-]+)\n(?<heredoc>(?:[^\n]*\n)*?)[ \t]*\k<end>(?![^\n])/,
    /"(?<quoted>(?:\\.|\$\{[^{}\n]*\}|\$(?!\{[^{}\n]*\})|[^"\\$\n])*)"/,
    /(?<word>[\p{L}\p{N}_.+-]+)/u,
    /(?<sign>[{}[\]=:])/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'uy',
);

/** No path needs an escape that JSON lacks, so such a string is kept as it is written. */
function unquote(text: string): string {
  try {
    return JSON.parse(`"${text}"`) as string;
  } catch {
    return text;
  }
}

/** Either a sign or a text. */
interface Token {
  readonly at: number;
  readonly sign?: string;
  readonly text?: string;
  readonly isQuoted: boolean;
}

const invalid = (text: string, at: number): Error =>
  new Error(`line ${text.slice(0, at).split('\n').length} is not valid HCL or JSON`);

function tokensOf(text: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < text.length; at = TOKEN.lastIndex) {
    TOKEN.lastIndex = at;
    const groups = TOKEN.exec(text)?.groups;
    if (!groups) throw invalid(text, at);
    const { blank, heredoc, quoted, word, sign } = groups;
    const isQuoted = quoted !== undefined;
    if (blank === undefined) tokens.push({ at, sign, text: isQuoted ? unquote(quoted) : (heredoc ?? word), isQuoted });
  }
  return tokens;
}

/** Far more than any configuration has. Each level copies the names above it, so many more would take minutes. */
const MAX_NAMES = 100;
const CLOSERS: Partial<Record<string, string>> = { '{': '}', '[': ']' };

/**
 * Each string by its full name in lower case, such as `client.state_dir`. A later one replaces an earlier one.
 * Throws, with the line, for a text that is neither HCL nor JSON.
 * @param onEach also gets those that are replaced, for a block that may be repeated
 */
export function stringsOf(file: string, onEach?: (name: string, value: string) => void): Map<string, string> {
  const text = file.replaceAll('\r\n', '\n');
  const strings = new Map<string, string>();
  const open: { readonly names: readonly string[]; readonly closer: string }[] = [];
  let keys: string[] = [];
  let isValue = false;
  for (const { at, sign = '', text: value, isQuoted } of tokensOf(text)) {
    const within = open.at(-1) ?? { names: [], closer: '' };
    if (sign === '=' || sign === ':') {
      isValue = true;
      continue;
    }
    if (value !== undefined && !isValue && within.closer !== ']') {
      keys.push(value.toLowerCase());
      continue;
    }
    const [names, closer] = [[...within.names, ...keys], CLOSERS[sign]];
    if (names.length > MAX_NAMES) throw invalid(text, at);
    if (closer) open.push({ names, closer });
    else if (value === undefined) {
      if (within.closer !== sign) throw invalid(text, at);
      open.pop();
    } else if (isValue && isQuoted) {
      strings.set(names.join('.'), value);
      onEach?.(names.join('.'), value);
    }
    [keys, isValue] = [[], false];
  }
  if (open.length > 0 || keys.length > 0) throw new Error('it ends in the middle of a block or setting');
  return strings;
}

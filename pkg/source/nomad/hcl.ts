// Reads the strings of a Nomad agent's configuration file. That is HCL 1 or JSON, and one grammar covers both.

const TOKEN = new RegExp(
  [
    /(?<blank>[\s,]+|(?:#|\/\/).*|\/\*[^]*?\*\/)/,
    /<<-?(?<end>[\w-]+)\n(?<heredoc>(?:.*\n)*?)[ \t]*\k<end>$/,
    /"(?<quoted>(?:\\.|\$\{[^{}\n]*\}|\$(?!\{[^{}\n]*\})|[^"\\$\n])*)"/,
    /(?<word>[\p{L}\p{N}_.+-]+)/u,
    /(?<sign>[{}[\]=:])/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'muy',
);

/** No path needs an escape that JSON lacks, so such a string is kept as it is written. */
function unquote(text: string): string {
  try {
    return JSON.parse(`"${text}"`) as string;
  } catch {
    return text;
  }
}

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
  for (let at = 0; at < text.length; at = TOKEN.lastIndex) {
    const unexpected = (): Error => new Error(`line ${text.slice(0, at).split('\n').length} is not valid HCL or JSON`);
    TOKEN.lastIndex = at;
    const { blank, heredoc, quoted, word, sign } = TOKEN.exec(text)?.groups ?? {};
    if (blank !== undefined) continue;
    const value = quoted === undefined ? (heredoc ?? word) : unquote(quoted);
    const names = [...(open.at(-1)?.names ?? []), ...keys];
    if (sign === '=' || sign === ':') {
      isValue = true;
      continue;
    }
    if (value !== undefined && !isValue && open.at(-1)?.closer !== ']') {
      keys.push(value.toLowerCase());
      continue;
    }
    if (sign === '{' || sign === '[') open.push({ names, closer: sign === '{' ? '}' : ']' });
    else if (value === undefined && (sign === undefined || open.pop()?.closer !== sign)) throw unexpected();
    else if (isValue && quoted !== undefined) {
      strings.set(names.join('.'), value ?? '');
      onEach?.(names.join('.'), value ?? '');
    }
    [keys, isValue] = [[], false];
  }
  if (open.length > 0 || keys.length > 0) throw new Error('it ends in the middle of a block or setting');
  return strings;
}

// Splits a command line that is still being typed. Nothing in it is run.

const WORD = /(?:'[^']*'?|"(?:\\[^]|[^"])*"?|\\[^]?|[^\s'"\\])+/g;
const PART = /'([^']*)'?|"((?:\\[^]|[^"])*)"?|((?:\\[^]?|[^'"\\])+)/g;
const IN_QUOTES = /\\([$`"\\])|\$(\w+)|\$\{(\w+)\}/g;
const OUTSIDE_QUOTES = /\\([^]?)|\$(\w+)|\$\{(\w+)\}/g;

/** A path may begin with `~` or contain a variable, as in `--kubeconfig ~/.kube/config`. */
function valueOf(word: string, env: NodeJS.ProcessEnv): string {
  const expand = (_: string, escaped?: string, name?: string, inBraces?: string): string =>
    escaped ?? env[name ?? inBraces ?? ''] ?? '';
  return word
    .replace(/^~(?=\/|$)/, '${HOME}')
    .replace(
      PART,
      (_, single?: string, double?: string, bare?: string) =>
        single ?? double?.replace(IN_QUOTES, expand) ?? bare?.replace(OUTSIDE_QUOTES, expand) ?? '',
    );
}

/** The words after the program's name. The last is the one at the cursor, and may be empty. */
export function wordsOf(line: string, env: NodeJS.ProcessEnv): string[] {
  const matches = [...line.matchAll(WORD)];
  const words = matches.map(([word]) => word);
  const last = matches.at(-1);
  if (!last || last.index + last[0].length < line.length) words.push('');
  const program = words.findIndex((word) => !/^\w+=/.test(word));
  return words.slice(program + 1).map((word) => valueOf(word, env));
}

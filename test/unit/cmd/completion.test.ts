import { expect, test } from '@jest/globals';
import { createProgram } from '../../../cmd/allocgc/cli.ts';
import { wordsOf } from '../../../cmd/allocgc/completion/line.ts';
import { type Lookup, suggest, textOf } from '../../../cmd/allocgc/completion/suggest.ts';
import { flagOf, KEYS, type Setting, SETTINGS } from '../../../pkg/config/settings.ts';
import { manPage } from '../../../scripts/man-page.ts';

const program = () => createProgram(undefined, () => undefined);
const NAMES: Lookup = async (what) => [{ word: `${what}-1` }, { word: `${what}-2` }];

async function offered(line: string, lookup = NAMES): Promise<string[]> {
  const answer = await suggest(program(), wordsOf(`allocgc ${line}`, {}), lookup);
  return typeof answer === 'string' ? [answer] : answer.map(({ word }) => word);
}

test.each([
  ['allocgc ', ['']],
  ['TOKEN=x /opt/allocgc get  --fl', ['get', '--fl']],
  [`allocgc 'a b' "c \\" d" e\\ f 'open `, ['a b', 'c " d', 'e f', 'open ']],
  [`allocgc ~/a "$HOME/b" \${HOME}c '$HOME' \\$HOME a~ `, ['/home/a', '/home/b', '/homec', '$HOME', '$HOME', 'a~', '']],
  ['allocgc "$(id)" `id` *', ['$(id)', '`id`', '*']],
])('the line %s is split as a shell would, and nothing in it is run', (line, words) => {
  expect(wordsOf(line, { HOME: '/home' })).toEqual(words);
});

test.each([
  ['h', ['history', 'hold', 'help']],
  ['_', []],
  ['help no', ['nodes']],
  ['nonsense ', []],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['sweep --dr', ['--dry-run']],
  ['get --nod', ['--node']],
  ['get --node-', ['--node-name']],
  ['get -o ', ['table', 'wide', 'json', 'yaml', 'name']],
  ['get --phase=Held,C', ['Held,Confirmed', 'Held,Collecting', 'Held,Collected']],
  ['run --source nomad,', ['nomad,swarm', 'nomad,kubernetes']],
  ['run --source $(id),', []],
  ['run --mode report,', []],
  ['get --reason For', ['Forgotten']],
  ['pause --reason For', []],
  ['doctor --print-policy con', ['controller', 'consul']],
  ['doctor --print-policy --cont', ['--controller']],
  ['get --config ', ['files']],
  ['get --state-dir=', ['directories']],
  ['explain /run/', ['files']],
  ['explain owners-1 ow', []],
  ['hold owners-1 --fleet ', ['owners-2']],
  ['nodes --node ', ['nodes-1', 'nodes-2']],
])('after "allocgc %s" it offers %j', async (line, words) => {
  expect(await offered(line)).toEqual(words);
});

test('each value that is offered for a setting is one that the setting takes', async () => {
  const closed = KEYS.filter((key) => (SETTINGS[key] as Setting).parse.choices);
  expect(closed).toEqual(expect.arrayContaining(['source', 'collect', 'mode']));
  for (const key of closed) {
    const words = await offered(`run ${flagOf(key)} `);
    expect(words.length).toBeGreaterThan(1);
    for (const word of words) expect(() => SETTINGS[key].parse(word)).not.toThrow();
  }
});

test('owners are looked up with the flags that are on the line', async () => {
  let options;
  await offered('hold --fleet --kubeconfig=/a --node "b c" ', async (_, command) => ((options = command.opts()), []));
  expect(options).toEqual({ fleet: true, kubeconfig: '/a', node: 'b c' });
});

test('a name that a shell would expand, or that looks like a flag, is never offered', async () => {
  const words = ['$(id)', 'a`id`', 'a;b', 'a b', 'a\n', 'a\tb', '*', '~', '--force', 'a!', "a'", '{a,b}', '', 'plain'];
  const lookup: Lookup = async () => words.map((word) => ({ word }));
  expect([await offered('hold ', lookup), await offered('nodes --node ', lookup)]).toEqual([['plain'], ['plain']]);
});

test("a workload's name cannot add a word to the answer, or control the terminal", () => {
  expect(textOf([{ word: 'a', note: 'b\nc\t\u001b[2J' }])).toBe('words\na\tb\\u000ac\\u0009\\u001b[2J\n');
});

test('the man page has every command and flag', () => {
  const page = manPage().replaceAll('\\-', '-');
  const commands = program().commands.filter((command) => command.name() !== '__complete');
  const wanted = commands.flatMap((one) => [`.SS allocgc ${one.name()}`, ...one.options.map(({ flags }) => flags)]);
  expect(wanted.filter((text) => !page.includes(text))).toEqual([]);
  expect(page).not.toContain('__complete');
});

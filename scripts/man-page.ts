// allocgc(1), from the same commands and settings as `allocgc help`.
import type { Command, Option } from 'commander';
import { createProgram } from '../cmd/allocgc/cli.ts';
import { type CommandSpec, COMPLETION_EXAMPLES, FIRST_STEPS, GROUPS } from '../cmd/allocgc/commands.ts';
import { IN_KUBECTL } from '../cmd/allocgc/kubectl-commands.ts';
import { KEYS, SETTINGS, usualFiles, variableOf } from '../pkg/config/settings.ts';

/** roff would otherwise obey a backslash or a leading dot, and print hyphens and quotes that a shell does not take. */
const ESCAPES: Record<string, string> = { '\\': '\\e', '-': '\\-', "'": '\\(aq', '`': '\\(ga', '~': '\\(ti' };
const text = (plain: string) => plain.replace(/[\\'`~-]/g, (one) => ESCAPES[one]).replace(/^\./, '\\&.');
const sentence = (words: string) => `${words[0].toUpperCase()}${words.slice(1).replace(/\.?$/, '.')}`;
const item = (term: string, meaning: string) => ['.TP', `\\fB${text(term)}\\fR`, text(meaning)];

const examplesOf = (examples: CommandSpec['examples'], name = 'allocgc') =>
  examples.flatMap(([line, does]) => [
    '.PP',
    '.EX',
    ...(does ? [text(`# ${sentence(does)}`)] : []),
    text(`${name} ${line}`),
    '.EE',
  ]);

const keyOf = (option: Option) => KEYS.find((key) => key === option.attributeName());

function commandSection(command: Command): string[] {
  const spec = Object.values(GROUPS)
    .flat()
    .find(({ usage }) => usage.split(' ')[0] === command.name());
  const own = command.options.filter((option) => !keyOf(option) && option.long !== '--config');
  return [
    `.SS ${text(`allocgc ${command.name()} ${command.usage()}`)}`,
    text(sentence(command.description())),
    ...own.flatMap(({ flags, description }) => item(flags, description)),
    ...examplesOf(spec?.examples ?? COMPLETION_EXAMPLES),
  ];
}

function settings(commands: readonly Command[]): string[] {
  const options = commands.flatMap((command) => command.options);
  return KEYS.flatMap((key) => {
    const { flags, description } = options.find((option) => keyOf(option) === key)!;
    return [...item(flags, description), '.br', text(`Variable: ${variableOf(key)}. Key in the file: ${key}.`)];
  });
}

export function manPage(): string {
  const program = createProgram(undefined, () => undefined);
  const visible = program.createHelp().visibleCommands(program);
  const commands = program.commands.filter((command) => visible.includes(command));
  const [agent, controller] = [usualFiles(false), usualFiles(true)];
  return [
    `.TH ALLOCGC 1 "" "allocgc ${program.version()}"`,
    '.nh',
    '.ad l',
    '.SH NAME',
    'allocgc, kubectl\\-allocgc \\- find and remove what a scheduler left behind on a node',
    '.SH SYNOPSIS',
    '\\fBallocgc\\fR \\fIcommand\\fR [\\fIoptions\\fR]',
    '.br',
    '\\fBkubectl allocgc\\fR \\fIcommand\\fR [\\fIoptions\\fR]',
    '.SH DESCRIPTION',
    text(program.description()),
    ...examplesOf(FIRST_STEPS),
    '.SH COMMANDS',
    ...commands.flatMap(commandSection),
    '.SH KUBECTL',
    text(
      `As \`kubectl allocgc\`, the commands ${Object.keys(IN_KUBECTL).join(', ')} work on the cluster of kubectl's kubeconfig. They need no --fleet and no root, and do not read the files in /etc/allocgc.`,
    ),
    ...examplesOf(
      Object.values(IN_KUBECTL).flatMap(({ examples }) => examples),
      'kubectl allocgc',
    ),
    '.SH SETTINGS',
    text(
      'A flag overrides its variable, and a variable overrides the file. `allocgc help COMMAND` shows which settings a command uses.',
    ),
    ...item('--config <file>', 'a YAML or JSON file of settings'),
    ...settings(commands),
    '.SH EXIT STATUS',
    ...item('0', 'The command succeeded.'),
    ...item('1', 'There was an error, or allocgc could not read the host or the scheduler.'),
    ...item('2', 'After scan or sweep, a leak remains.'),
    '.SH FILES',
    ...item(`${agent}.yaml, ${agent}.env`, 'The settings, and variables such as NOMAD_ADDR and NOMAD_TOKEN.'),
    ...item(`${controller}.yaml, ${controller}.env`, 'The same for the controller.'),
    ...item(SETTINGS.stateDir.default, 'The ledger and the audit log.'),
    '.SH SEE ALSO',
    "The manual is in /usr/share/doc/allocgc/docs, or in the tarball's folder docs.",
    '',
  ].join('\n');
}

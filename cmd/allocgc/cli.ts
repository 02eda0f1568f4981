import { Argument, Command, CommanderError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { EXEMPTIONS, flagOf, type Key, KEYS, type Setting, SETTINGS, usualFiles } from '../../pkg/config/settings.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import type { StepHook } from '../../pkg/reconcile/teardown.ts';
import { stderr, stdout } from '../../pkg/host/streams.ts';
import { printable } from '../../pkg/model/text.ts';
import { type CommandSpec, COMPLETION_EXAMPLES, FIRST_STEPS, GROUPS, PASS_KEYS } from './commands.ts';
import { SCRIPTS } from './completion/scripts.ts';
import { exit } from './exit.ts';
import { IN_KUBECTL, isOnCluster, KUBECTL_DESCRIPTION, KUBECTL_FIRST_STEPS } from './kubectl-commands.ts';
import { asCalled, isKubectlCompletion, isPlugin, programName } from './name.ts';

function optionOf(key: Key): Option {
  const { short, value, help, default: otherwise }: Setting = SETTINGS[key];
  const flags = `${short ? `-${short}, ` : ''}${flagOf(key)} <${value}>`;
  const option = new Option(flags, otherwise ? `${help} (default: ${otherwise})` : help);
  // A second flag adds to the first, since otherwise the first exemption would be lost without a warning.
  return EXEMPTIONS.includes(key)
    ? option.argParser((text, before?: string) => (before ? `${before},${text}` : text))
    : option;
}

/** The commands share these, since making hundreds of options would delay every start. */
const settingOptions = (isHidden: boolean): Record<Key, Option> =>
  Object.fromEntries(KEYS.map((key) => [key, optionOf(key).helpGroup('Settings:').hideHelp(isHidden)])) as Record<
    Key,
    Option
  >;
const [SHOWN, HIDDEN] = [settingOptions(false), settingOptions(true)];

function examplesOf(examples: CommandSpec['examples']): string {
  const width = Math.max(...examples.map(([line]) => line.length));
  const lines = examples.map(([line, does]) =>
    `  ${programName()} ${line.padEnd(width)}   ${does && `# ${does}`}`.trimEnd(),
  );
  return ['', 'Examples:', ...lines].join('\n');
}

const nameOf = ({ usage }: CommandSpec): string => usage.split(' ')[0] ?? '';

function addCommand(program: Command, spec: CommandSpec): Command {
  const onCluster = isOnCluster(nameOf(spec)) ? IN_KUBECTL[nameOf(spec)] : undefined;
  const { usage, help, keys, shown = keys, options = [], examples } = { ...spec, ...onCluster };
  const command = program.command(usage).description(help).addHelpText('after', examplesOf(examples));
  // As with kubectl, `pod web` means `pod/web`.
  command.allowExcessArguments(nameOf(spec) === 'explain');
  for (const [flags, what] of options) command.option(flags, what);
  const usual = usualFiles(usage === 'controller');
  if (onCluster) {
    command.addOption(new Option('--fleet').hideHelp()).setOptionValue('fleet', true);
    command.option('--kubeconfig <file>', 'the kubeconfig; by default KUBECONFIG or ~/.kube/config, as for kubectl');
    return command.addOption(optionOf('output'));
  }
  if (keys === PASS_KEYS) command.option('--controller', "the controller's leaks and ledger, in place of this node's");
  command.option('--config <file>', `a YAML or JSON file of settings (default: ${usual}.yaml)`);
  for (const key of keys) command.addOption((shown.includes(key) ? SHOWN : HIDDEN)[key]);
  return command;
}

/** These run when a shell starts and for each Tab, so a mistake in the settings must not stop them. */
function addCompletion(program: Command, done: (status: number) => void): void {
  program
    .command('completion', { hidden: isPlugin() })
    .description('Print the script that completes commands, flags, owner IDs and node names in a shell')
    .addArgument(new Argument('<shell>', 'the shell that you use').choices(Object.keys(SCRIPTS)))
    .addHelpText('after', examplesOf(COMPLETION_EXAMPLES))
    .helpGroup('Learn:')
    .action((shell: keyof typeof SCRIPTS) => {
      stdout.write(SCRIPTS[shell]);
      done(0);
    });
  program.command('__complete', { hidden: true }).action(async () => {
    const { invocationOf } = await import('./dispatch.ts');
    await (await import('./completion/complete.ts')).complete(program, invocationOf);
    done(0);
  });
}

/** @param first the first word of the command line. If it names a command, no time is spent on setting up the others. */
export function createProgram(hook: StepHook | undefined, done: (status: number) => void, first?: string): Command {
  const { version } = manifest;
  const oneLine = (text: string): string => text.replace(/^error: /, '').replace('\n', ' ');
  const program = new Command(programName())
    .description(
      isPlugin() ? KUBECTL_DESCRIPTION : 'Finds and removes what Nomad, Swarm or Kubernetes left behind on this node.',
    )
    .version(version)
    .addHelpText('after', examplesOf(isPlugin() ? KUBECTL_FIRST_STEPS : FIRST_STEPS))
    .exitOverride()
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
      outputError: (text, write) => write(errorLine(oneLine(text.trim()))),
    });
  const known = Object.entries(GROUPS).flatMap(([heading, specs]) => specs.map((spec) => ({ heading, spec })));
  const named = known.filter(({ spec }) => nameOf(spec) === first);
  const all = named.length > 0 ? named : known;
  const local = all.filter(({ spec }) => isPlugin() && !isOnCluster(nameOf(spec)));
  for (const { heading, spec } of [
    ...all.filter((one) => !local.includes(one)),
    ...local.map(({ spec }) => ({ heading: 'On this machine, not on the cluster:', spec })),
  ]) {
    const command = addCommand(program, spec).helpGroup(heading);
    command.action(async () => {
      if (spec.usage === 'run') (await import('./v8-options.ts')).favourIdling();
      done(await (await import('./dispatch.ts')).dispatch(spec, command, { version, hook }));
    });
  }
  addCompletion(program, done);
  return program.commandsGroup('Learn:').helpCommand('help [command]', "Show a command's options and examples");
}

const errorLine = (message: string): string => `${programName()}: ${printable(asCalled(message))}\n`;

/** Runs the command line and ends the process. `hook` is for tests, which make steps fail through it. */
export async function main(args: readonly string[], hook?: StepHook): Promise<never> {
  // A reader that goes away, as `head` does, must not end a teardown halfway.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  // Node would write its warnings itself, and wait for a stopped terminal.
  process.removeAllListeners('warning').on('warning', ({ message }) => stderr.write(errorLine(message)));
  let status = 1;
  try {
    const program = createProgram(hook, (result) => (status = result), isKubectlCompletion() ? undefined : args[0]);
    if (!isKubectlCompletion()) await program.parseAsync(args, { from: 'user' });
    else {
      const { invocationOf } = await import('./dispatch.ts');
      status = await (await import('./completion/complete.ts')).completeForKubectl(program, args, invocationOf);
    }
  } catch (error) {
    if (error instanceof CommanderError) status = error.exitCode;
    else stderr.write(errorLine(messageOf(error)));
  }
  return exit(status);
}

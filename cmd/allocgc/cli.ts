import { existsSync, readFileSync } from 'node:fs';
import { Command, CommanderError, Option } from 'commander';
import { type Flags, loadConfig } from '../../pkg/config/load.ts';
import { flagOf, type Key, KEYS, type Setting, SETTINGS } from '../../pkg/config/settings.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import type { StepHook } from '../../pkg/reconcile/teardown.ts';
import { printable } from '../../pkg/report/text.ts';
import type { Invocation } from './invocation.ts';

const SERVING: readonly Key[] = [
  'mode',
  'listen',
  'metricsListen',
  'reporter',
  'maxObjects',
  'keepCollected',
  'heartbeat',
];
const ELECTION: readonly Key[] = ['leaseName', 'leaseDuration', 'forgetAfter'];
const HOST: readonly Key[] = ['nomadDataDir', 'nomadAllocDir', 'kubeletRoot', 'criEndpoint', 'verdictTokenFile'];
const allBut = (...left: readonly Key[]): Key[] => KEYS.filter((key) => !left.includes(key));
const PASS_KEYS = allBut(...SERVING, ...ELECTION);

/** package.json is two folders up from the source, and three from the build. */
function packageVersion(): string {
  const [source, built] = ['../../package.json', '../../../package.json'].map(
    (path) => new URL(path, import.meta.url),
  ) as [URL, URL];
  return (JSON.parse(readFileSync(existsSync(source) ? source : built, 'utf8')) as { version: string }).version;
}

function optionOf(key: Key): Option {
  const { short, value, help, default: otherwise }: Setting = SETTINGS[key];
  const flags = `${short ? `-${short}, ` : ''}${flagOf(key)} <${value}>`;
  return new Option(flags, otherwise ? `${help} (default: ${otherwise})` : help);
}

/** Each command is loaded only when it runs, and returns its exit status. */
function createProgram(hook: StepHook | undefined, exit: (status: number) => void): Command {
  const version = packageVersion();
  const program = new Command('allocgc')
    .description('Finds and removes what a scheduler left behind on this node.')
    .version(version)
    .exitOverride()
    .configureOutput({
      outputError: (text, write) =>
        write(
          errorLine(
            text
              .trim()
              .replace(/^error: /, '')
              .replace('\n', ' '),
          ),
        ),
    });

  const add = (
    usage: string,
    help: string,
    keys: readonly Key[],
    act: (call: Invocation) => Promise<number>,
  ): Command => {
    const command = program.command(usage).description(help);
    for (const key of keys) command.addOption(optionOf(key));
    if (keys === PASS_KEYS)
      command.option('--controller', "the controller's leaks and ledger, in place of this node's");
    return command.option('--config <file>', 'a YAML or JSON file of settings').action(async () => {
      const flags = command.opts<Flags & { dryRun?: boolean; controller?: boolean }>();
      exit(
        await act({
          config: loadConfig(flags, process.env),
          owners: command.args,
          dryRun: flags.dryRun === true,
          forController: flags.controller === true,
          version,
          hook,
        }),
      );
    });
  };

  add('scan', 'List the leaks on this node. Changes nothing.', PASS_KEYS, async (call) =>
    (await import('./scan.ts')).scan(call),
  );
  add(
    'sweep [owner...]',
    'Wait out the grace, collect, verify. Full owner IDs limit it to them, and approve them.',
    PASS_KEYS,
    async (call) => (await import('./sweep.ts')).sweep(call),
  ).option('--dry-run', 'print the steps, and change nothing');
  add('run', 'Run the node agent.', allBut(...ELECTION), async (call) => (await import('./run.ts')).run(call));
  add(
    'controller',
    "Run the cluster-side loop, for what the schedulers' servers keep. Needs no root.",
    allBut(...HOST),
    async (call) => (await import('./controller.ts')).controller(call),
  );

  const say = (): Promise<typeof import('./say.ts')> => import('./say.ts');
  add('hold <owner...>', 'Keep these owners, whatever their verdict.', PASS_KEYS, async (call) =>
    (await say()).hold(call),
  );
  add('release <owner...>', 'End a hold.', PASS_KEYS, async (call) => (await say()).release(call));
  add('pause', 'Remove nothing on this node until resumed.', PASS_KEYS, async (call) => (await say()).pause(call));
  add('resume', 'End a pause, or accept the loss of a damaged ledger.', PASS_KEYS, async (call) =>
    (await say()).resume(call),
  );
  return program;
}

const errorLine = (message: string): string => `allocgc: ${printable(message)}\n`;

/** Runs the command line and ends the process. `hook` is for tests, which make steps fail through it. */
export async function main(args: readonly string[], hook?: StepHook): Promise<never> {
  // A reader that goes away, as `head` does, must not end a teardown halfway.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  let status = 1;
  try {
    await createProgram(hook, (result) => (status = result)).parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) status = error.exitCode;
    else process.stderr.write(errorLine(messageOf(error)));
  }
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  // A call that hangs on a dead socket or mount would keep the process alive.
  process.exit(status);
}

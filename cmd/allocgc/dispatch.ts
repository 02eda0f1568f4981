// Reads a parsed command's settings, and runs it. Help needs none of this, and so does not load it.
import type { Command } from 'commander';
import { z } from 'zod';
import { addVariables, type Flags, loadConfig } from '../../pkg/config/load.ts';
import { flagOf, usualFiles } from '../../pkg/config/settings.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import { type CommandSpec, PASS_KEYS } from './commands.ts';
import type { Invocation, Options } from './invocation.ts';
import { isOnCluster } from './kubectl-commands.ts';
import { objectIn } from './object.ts';

/** @param readsHost whether the files in /etc/allocgc count. They may name an agent's credentials. */
export function invocationOf(command: Command, readsHost = !isOnCluster(command.name())): Omit<Invocation, 'version'> {
  const options = command.opts<Flags & Options & { controller?: boolean }>();
  const forController = options.controller === true;
  const usual = usualFiles(forController || command.name() === 'controller');
  if (readsHost) addVariables(process.env, `${usual}.env`);
  const config = loadConfig(options, process.env, readsHost ? `${usual}.yaml` : '');
  const flags = [...PASS_KEYS, 'config' as const].flatMap((key) =>
    key !== 'output' && options[key] ? [`${flagOf(key)}=${options[key]}`] : [],
  );
  if (options.context !== undefined) flags.push(`--context=${options.context}`);
  if (forController) flags.unshift('--controller');
  return { config, owners: command.args, options, flags, forController };
}

async function act({ act: onNode, onFleet }: CommandSpec, call: Invocation): Promise<number> {
  const { config, options, forController } = call;
  if (onFleet && (options.fleet ?? !onNode)) {
    if (forController)
      throw new Error(`--controller: in the fleet, name the controller with --node ${config.leaseName}`);
    const { fleetStore } = await import('./stores.ts');
    return onFleet(call, { store: await fleetStore(call), clock: systemClock });
  }
  if (!onNode || (options.node ?? options.context) !== undefined) {
    const flag = options.node === undefined ? '--context' : '--node';
    throw new Error(`${flag} needs --fleet. Without --fleet, a command works on the node that it runs on.`);
  }
  return onNode(call);
}

/** `explain pod/NAME` asks the cluster, and reads none of this host's files. */
export async function dispatch(
  spec: CommandSpec,
  command: Command,
  more: Pick<Invocation, 'version' | 'hook'>,
): Promise<number> {
  // zod compiles each schema at its first use, which pays only in a command that goes on running.
  if (!['run', 'controller'].includes(command.name())) z.config({ jitless: true });
  const asUsual = (): Promise<number> => act(spec, { ...invocationOf(command), ...more });
  const object = command.name() === 'explain' ? objectIn(command.args, command.opts()) : undefined;
  if (!object) return asUsual();
  return (await import('./stuck.ts')).explainObject({ ...invocationOf(command, false), ...more }, object, asUsual);
}

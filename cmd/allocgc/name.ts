// The name by which the program was called. kubectl runs it as a plugin, and to complete that plugin's words.
import { basename } from 'node:path';
import { quoted } from '../../pkg/model/text.ts';

export const KUBECTL_NAMES = { plugin: 'kubectl-allocgc', completion: 'kubectl_complete-allocgc' };

const fileName = (): string => basename(process.argv[1] ?? '', '.js');

export const isKubectlCompletion = (): boolean => fileName() === KUBECTL_NAMES.completion;
export const isPlugin = (): boolean => fileName() === KUBECTL_NAMES.plugin || isKubectlCompletion();
export const programName = (): string => (isPlugin() ? 'kubectl allocgc' : 'allocgc');

/** A command to the fleet that can be pasted. The plugin needs no `--fleet`. */
export const fleetCommand = (words: string, flags: readonly string[] = []): string =>
  [programName(), isPlugin() ? words.replace(/ --fleet(?= |$)/, '') : words, ...flags.map(quoted)].join(' ');

/** Renames the commands to the fleet that a message suggests. A command that is for a node keeps its name. */
export const asCalled = (message: string): string =>
  message.replace(/`allocgc (nodes|[^`]* --fleet[^`]*)`/g, (_, words: string) => `\`${fleetCommand(words)}\``);

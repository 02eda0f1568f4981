// Runs the command line of the checkout in the working directory, on that checkout's simulated node.
// Every run begins with the same node. What no output shows in full is appended to the file that ITEMS names.
import { appendFileSync, writeFileSync } from 'node:fs';
import { createRequire, register } from 'node:module';
import { pathToFileURL } from 'node:url';
import type { Command } from 'commander';

const urlOf = (path: string) => pathToFileURL(path).href;
const require = createRequire(urlOf('package.json'));
const record = (item: string) => appendFileSync(process.env.ITEMS!, `${item}\n`);

async function createSources() {
  const { World } = await import(urlOf('test/sim/world.ts'));
  const { Program } = await import(urlOf('test/sim/program.ts'));
  const world = new World();
  const leaked = await world.run();
  const wanted = await world.run({ name: 'neighbour', port: 8082 });
  // Without the rules for its port, the wanted owner has a finding.
  wanted.hasRules = false;
  world.client.failRestore(leaked, true);
  await world.time.run(60_000);
  writeFileSync(process.env.OWNERS!, `${leaked.id} ${wanted.id}`);
  // The program keeps its real clock, so from here on simulated time follows that.
  setInterval(() => world.time.run(20), 20);
  return new Program(world).machine.sources;
}

Object.assign(globalThis, { replacements: { createSources, lockHost: async () => () => undefined } });
register('./hooks.js', import.meta.url, {
  data: { [urlOf('cmd/allocgc/sources.ts')]: 'createSources', [urlOf('pkg/host/flock.ts')]: 'lockHost' },
});

// Help leaves out some flags, so they are taken from the parser.
const commands = require('commander').Command.prototype;
const { parseAsync } = commands;
commands.parseAsync = function (this: Command, ...args: unknown[]) {
  for (const command of [this, ...this.commands]) {
    const name = command.name();
    record(`command ${name}`);
    for (const { variadic } of command.registeredArguments) record(`command ${name} ARGUMENT${variadic ? '...' : ''}`);
    for (const { short, long, required } of command.options) {
      for (const flag of [short, long]) if (flag) record(`flag ${name} ${flag}${required ? ' VALUE' : ''}`);
    }
  }
  return parseAsync.apply(this, args);
};

// A metric that has no series shows no labels, so they are taken from the registry.
const registries = require('prom-client').Registry.prototype;
const { registerMetric } = registries;
registries.registerMetric = function (metric: { name: string; labelNames: string[] }) {
  for (const label of metric.labelNames) record(`metric ${process.argv[2]} ${metric.name} label ${label}`);
  return registerMetric.call(this, metric);
};

await import(urlOf('cmd/allocgc/main.ts'));

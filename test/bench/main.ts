// npm run bench [-- NAME…]: each measure beside its baseline, one after the other.
import { commands } from './commands.ts';
import { compare } from './compare.ts';
import { controller } from './controller.ts';
import { fleet } from './fleet.ts';
import { heal } from './heal.ts';
import { idle } from './idle.ts';
import { nomadFleet } from './nomad-fleet.ts';
import { pass } from './pass.ts';
import { removal } from './removal.ts';
import { start } from './start.ts';
import { terminal } from './terminal.ts';
import { traffic } from './traffic.ts';

const USUAL = {
  removal,
  pass,
  commands,
  idle,
  fleet,
  controller,
  start,
  'nomad-fleet': nomadFleet,
  terminal,
  heal,
  traffic,
};
const BENCHMARKS = new Map(Object.entries({ ...USUAL, compare }));

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(USUAL);
const unknown = names.find((name) => !BENCHMARKS.has(name));
if (unknown) {
  console.error(`there is no benchmark "${unknown}". They are ${[...BENCHMARKS.keys()].join(', ')}.`);
  process.exit(1);
}
for (const name of names) {
  console.log(`\n${name}`);
  await BENCHMARKS.get(name)!();
}

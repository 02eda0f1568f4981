// run-on-host.ts PROGRAM ARG…: runs a program as a collector would.
import { localHost } from '../../pkg/host/host.ts';

const [program, ...args] = process.argv.slice(2);
process.stdout.write(await localHost().run(program, args));

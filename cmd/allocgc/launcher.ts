#!/usr/bin/env node
// The built program's first file. It is CommonJS there, as Node starts that sooner.
import type * as Cli from './cli.ts';
import { loaderIn } from './compiled.ts';

void (loaderIn(__dirname)('./cli.js') as typeof Cli).main(process.argv.slice(2));

// npm run -s interface -- [CHECKOUT]
// Prints what users can depend on, one item on each line. To record a release:
//   mkdir /tmp/release && git archive COMMIT | tar -x -C /tmp/release && (cd /tmp/release && npm ci)
//   npm run -s interface -- /tmp/release > test/fixtures/interface-COMMIT.txt
import { resolve } from 'node:path';
import { listCommands } from './commands.ts';
import { listManifests } from './manifests.ts';
import { listSettings } from './settings.ts';

const root = resolve(process.argv[2] ?? '.');
const items = [...(await listSettings(root)), ...listManifests(root), ...(await listCommands(root))];
console.log([...new Set(items)].sort().join('\n'));

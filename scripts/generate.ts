// npm run generate [-- --check]: writes every file that is derived from another, or says which have drifted.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { chartFiles, plainManifests } from './chart.ts';
import { crdFiles } from './crds.ts';
import { olderNomadJobs } from './nomad-jobs.ts';
import { recording } from './recording.ts';
import { referencePages } from './reference.ts';

// In this order, since the manifests are rendered from the chart's files.
for (const files of [recording, referencePages, crdFiles, chartFiles, plainManifests, olderNomadJobs]) {
  for (const [path, raw] of Object.entries(files())) {
    // Prettier has no parser for SVG or HCL.
    const text = /\.(svg|hcl)$/.test(path)
      ? raw
      : await format(raw, { ...(await resolveConfig(path)), filepath: path });
    if (!process.argv.includes('--check')) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
    } else if (!existsSync(path) || readFileSync(path, 'utf8') !== text) {
      console.error(`${path} has drifted from its source: run \`npm run generate\``);
      process.exitCode = 1;
    }
  }
}

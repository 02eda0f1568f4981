import { readdirSync, readFileSync } from 'node:fs';

const FOLDER = 'deploy/nomad';

/** One file cannot serve all releases: the older ones refuse a block that they do not know, even in a dynamic block. */
const forOlderNomad = (job: string): string =>
  job
    .replace(
      /^# This file is for .* For (\S+ to 1\.9),.*/m,
      '# This file is for Nomad $1. `npm run generate` writes it.',
    )
    .replaceAll(`${FOLDER}/`, `${FOLDER}/before-1.10/`)
    .replaceAll(/disconnect \{\s+lost_after = ("\w+")[^}]*\}/g, 'max_client_disconnect = $1')
    .replaceAll(/ *#.*\n *once = true\n\n/g, '');

export const olderNomadJobs = (): Record<string, string> =>
  Object.fromEntries(
    readdirSync(FOLDER)
      .filter((name) => name.endsWith('.nomad.hcl'))
      .map((name) => [`${FOLDER}/before-1.10/${name}`, forOlderNomad(readFileSync(`${FOLDER}/${name}`, 'utf8'))]),
  );

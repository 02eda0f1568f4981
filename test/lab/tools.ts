import { existsSync, mkdirSync, renameSync, rmdirSync } from 'node:fs';
import { until } from './wait.ts';

/** Where test/lab/install puts conda-forge's programs. */
export const TOOLS = process.env.LAB_TOOLS ?? '/opt/lab';

/** Beside a run's labs, and deleted with them. */
export const sharedFolder = () => `${process.env.LAB_RUN}.shared`;

/** The path of a file or folder that the first scenario of a run to ask for it makes. */
export async function madeOnce(name: string, make: (path: string) => Promise<unknown>): Promise<string> {
  const path = `${sharedFolder()}/${name}`;
  mkdirSync(sharedFolder(), { recursive: true });
  await until(`${name} is made`, () => (mkdirSync(`${path}.lock`), true), 600);
  try {
    if (!existsSync(path)) {
      await make(`${path}.new`);
      renameSync(`${path}.new`, path);
    }
  } finally {
    rmdirSync(`${path}.lock`);
  }
  return path;
}

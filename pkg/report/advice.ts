import type { Ledger } from '../model/ledger.ts';

export const damageWarning = (path: string): string =>
  `the ledger was damaged (kept as ${path}), and its holds are lost. Nothing is removed until you answer: hold what must stay, then \`allocgc resume\`.`;

/** What stops every removal on the node. */
export const ledgerWarnings = ({ damaged, paused }: Ledger): string[] => [
  ...(damaged === undefined ? [] : [damageWarning(damaged)]),
  ...(paused ? ['this node is paused: nothing is removed until `allocgc resume`.'] : []),
];

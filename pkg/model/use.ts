/** Something that several owners may hold or ask for. */
export type Use =
  | { readonly is: 'address'; readonly address: string }
  /** Asked for by an owner that is about to take an address from a pool whose lock allocgc cannot hold. */
  | { readonly is: 'nextAddress' }
  /** Held by the firewall rules of one CNI container ID. */
  | { readonly is: 'network'; readonly holder: string }
  | { readonly is: 'volume'; readonly volume: string }
  /** Without a name, any CSI plugin of that source. */
  | { readonly is: 'plugin'; readonly source: string; readonly plugin?: string }
  /** Held by each mount in that owner's directory. */
  | { readonly is: 'directory'; readonly owner: string }
  /** Held by an owner that the server gave no answer about: it may have asked for anything. */
  | { readonly is: 'anything' };

export const addressUse = (address: string): Use => ({ is: 'address', address });
export const volumeUse = (volume: string): Use => ({ is: 'volume', volume });
export const NEXT_ADDRESS: Use = { is: 'nextAddress' };
export const ANYTHING: Use = { is: 'anything' };

/** Two uses are the same when their names are. */
export function nameOfUse(use: Use): string {
  switch (use.is) {
    case 'address':
      return `ip:${use.address}`;
    case 'nextAddress':
      return 'the next free address';
    case 'network':
      return `the network of ${use.holder}`;
    case 'volume':
      return `volume ${use.volume}`;
    case 'plugin':
      return `${use.plugin === undefined ? 'a CSI plugin' : `the CSI plugin ${use.plugin}`} of ${use.source}`;
    case 'directory':
      return `the directory of ${use.owner}`;
    case 'anything':
      return 'any volume or directory that it may have asked for';
  }
}

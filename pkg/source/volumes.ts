import type { VolumePath } from '../model/kinds/storage.ts';
import type { Verdict } from '../model/verdict.ts';

/** A path whose plugin cannot be called. It waits for an approval, and then gets a plain unmount if it is mounted. */
export const withoutPlugin = <P extends VolumePath>(
  path: P,
  reason: 'PluginDown' | 'VolumeUnknown',
  why: string,
): P => ({
  ...path,
  detail: `${path.detail}; the plugin is not told`,
  needsApproval: {
    reason,
    message: `${why}. An approval ${path.mounted ? 'unmounts' : 'removes'} it without calling the plugin`,
  },
});

export const pluginDown = <P extends VolumePath>(path: P, plugin: string): P =>
  withoutPlugin(path, 'PluginDown', `the CSI plugin ${plugin} is not running here`);

/** The leak that a staging mount goes with: one that still publishes its volume, or else one that the ledger saw do so. */
export function lastUserAmong<R extends { readonly verdict: Verdict }>(
  owners: readonly R[],
  publishes: (owner: R) => boolean,
  published: (owner: R) => boolean | undefined,
): R | undefined {
  const leaks = owners.filter(({ verdict }) => verdict.is === 'unwanted');
  return leaks.find(publishes) ?? leaks.find(published);
}

// What Nomad's Podman driver leaves on a host. It sets no label unless it has `extra_labels`.
import type { Claim } from '../../collector/podman/belief.ts';
import type { PodmanCoverage } from '../../collector/podman/podman.ts';
import { type Check, ok } from '../../model/check.ts';
import type { Container } from '../../model/kinds/runtime.ts';
import { UUID } from '../../model/owner.ts';
import { homesOf } from './containers.ts';

export const PODMAN = 'podman';

const NAME = new RegExp(`^(.+)-(${UUID})$`);

/**
 * Safety rule 8: a name is not enough. The driver also binds the allocation's `alloc` and that task's `local` directory.
 * @param resolve gives the real path of this client's `alloc_dir`, and whether `home` is a way to write it
 */
export function podmanClaim(
  container: Container,
  resolve: (home: string) => { allocDir: string; isHere: boolean },
): Claim | undefined {
  const [, task, owner] = NAME.exec(container.name) ?? [];
  if (!task || !owner) return undefined;
  const home = homesOf(container, owner).find((one) => container.binds.includes(`${one}/${owner}/${task}/local`));
  if (home === undefined) return undefined;
  const { allocDir, isHere } = resolve(home);
  return { owner, task, directory: `${allocDir}/${owner}/alloc`, isHere };
}

/** Why Podman's listings do not show that an allocation has ended. */
export interface PodmanGaps {
  /** This matters only if one of its tasks may be Podman's. */
  readonly store?: string;
  readonly container?: string;
}

/** Safety rule 4. A store that the driver does not use counts for nothing, so its user cannot hold up a teardown. */
export function podmanGaps(coverage: PodmanCoverage | undefined, id: string): PodmanGaps {
  if (!coverage) return { store: 'Podman was not listed' };
  const store = coverage.stores.find(({ expected, problem }) => expected && problem !== undefined);
  const name = coverage.unlisted.find((one) => one.endsWith(`-${id}`));
  return {
    store: store && `Podman cannot be listed at ${store.path}: ${store.problem ?? ''}`,
    container: name && `a conmon process runs container ${name}, which no Podman socket lists`,
  };
}

/** A store that cannot be listed is among the observation's notes. */
export const podmanChecks = ({ stores }: PodmanCoverage): Check[] =>
  stores.filter(({ problem }) => problem === undefined).map(({ path }) => ok('podman', `${path} answers`));

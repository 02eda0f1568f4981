// What Nomad's Podman driver leaves on a host. It sets no label unless it has `extra_labels`.
import type { Claim } from '../../collector/podman/belief.ts';
import type { PodmanCoverage, PodmanOptions } from '../../collector/podman/podman.ts';
import { type Check, ok, warning } from '../../model/check.ts';
import type { ReadContext } from '../../model/collector.ts';
import type { Container } from '../../model/kinds/runtime.ts';
import { UUID } from '../../model/owner.ts';
import { homesOf } from './containers.ts';
import { isAllocDir, type Layout } from './layout.ts';

export const PODMAN = 'podman';

const NAME = new RegExp(`^(.+)-(${UUID})$`);

/** Safety rule 8: a name is not enough. The driver also binds the allocation's `alloc` and that task's `local` directory. */
export function podmanClaim(container: Container, layout: Layout): Claim | undefined {
  const [, task, owner] = NAME.exec(container.name) ?? [];
  if (!task || !owner) return undefined;
  const home = homesOf(container, owner).find((one) => container.binds.includes(`${one}/${owner}/${task}/local`));
  const allocDir = layout.allocDirs.find((one) => one === home) ?? layout.allocDirs[0];
  if (home === undefined || allocDir === undefined) return undefined;
  return { owner, task, directory: `${allocDir}/${owner}/alloc`, isHere: isAllocDir(layout, home) };
}

/** @param given `--podman-sockets`, which replaces whatever is detected */
export const podmanOptions = (
  layoutIn: (context: ReadContext) => Layout,
  given: readonly string[] | undefined,
): Pick<PodmanOptions, 'paths' | 'claimOf'> => ({
  paths: (context) => ({
    named: given ?? layoutIn(context).podmanSockets?.map((path) => path.replace(/^unix:(\/\/)?/, '')) ?? [],
    search: given === undefined,
  }),
  claimOf: (container, context) => podmanClaim(container, layoutIn(context)),
});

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
export function podmanChecks({ stores, unlisted }: PodmanCoverage): Check[] {
  const listed = stores
    .filter(({ problem }) => problem === undefined)
    .map(({ path }) => ok('podman', `${path} answers`));
  const hidden = unlisted.find((name) => NAME.test(name));
  if (hidden === undefined) return listed;
  const remedy = "Run `systemctl enable --now podman.socket`, or give the driver's sockets with --podman-sockets.";
  return [...listed, warning('podman', `container ${hidden} runs, and no Podman socket lists it`, remedy)];
}

// The holds that keep only some of a leak's resources. An approval releases each of them.
import { livenessOf } from '../model/owner.ts';
import { isData, isNetwork, type Resource } from '../model/resource.ts';
import type { JudgedOwner } from '../model/source.ts';
import type { PartialHold, Unwanted } from '../model/verdict.ts';

/** A process in its network namespace would show that it runs. So the network of an unseen owner has no user. */
function runtimeUnseen(judged: JudgedOwner): PartialHold[] {
  const liveness = livenessOf(judged);
  if (liveness.is !== 'unknown') return [];
  return [{ reason: 'RuntimeUnseen', message: `it may still run: ${liveness.why}`, keeps: (one) => !isNetwork(one) }];
}

const DATA_BRAKE: PartialHold = {
  reason: 'Brake',
  message: 'the brake keeps its data: most owners on this node were forgotten at once',
  keeps: isData,
};

/** Those that keep something of this leak. */
export function partialHolds(
  judged: JudgedOwner,
  verdict: Unwanted,
  leaked: readonly Resource[],
  dataBraked: boolean,
): PartialHold[] {
  const ofResources = leaked.flatMap((resource): PartialHold[] =>
    resource.needsApproval ? [{ ...resource.needsApproval, keeps: (one) => one === resource }] : [],
  );
  const all = [...runtimeUnseen(judged), ...(verdict.partlyHeld ?? []), ...(dataBraked ? [DATA_BRAKE] : [])];
  return [...all.filter(({ keeps }) => leaked.some(keeps)), ...ofResources];
}

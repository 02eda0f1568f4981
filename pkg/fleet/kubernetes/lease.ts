import type { Clock } from '../../model/clock.ts';
import type { Candidate, LeaseOptions } from '../election.ts';
import type { Lease, ObjectApi } from './api.ts';

/** A standby waits until it has itself seen the Lease unchanged for its whole duration. */
export function leaseCandidate(api: ObjectApi, options: LeaseOptions, clock: Clock): Candidate {
  const { name, identity } = options;
  let seen: { lease: Lease; since: number } | undefined;

  function isFree(lease: Lease): boolean {
    const now = clock.monotonic();
    if (!seen || seen.lease.metadata?.resourceVersion !== lease.metadata?.resourceVersion) seen = { lease, since: now };
    const { holderIdentity, leaseDurationSeconds = 0 } = lease.spec ?? {};
    if (!holderIdentity || holderIdentity === identity) return true;
    return now - seen.since >= leaseDurationSeconds * 1000;
  }

  return {
    async claim(signal) {
      const lease = await api.readLease(name, signal);
      if (lease && !isFree(lease)) return false;
      const written = await api.writeLease(claimed(lease, options, new Date(clock.wall())), signal);
      seen = { lease: written, since: clock.monotonic() };
      return true;
    },
    async resign() {
      const last = await api.readLease(name);
      if (last?.spec?.holderIdentity === identity)
        await api.writeLease({ ...last, spec: { ...last.spec, holderIdentity: '' } });
    },
  };
}

function claimed(lease: Lease | undefined, { name, identity, durationMs }: LeaseOptions, now: Date): Lease {
  const { holderIdentity, leaseTransitions = -1 } = lease?.spec ?? {};
  const change = holderIdentity !== identity && { acquireTime: now, leaseTransitions: leaseTransitions + 1 };
  const claim = { holderIdentity: identity, leaseDurationSeconds: Math.ceil(durationMs / 1000), renewTime: now };
  return { metadata: lease?.metadata ?? { name }, spec: { ...lease?.spec, ...change, ...claim } };
}

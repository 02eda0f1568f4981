import type { Target } from './property.ts';
import { cniCache } from './targets/cni-cache.ts';
import { hcl } from './targets/hcl.ts';
import { iptables } from './targets/iptables.ts';
import { leases } from './targets/leases.ts';
import { ledger } from './targets/ledger.ts';
import { mountinfo } from './targets/mountinfo.ts';
import { nftables } from './targets/nftables.ts';

export const TARGETS: Readonly<Record<string, Target>> = {
  iptables,
  nftables,
  mountinfo,
  leases,
  'cni-cache': cniCache,
  ledger,
  hcl,
};

import { TOOLS } from './tools.ts';

/** The releases that a run tests against. `STACK` names one, or is `all`. */
const STACKS = {
  today: {
    nomad: '1.11.3',
    releases: { docker: '28', containerd: '2', cni: '1.9' },
    programs: [`${TOOLS}/today/bin`],
    cni: `${TOOLS}/today/root/usr/lib/cni`,
  },
  debian12: {
    nomad: '1.6.3',
    releases: { docker: '20.10', containerd: '1.6', cni: '1.1' },
    programs: [],
    cni: '/usr/lib/cni',
  },
} as const;

const NAMES = Object.keys(STACKS) as (keyof typeof STACKS)[];
const asked = process.env.STACK || 'today';

/** The runner goes through these in turn, and gives each scenario the name of one. */
export const CHOSEN_STACKS = NAMES.filter((name) => [name, 'all'].includes(asked));
if (CHOSEN_STACKS.length === 0) throw new Error(`STACK is "${asked}", and must be ${NAMES.join(', ')} or all`);

/** Debian 12's plugins have no nftables backends. */
export const TODAYS_CNI = STACKS.today.cni;

export const STACK = { name: CHOSEN_STACKS[0], ...STACKS[CHOSEN_STACKS[0]] };

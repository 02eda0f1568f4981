import { TOOLS } from './tools.ts';

/** The releases that a run tests against. `STACK` names one. */
const STACKS = {
  /** Docker 28, containerd 2 and CNI plugins 1.9. */
  today: { nomad: '1.11.3', programs: [`${TOOLS}/today/bin`], cni: `${TOOLS}/today/root/usr/lib/cni` },
  /** Docker 20.10, containerd 1.6 and CNI plugins 1.1. */
  debian12: { nomad: '1.6.3', programs: [], cni: '/usr/lib/cni' },
} as const;

const name = (process.env.STACK || 'today') as keyof typeof STACKS;
if (!Object.hasOwn(STACKS, name)) throw new Error(`STACK is "${name}", and must be one of ${Object.keys(STACKS)}`);

export const STACK = { name, ...STACKS[name] };

/**
 * The one teardown path. Each stage starts from a new observation of the host and the server, then runs its steps in order.
 * `stop` signals whatever is live; every other step removes the resources that name it.
 * Services go first, so that traffic drains during the shutdown delay.
 */
export const STAGES = [
  ['deregister'],
  ['stop'],
  ['helper', 'container', 'sandbox'],
  ['rules', 'netns', 'cni-cache', 'lease'],
  ['unpublish'],
  ['unstage'],
  ['mount', 'cgroup'],
  ['directory'],
  ['detach'],
] as const;

export type Stage = (typeof STAGES)[number];
export type Step = Stage[number];
export const STEPS: readonly Step[] = STAGES.flat();

export const NETWORK_STEPS: readonly Step[] = ['sandbox', 'rules', 'netns', 'cni-cache', 'lease'];

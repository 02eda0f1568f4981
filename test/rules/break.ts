/** One way to break a safety rule: `from` stands exactly once in `file`, and becomes `to`. */
export interface Break {
  rule: number;
  what: string;
  file: string;
  from: string;
  to: string;
  /** The test file that notices it: its path under test/unit, without `.test.ts`. */
  tests: string;
  /** The simulator must notice it too, with this scheduler. */
  simulated?: 'nomad' | 'swarm' | 'kubernetes' | 'controller' | 'mixed';
}

export const nomad = (name: string) => `pkg/source/nomad/${name}.ts`;
export const kubernetes = (name: string) => `pkg/source/kubernetes/${name}.ts`;
export const cluster = (name: string) => `pkg/cluster/${name}.ts`;
export const plan = (name: string) => `pkg/plan/${name}.ts`;

import { createMetrics } from '../../../pkg/report/metrics.ts';
import type { World } from '../../sim/world.ts';

export function metricsOf(world: World) {
  const info = { version: '1', mode: 'report', sources: ['nomad'], kinds: ['container'] };
  const metrics = createMetrics(info, world.agent!.program.machine.clock);
  const { registry, listener } = metrics;
  world.listener = listener;
  return {
    ...metrics,
    series: async () => (await registry.metrics()).split('\n').filter((line) => /^allocgc/.test(line)),
  };
}

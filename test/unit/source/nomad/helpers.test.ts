import { expect, test } from '@jest/globals';
import type { Process } from '../../../../pkg/model/kinds/runtime.ts';
import { helperOf } from '../../../../pkg/source/nomad/helpers.ts';
import { ID, log, OTHER } from './given.ts';

test.each<[string, string[], string[], string | undefined]>([
  ['/usr/bin/nomad', ['logmon'], [log(ID)], ID],
  ['/opt/nomad-1.6', ['docker_logger'], [`/data/alloc/${ID}/alloc/logs/.web.stderr.fifo (deleted)`], ID],
  ['/usr/bin/tail', ['logmon'], [log(ID)], undefined],
  ['/usr/bin/nomad', ['alloc', 'logs'], [log(ID)], undefined],
  ['/usr/bin/nomad', ['logmon'], [], undefined],
  ['/usr/bin/nomad', ['logmon'], [log(ID), log(OTHER)], undefined],
])('rule 8: %s %j with the descriptors %j is a helper of %s', (executable, args, descriptors, owner) => {
  expect(helperOf({ executable, inspected: { args, descriptors, serving: false } } as unknown as Process)?.id).toBe(
    owner,
  );
});

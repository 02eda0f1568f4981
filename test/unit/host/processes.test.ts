import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { readProcess, signalProcess } from '../../../pkg/host/processes.ts';

test('rule 8: a signal reaches a PID only while its start time and executable are the same', async () => {
  const child = spawn('sleep', ['30']);
  await once(child, 'spawn');
  const identity = readProcess(child.pid!)!;
  const exit = once(child, 'exit');
  signalProcess({ ...identity, started: identity.started - 1 }, 'SIGKILL');
  signalProcess({ ...identity, executable: '/usr/bin/nomad' }, 'SIGKILL');
  await sleep(100);
  signalProcess(identity, 'SIGINT');
  expect(await exit).toEqual([null, 'SIGINT']);
});

import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';

const packaged = (name: string) => readFileSync(new URL(`../../packaging/${name}`, import.meta.url), 'utf8');

// When both the package and the operator have changed such a file, dpkg asks, and an unattended upgrade stops.
test.each([
  ['agent.yaml', '754837bd993a1a6241e5b68186ff4f91'],
  ['agent.env', 'cc2f3dddc2df425e119018c5799b8db9'],
])('%s is as it was released, so that an upgrade asks no question', (name, sum) => {
  expect(createHash('md5').update(packaged(name)).digest('hex')).toBe(sum);
});

// Most of systemd's other settings for a service give it mounts of its own, or hide processes from it.
test('the unit has no setting that could hide a part of the host', () => {
  const service = /^\[Service\]$([^[]*)/m.exec(packaged('allocgc.service'))![1];
  expect(service.match(/^\w+(?==)/gm)).toEqual(['ExecStart', 'Restart', 'RestartSec', 'TimeoutStopSec']);
});

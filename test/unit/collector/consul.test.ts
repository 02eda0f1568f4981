import { expect, test } from '@jest/globals';
import { type ConsulRequest, consulTransport } from '../../../pkg/collector/consul/client.ts';
import { readConsulConnection } from '../../../pkg/collector/consul/connection.ts';
import { consulCollector } from '../../../pkg/collector/consul/consul.ts';
import { allocationOfService } from '../../../pkg/collector/consul/ids.ts';
import { systemClock } from '../../../pkg/host/clock.ts';
import { observe } from '../../../pkg/reconcile/observe.ts';
import { Time } from '../../sim/time.ts';
import { signal } from '../given.ts';
import { scratchFile } from '../scratch.ts';
import { serving } from '../source/given.ts';

const ID = '816840a3-49c9-bc06-3069-df806c01ac14';
const WEB = `_nomad-task-${ID}-group-web-web-http`;

test.each([
  [{}, 'http://127.0.0.1:8500'],
  [{ CONSUL_HTTP_ADDR: ' consul:8501\r\n', CONSUL_HTTP_SSL: 'true' }, 'https://consul:8501'],
  [{ CONSUL_HTTP_ADDR: 'http://consul:8501', CONSUL_HTTP_SSL: '1' }, 'https://consul:8501'],
  [{ CONSUL_HTTP_ADDR: 'https://me:pw@[::1]:8501/prefix/', CONSUL_HTTP_SSL: 'false' }, 'https://[::1]:8501/prefix'],
  [{ CONSUL_HTTP_ADDR: 'unix:///run/consul.sock' }, '/run/consul.sock'],
])('%j means %s', (env, where) => {
  const { address, socketPath } = readConsulConnection(env);
  expect(socketPath ?? address).toBe(where);
});

test.each([
  [{ CONSUL_HTTP_ADDR: 'tcp://me:secret@consul' }, 'CONSUL_HTTP_ADDR: "tcp://consul" is not an address'],
  [{ CONSUL_HTTP_SSL_VERIFY: 'nope' }, 'CONSUL_HTTP_SSL_VERIFY: "nope" is neither true nor false'],
  [{ CONSUL_CLIENT_CERT: '/a' }, 'CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY must be set together'],
  [{ CONSUL_CAPATH: '/nonexistent' }, 'CONSUL_CAPATH: cannot use /nonexistent'],
  [{ CONSUL_HTTP_TOKEN_FILE: 'secret' }, 'CONSUL_HTTP_TOKEN_FILE: cannot read the file'],
])('%j is refused by name', (env, message) => expect(() => readConsulConnection(env)).toThrow(message));

test("the token's file wins, and a service's own namespace takes the place of the variable", async () => {
  const CONSUL_HTTP_TOKEN_FILE = scratchFile('token', '\uFEFFfiled\r\n');
  const env = { CONSUL_HTTP_TOKEN_FILE, CONSUL_HTTP_TOKEN: 'given', CONSUL_NAMESPACE: '*', CONSUL_PARTITION: 'p' };
  const ask = (path: string) =>
    serving(
      ({ url, headers }, response) => response.end(`${url} ${headers['x-consul-token']}`),
      (CONSUL_HTTP_ADDR) =>
        consulTransport(() => readConsulConnection({ ...env, CONSUL_HTTP_ADDR }))({ method: 'GET', path, signal }),
    );
  expect((await ask('/v1/a')).body).toBe('/v1/a?ns=*&partition=p filed');
  expect((await ask('/v1/a?ns=own')).body).toBe('/v1/a?ns=own&partition=p filed');
});

test.each([`_nomad-client-${ID}-x`, `_nomad-task-${ID}0-x`, `my${WEB}`, `_nomad-task-${ID.slice(0, 8)}-x`])(
  '%s is no service of an allocation',
  (id) => expect(allocationOfService(id)).toBeUndefined(),
);

test('a sidecar has gone, or failed to, before its parent is touched', async () => {
  const events: string[] = [];
  const listed = [WEB, `${WEB}-sidecar-proxy`].map((id) => [id, { ID: id, Service: 'web', Namespace: 'team' }]);
  const transport = async ({ method, path }: ConsulRequest) => {
    if (method === 'GET') return { status: 200, headers: {}, body: JSON.stringify(Object.fromEntries(listed)) };
    events.push(path.split('-http')[1]);
    await new Promise(setImmediate);
    events.push('answered');
    return { status: path.includes('sidecar') ? 403 : 200, headers: {}, body: '' };
  };
  const collector = consulCollector(transport, () => true, systemClock);
  const services = (await observe([collector], systemClock)).of(collector);
  const outcomes = await Promise.allSettled(collector.remove(services, { signal, isShared: () => false }));
  expect(events).toEqual(['-sidecar-proxy?ns=team', 'answered', '?ns=team', 'answered']);
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
});

test.each([
  ['an absent Consul is never asked', false, 0],
  ['a Consul that hangs is waited for once in a pass', true, 1],
])('%s', async (_, isPresent, requests) => {
  const time = new Time();
  const clock = { ...systemClock, monotonic: () => time.now, after: time.after.bind(time) };
  let asked = 0;
  const hang = () => new Promise<never>(() => asked++);
  const collector = consulCollector(hang, () => isPresent, clock);
  for (let stage = 0; stage < 3; stage++) {
    const observing = observe([collector], clock);
    await time.run(6000);
    expect((await observing).failures.size).toBe(requests);
  }
  expect(asked).toBe(requests);
});

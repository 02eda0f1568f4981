// What the controller's kept lists, the simulator's servers and the benchmark's stand-in assume of Nomad.
import { expect } from '@jest/globals';
import { KeptAllocations, looksWanted, newestAllocations } from '../../../pkg/cluster/nomad/allocations.ts';
import { SIZES } from '../../../pkg/cluster/nomad/sizes.ts';
import { NomadApi } from '../../../pkg/source/nomad/api.ts';
import { registered, serviceJob } from '../../lab/controller.ts';
import { VERSIONS } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const ZIPPED = ['--compressed', '--header', 'accept-encoding: gzip'];

for (const version of VERSIONS) {
  scenario(`Nomad ${version} lists new and ended allocations, and its indexes show each change`, async (lab) => {
    const { host, nomad } = await lab.node({ version });
    const asked: string[] = [];
    const get = async (path: string) => {
      asked.push(path);
      const curl = ['curl', '--silent', '--fail', '--include', ...ZIPPED, host.env.NOMAD_ADDR + path];
      const [head, body] = (await host.run(curl)).split('\r\n\r\n');
      const lines = head.toLowerCase().split('\r\n');
      return { status: 200, headers: Object.fromEntries(lines.map((line) => line.split(': '))), body };
    };
    const api = new NomadApi({ get }, new AbortController().signal);
    const servicesIndex = async () => Number((await get('/v1/services?namespace=*')).headers['x-nomad-index']);
    const kept = new KeptAllocations({ ...SIZES, allocations: 0, newest: 2 });
    const update = async (round = 1) => kept.update(api, (await newestAllocations(api, 1)).index, round);
    const run = async (name: string) => {
      const id = await nomad.run(serviceJob(host, name));
      await until(`${name} is registered`, async () => (await registered(nomad)).includes(name));
      return id;
    };
    const indexes = [await servicesIndex()];

    const [a, b] = [await run('a'), await run('b')];
    indexes.push(await servicesIndex());
    await update();
    await until('a pass takes one request', async () => {
      asked.length = 0;
      await update();
      return asked.length === 1;
    });
    expect(await servicesIndex()).toBe(indexes.at(-1));

    const c = await run('c');
    indexes.push(await servicesIndex());
    host.write(host.file('a.done'), '');
    await nomad.awaitAllocation('a', 'complete');
    await until('a is deregistered', async () => !(await registered(nomad)).includes('a'));
    indexes.push(await servicesIndex());
    asked.length = 0;
    expect(await update()).toEqual(new Set(['a']));
    expect(asked.map((path) => /reverse|filter/.exec(path)?.[0])).toEqual(['reverse', 'reverse', 'filter']);
    expect([a, b, c].map((id) => looksWanted(kept.listed.get(id)!))).toEqual([false, true, true]);
    expect((await get(asked[2])).body).not.toContain(b);
    expect((await get('/v1/services')).headers['content-encoding']).toBe('gzip');

    await nomad.forget(a);
    await update();
    expect([...kept.listed.keys()]).toEqual([b, c]);

    // Later releases now delete the registrations by themselves.
    await nomad.client.stop('KILL');
    await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
    for (const job of ['b', 'c']) await nomad.stopJob(job, true);
    await nomad.forget(b, c);
    if ((await registered(nomad)).length < 2) indexes.push(await servicesIndex());
    expect(indexes).toEqual([...new Set(indexes)].sort((x, y) => x - y));
    await update(2);
    expect(kept.listed.size).toBe(0);
  });
}

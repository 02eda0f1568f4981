import { expect, test } from '@jest/globals';
import { openKubeconfig, readKubeconfig } from '../../../../pkg/cluster/kubernetes/kubeconfig.ts';
import { nodeNames } from '../../../../pkg/cluster/kubernetes/objects.ts';
import { ObjectReader } from '../../../../pkg/cluster/kubernetes/reader.ts';
import { scratch, scratchFile } from '../../scratch.ts';
import { serving } from '../../source/given.ts';
import { kubernetesAt } from '../../source/kubernetes/real-client.ts';

const file = (name: string, current?: string) =>
  scratchFile(
    name,
    JSON.stringify({
      clusters: [{ name: 'same', cluster: { server: `https://${name}.invalid` } }, { name: 'broken' }],
      contexts: [{ name, context: { cluster: 'same', user: 'ana', namespace: `in-${name}` } }],
      'current-context': current,
    }),
  );

test('the files in KUBECONFIG are merged as kubectl merges them', async () => {
  const paths = [
    `${scratch}/missing`,
    '',
    scratchFile('empty', '# nothing\n'),
    file('a'),
    file('b', 'b'),
    file('c', 'c'),
  ];
  const env = { KUBECONFIG: paths.join(':') };
  const namespaceOf = async (given: object) => (await openKubeconfig(given, env)).client.namespace;
  expect([await namespaceOf({}), await namespaceOf({ context: 'a' }), await namespaceOf({ path: paths[5] })]).toEqual([
    'in-b',
    'in-a',
    'in-c',
  ]);
  expect(readKubeconfig(undefined, env)?.getCurrentCluster()?.server).toBe('https://a.invalid');
});

test.each([
  [{}, 'there is no kubeconfig in ~/.kube/config'],
  [{ path: `${scratch}/missing` }, 'ENOENT'],
  [{ path: file('d') }, 'has no current context'],
  [{ path: file('d'), context: 'x' }, 'has no context "x"'],
  [{ path: scratchFile('bad', 'users: [\n  token: secret\n x: "') }, /^the kubeconfig \S+bad: (?![^]*secret)/],
])('a kubeconfig that cannot be used is an error that says why: %#', async (given, message) => {
  await expect(openKubeconfig(given, { HOME: scratch })).rejects.toThrow(message);
});

test("the controller asks only for the nodes' metadata", async () => {
  const names = await serving(
    ({ headers }, response) =>
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ items: [{ metadata: { uid: 'a', name: headers.accept } }] })),
    (address) => nodeNames(new ObjectReader(kubernetesAt(address))),
  );
  expect([...names]).toEqual([expect.stringContaining('PartialObject')]);
});

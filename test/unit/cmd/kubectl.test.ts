import { afterEach, expect, test } from '@jest/globals';
import { createProgram } from '../../../cmd/allocgc/cli.ts';
import { suggest, textForKubectl } from '../../../cmd/allocgc/completion/suggest.ts';
import type { Invocation, Options } from '../../../cmd/allocgc/invocation.ts';
import { asCalled } from '../../../cmd/allocgc/name.ts';
import { objectIn } from '../../../cmd/allocgc/object.ts';
import { explainObject } from '../../../cmd/allocgc/stuck.ts';
import { loadConfig } from '../../../pkg/config/load.ts';
import { scratchFile } from '../scratch.ts';

const [, script] = process.argv;
const callAs = (name: string) => (process.argv[1] = `/usr/bin/${name}`);
afterEach(() => void (process.argv[1] = script));

test.each([
  ['pod/web', 'Pod web'],
  ['Pods web', 'Pod web'],
  ['po/web.1', 'Pod web.1'],
  ['pvc/data', 'PersistentVolumeClaim data'],
  ['persistentvolumeclaims/data', 'PersistentVolumeClaim data'],
  ['pod', undefined],
  ['podman/web', undefined],
  ['./pod/web', undefined],
  ['/pod/web', undefined],
])('explain %s asks the cluster about %s', (words, meant) => {
  const object = objectIn(words.split(' '), {});
  expect(object && `${object.kind} ${object.name}`).toBe(meant);
});

test('an owner whose name looks like a pod is still explained, unless the command can only mean a pod', async () => {
  const explain = (name: string, options: Options) => {
    const config = loadConfig({ kubeconfig: scratchFile('none', '') }, {});
    const call: Invocation = { config, owners: [`pod/${name}`], options, flags: [], forController: false, version: '' };
    const asOwner = async () => (name.startsWith('periodic') ? 0 : Promise.reject(new Error('no owner')));
    return explainObject(call, { kind: 'Pod', name }, asOwner);
  };
  expect([await explain('periodic-1', { fleet: true }), await explain('periodic-1.web[0]', { fleet: true })]).toEqual([
    0, 0,
  ]);
  expect(objectIn(['pod/periodic-1'], { controller: true })).toBeUndefined();
  await expect(explain('web', { fleet: true })).rejects.toThrow('there is no kubeconfig');
  await expect(explain('periodic-1', { fleet: true, namespace: 'shop' })).rejects.toThrow('there is no kubeconfig');
  await expect(explain('shop/web', { fleet: true })).rejects.toThrow('is not the name of a Pod');
});

test('a message names a command to the fleet as the program was called, and one for a node as allocgc', () => {
  const message = '`allocgc nodes`, `allocgc resume --fleet --node a`, `allocgc doctor`';
  expect(asCalled(message)).toBe(message);
  callAs('kubectl-allocgc');
  expect(asCalled(message)).toBe('`kubectl allocgc nodes`, `kubectl allocgc resume --node a`, `allocgc doctor`');
});

test('under kubectl, each command that can work on the cluster does, and its help says so', () => {
  callAs('kubectl-allocgc.js');
  const onCluster = createProgram(undefined, () => undefined).commands.filter((one) => one.opts().fleet);
  expect(
    onCluster
      .map((one) => one.name())
      .sort()
      .join(),
  ).toBe('approve,explain,get,hold,nodes,pause,release,resume');
  for (const one of onCluster)
    expect(one.helpInformation()).toMatch(/^Usage: kubectl allocgc (?![^]*--fleet)[^]*--context/);
});

test.each([
  [['explain', 'po/'], 'po/Pod-1\n:4\n'],
  [['explain', '-n', 'shop', 'pvc', ''], 'PersistentVolumeClaim-1\n:4\n'],
  [['hold', '--context', ''], 'contexts-1\n:4\n'],
  [['get', '--kubeconfig', ''], ':0\n'],
])('kubectl completes %j', async (words, text) => {
  callAs('kubectl_complete-allocgc');
  const program = createProgram(undefined, () => undefined);
  expect(textForKubectl(await suggest(program, words, async (what) => [{ word: `${what}-1` }]))).toBe(text);
});

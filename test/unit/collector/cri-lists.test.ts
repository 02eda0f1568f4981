import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { CriLists } from '../../../pkg/collector/cri/lists.ts';
import { GRPC, GrpcError } from '../../../pkg/collector/grpc.ts';
import { signal } from '../given.ts';

/** CRI's numbers. */
const [CREATED, RUNNING, EXITED, UNKNOWN] = [0, 1, 2, 3];
const [READY, STOPPED] = [0, 1];
/** The stand-in's limit for one reply, as a count. */
const MOST = 20;

const idOf = (text: string) => createHash('sha256').update(text).digest('hex');
const metadata = { name: 'a', uid: 'a', namespace: 'a' };
const items = (kind: string, states: number[], sandboxes = 1) =>
  states.map((state, i) => ({
    id: idOf(kind + i),
    sandbox: idOf(`s${i % sandboxes}`),
    state,
    metadata,
    annotations: {},
  }));
const times = (count: number, state: number) => Array<number>(count).fill(state);
const idsOf = (all: { id: string }[]) => all.map(({ id }) => id).sort();

type Item = ReturnType<typeof items>[number];
interface Request {
  id?: string;
  filter?: { state?: { state: number }; sandbox?: string };
}

/** Answers as containerd does. `before` may change its state, or throw, before each call. */
async function listOf(containers: Item[], sandboxes: Item[], before?: (call: number, request: Request) => void) {
  let calls = 0;
  const read = async (method: string, request: Request) => {
    before?.(calls++, request);
    const { id, filter } = request;
    if (id !== undefined) {
      const [status, other] = sandboxes.filter((one) => one.id.startsWith(id));
      if (other)
        throw new GrpcError(2, `an error occurred when try to find sandbox: multiple IDs found with provided prefix`);
      if (!status) throw new GrpcError(GRPC.notFound, 'an error occurred when try to find sandbox: not found');
      return { status };
    }
    const chosen = (method === 'ListContainers' ? containers : sandboxes).filter(
      ({ state, sandbox }) => state === (filter?.state?.state ?? state) && sandbox === (filter?.sandbox ?? sandbox),
    );
    if (chosen.length > MOST) throw new GrpcError(GRPC.resourceExhausted, 'trying to send message larger than max');
    return { items: chosen };
  };
  const all = await new CriLists(read, signal).all();
  return [idsOf(all.containers), idsOf(all.sandboxes)];
}

test.each([
  ['nothing is too large', times(5, RUNNING), times(5, READY)],
  [
    'all states together are too large',
    [...times(15, RUNNING), ...times(15, EXITED)],
    [...times(15, READY), ...times(15, STOPPED)],
  ],
  ['the containers of one state are too large', times(60, EXITED), times(5, READY)],
  ['the sandboxes of one state are too large', times(300, EXITED), [READY, ...times(300, STOPPED)]],
])('the lists are whole when %s', async (_, ofContainers, ofSandboxes) => {
  const [containers, sandboxes] = [items('c', ofContainers, ofSandboxes.length), items('s', ofSandboxes)];
  expect(await listOf(containers, sandboxes)).toEqual([idsOf(containers), idsOf(sandboxes)]);
});

test.each([
  ['container', CREATED, RUNNING],
  ['container', CREATED, EXITED],
  ['container', RUNNING, EXITED],
  ...[CREATED, RUNNING, EXITED].flatMap((state) => [
    ['container', state, UNKNOWN] as const,
    ['container', UNKNOWN, state] as const,
  ]),
  ['sandbox', READY, STOPPED],
  ['sandbox', STOPPED, READY],
])('a %s that goes from state %i to %i between any two calls is not missed', async (kind, from, to) => {
  for (let at = 0; at < 12; at++) {
    const containers = items('c', [kind === 'container' ? from : RUNNING, ...times(15, RUNNING), ...times(15, EXITED)]);
    const sandboxes = items('s', [kind === 'sandbox' ? from : READY, ...times(15, READY), ...times(15, STOPPED)]);
    const [changing] = kind === 'container' ? containers : sandboxes;
    const listed = await listOf(containers, sandboxes, (call) => call === at && (changing.state = to));
    expect(listed).toEqual([idsOf(containers), idsOf(sandboxes)]);
  }
});

test.each([
  ['one call fails', (id: string) => id === 'a' && new GrpcError(14, 'unavailable')],
  [
    'something other than the sandbox is not found',
    (id: string) => id === 'a' && new GrpcError(GRPC.notFound, 'no task'),
  ],
  ['the runtime knows only full IDs', () => new GrpcError(GRPC.notFound, 'could not find pod')],
])('no part is taken for the whole when %s', async (_, errorFor) => {
  const listing = listOf([], items('s', times(100, STOPPED)), (__, { id }) => {
    const error = id !== undefined && errorFor(id);
    if (error) throw error;
  });
  await expect(listing).rejects.toThrow(/unavailable|no task|cannot be divided/);
});

test("a sandbox's containers that cannot be divided fail the list", async () => {
  await expect(listOf(items('c', times(30, EXITED)), items('s', [READY]))).rejects.toThrow('larger than max');
});

test('the order of a reply does not matter, so that a quiet node does not write its ledger again', async () => {
  const [containers, sandboxes] = [items('c', times(5, RUNNING), 5), items('s', times(5, READY))];
  expect(await listOf(containers.toReversed(), sandboxes.toReversed())).toEqual(await listOf(containers, sandboxes));
});

import type { Spec } from '../jobs.ts';
import type { Kubernetes } from '../kubernetes.ts';
import { sleep, until } from '../wait.ts';
import { webPod } from './pods.ts';

const PORT = 8099;

/** Runs `play` while pods with a host port start, answer and stop, one after another. Returns their UIDs. */
export async function besideOtherPods(cluster: Kubernetes, play: () => Promise<void>, container?: Spec, spec?: Spec) {
  const uids: string[] = [];
  const state = { isOver: false };
  const churn = async () => {
    while (!state.isOver) {
      const name = `neighbour-${uids.length}`;
      uids.push(await cluster.place(webPod(name, PORT, container, spec)));
      await until(`${name} answers`, async () => (await cluster.host.answer(PORT)) === name, 180);
      await sleep(15_000);
      await cluster.kubectl('delete', 'pod', name, '--timeout=180s');
    }
  };
  await Promise.all([churn(), play().finally(() => (state.isOver = true))]);
  return uids;
}

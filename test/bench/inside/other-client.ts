// other-client.ts KUBECONFIG: reads and writes a ConfigMap by turns, and prints how each request went.
import { sleep } from '../../lab/wait.ts';
import { clientAs } from './account.ts';

export interface Asked {
  readonly at: number;
  readonly ms: number;
  readonly failed: boolean;
}

const EVERY_MS = 100;
const [name, namespace] = ['other', 'default'];
const client = clientAs(process.argv[2], namespace, name);

async function ask(n: number): Promise<void> {
  const at = Date.now();
  const body = { metadata: { name }, data: { n: String(n) } };
  // `write` sends a request only once, so a refusal shows as a failure.
  const answer = client.write(
    ({ core }) =>
      n % 2
        ? core.replaceNamespacedConfigMap({ name, namespace, body })
        : core.readNamespacedConfigMap({ name, namespace }),
    {},
  );
  const failed = (await answer.catch(() => undefined))?.status !== 200;
  console.log(JSON.stringify({ at, ms: Date.now() - at, failed } satisfies Asked));
}

// It does not wait for an answer, so a slow server gets as many requests as a quick one.
for (let n = 0; ; n++) {
  void ask(n);
  await sleep(EVERY_MS);
}

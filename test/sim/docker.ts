import { stringify } from 'node:querystring';
import Docker from 'dockerode';
import type { Reply } from '../../pkg/source/replies.ts';
import type { Manager } from '../../pkg/source/swarm/api.ts';

function decode(body: string): unknown {
  try {
    return JSON.parse(body) || Buffer.from(body);
  } catch {
    return Buffer.from(body);
  }
}

/** A Swarm manager without a socket: dockerode chooses the path, and `get` answers it. */
export const managerOf =
  (get: (path: string) => Promise<Reply>): Manager =>
  async (call) => {
    let asked = '';
    const dial = ({ path, options }: { path: string; options?: { filters?: object } }, done: () => void) => {
      asked = options?.filters
        ? path + stringify({ filters: JSON.stringify(options.filters) })
        : path.replace(/\?$/, '');
      done();
    };
    await call(new Docker({ modem: { dial } } as Docker.DockerOptions));
    const { status, headers, body } = await get(asked);
    return { status, headers, ...(status === 200 ? { value: decode(body) } : { error: { json: decode(body) } }) };
  };

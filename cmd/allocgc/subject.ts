// What `explain` is asked about.
import { resolve } from 'node:path';
import { numberUpTo, parsed } from '../../pkg/config/values.ts';
import { canonicalAddress } from '../../pkg/host/address.ts';
import type { Invocation } from './invocation.ts';

const MAX_PID = 2 ** 22;

/** As it was typed, before anything is read from the host. */
export type Asked = { readonly title: string } & (
  | { readonly is: 'owner'; readonly text: string }
  | { readonly is: 'path'; readonly path: string }
  | { readonly is: 'port'; readonly port: number }
  | { readonly is: 'ip'; readonly address: string }
  | { readonly is: 'pid'; readonly pid: number }
);

function address(text: string): string {
  const canonical = canonicalAddress(text.trim().replace(/\/\d+$/, ''));
  if (!canonical) throw new Error(`"${text}" is not an IP address`);
  return canonical;
}

export function askedIn({ owners: [text, more], options }: Invocation): Asked {
  if (options.namespace !== undefined) throw new Error('--namespace needs pod/NAME or pvc/NAME');
  if ([text, more, options.port, options.ip, options.pid].filter((given) => given !== undefined).length !== 1) {
    throw new Error('explain needs exactly one of an ID, a path, --port, --ip or --pid. Example: explain --port 8080');
  }
  const port = parsed('--port', options.port?.replace(/^:|\/(tcp|udp)$/g, ''), numberUpTo(65535));
  if (port !== undefined) return { is: 'port', title: `Port ${port}`, port };
  const ip = parsed('--ip', options.ip, address);
  if (ip !== undefined) return { is: 'ip', title: `Address ${ip}`, address: ip };
  const pid = parsed('--pid', options.pid, numberUpTo(MAX_PID));
  if (pid !== undefined) return { is: 'pid', title: `Process ${pid}`, pid };
  if (!text || !/^\.{0,2}\//.test(text)) return { is: 'owner', title: `"${text ?? ''}"`, text: text ?? '' };
  return { is: 'path', title: resolve(text), path: resolve(text) };
}

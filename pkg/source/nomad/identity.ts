// Safety rule 11. Nomad has no cluster ID. From 1.7, a cluster's signing keys tell it from another of the same region.
import { z } from 'zod';
import { refusal, type Transport } from './api.ts';

const keySet = z.object({ keys: z.array(z.object({ kid: z.string().min(1) })) });

/** The IDs of the public keys. Empty before Nomad 1.7, and behind a proxy that does not pass this path on. */
export async function signingKeys(transport: Transport, signal: AbortSignal): Promise<string[]> {
  const reply = await transport.get('/.well-known/jwks.json', signal);
  if (reply.status >= 500 || reply.status === 429) throw refusal(reply, "read the cluster's public keys", 'access');
  try {
    return keySet
      .parse(JSON.parse(reply.body))
      .keys.map(({ kid }) => kid)
      .sort();
  } catch {
    return [];
  }
}

/** Keys rotate, and an old one stays listed long after a new one has come. So one in common is enough. */
export function compareKeys(known: readonly string[], now: readonly string[]): 'same' | 'other' | 'unknown' {
  if (known.length === 0 || now.length === 0) return 'unknown';
  return now.some((key) => known.includes(key)) ? 'same' : 'other';
}

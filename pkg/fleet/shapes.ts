// Checks the objects that a store returns, since anyone with an agent's rights may have written them.
import { z } from 'zod';
import { clip } from '../model/text.ts';
import { API_VERSION } from '../report/api-group.ts';
import { leak, nodeReport } from '../report/objects.ts';

const named = {
  apiVersion: z.literal(API_VERSION),
  metadata: z.object({ name: z.string(), labels: z.record(z.string(), z.string()).optional() }),
};

export const leakObject = z.object({ ...named, kind: z.literal('Leak'), ...leak.shape });
export const reportObject = z.object({ ...named, kind: z.literal('NodeReport'), ...nodeReport.shape });

/** Names the first field that is not as expected. */
export function faultIn({ issues: [issue] }: z.ZodError): string {
  return clip(`${issue?.path.join('.') ?? ''}: ${issue?.message ?? ''}`, 200);
}

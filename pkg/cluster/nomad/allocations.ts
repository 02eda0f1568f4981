import { z } from 'zod';
import type { NomadApi } from '../../source/nomad/api.ts';
import { list } from '../../source/nomad/schema.ts';
import { unexpected } from '../../source/replies.ts';

const WHAT = 'the allocations';
const PATH = '/v1/allocations?namespace=*&task_states=false';
const PER_PAGE = 5000;
const MOST_PAGES = 200;

const stubs = list(
  z.object({
    ID: z.string(),
    Name: z.string(),
    Namespace: z.string(),
    JobID: z.string(),
    NodeID: z.string(),
    NodeName: z.string().optional(),
    DesiredStatus: z.string(),
    ClientStatus: z.string(),
    ModifyIndex: z.number(),
  }),
);

export type Stub = z.infer<typeof stubs>[number];

export const looksWanted = ({ DesiredStatus, ClientStatus }: Stub): boolean =>
  DesiredStatus === 'run' && !['complete', 'failed'].includes(ClientStatus);

export interface Listed {
  /** By ID. */
  readonly listed: ReadonlyMap<string, Stub>;
  /** The index of the last change to any allocation. */
  readonly index: number;
  readonly serverTimeMs: number;
}

/**
 * Reads the list page by page. Nomad before 1.10.2 compares page tokens as text, so it takes index 999 to come after
 * 1000 and goes back to an earlier page. It never skips one. When a token comes twice, the list is read in one reply.
 */
export async function listAllocations(api: NomadApi): Promise<Listed> {
  const listed = new Map<string, Stub>();
  const read = async (paging: string): Promise<Listed & { next?: string }> => {
    const { value, ...page } = await api.read(stubs, PATH + paging, WHAT, 'read-job');
    for (const stub of value) listed.set(stub.ID, stub);
    return { listed, ...page };
  };

  const tokens = new Set<string>();
  for (let token = ''; !tokens.has(token) && tokens.size < MOST_PAGES;) {
    tokens.add(token);
    const page = await read(`&per_page=${PER_PAGE}&next_token=${encodeURIComponent(token)}`);
    if (!page.next) return page;
    token = page.next;
  }
  const whole = await read('');
  if (whole.next) throw unexpected(WHAT, 'the pages of the list never end');
  return whole;
}

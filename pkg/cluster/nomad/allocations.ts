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
    NodeID: z.string(),
    NodeName: z.string().optional(),
    DesiredStatus: z.string(),
    ClientStatus: z.string(),
    ModifyIndex: z.number(),
  }),
);

export interface Running {
  /** The allocations that the list shows as wanted, by ID. */
  readonly running: ReadonlyMap<string, z.infer<typeof stubs>[number]>;
  /** The index of the last change to any allocation. */
  readonly index: number;
  readonly serverTimeMs: number;
}

/**
 * Reads the list page by page. Nomad before 1.10.2 compares page tokens as text, so it takes index 999 to come after
 * 1000 and goes back to an earlier page. It never skips one. When a token comes twice, the list is read in one reply.
 */
export async function runningAllocations(api: NomadApi): Promise<Running> {
  const running = new Map<string, z.infer<typeof stubs>[number]>();
  const read = async (paging: string): Promise<Running & { next?: string }> => {
    const { value, ...page } = await api.read(stubs, PATH + paging, WHAT, 'read-job');
    for (const stub of value) {
      const isWanted = stub.DesiredStatus === 'run' && !['complete', 'failed'].includes(stub.ClientStatus);
      if (isWanted) running.set(stub.ID, stub);
      else running.delete(stub.ID);
    }
    return { running, ...page };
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

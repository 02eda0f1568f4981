import type { Invocation } from './invocation.ts';
import { scanner } from './machine.ts';
import { conclude } from './result.ts';

export const scan = async (call: Invocation): Promise<number> => conclude(call, await (await scanner(call)).scan());

export type { Reply } from '../collector/request.ts';
export { parseBody, unexpected } from '../collector/shape.ts';

export const LOOKUPS_AT_ONCE = 8;

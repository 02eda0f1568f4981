import { DEFAULT_KINDS } from '../../../../pkg/model/resource.ts';

export const [ID, OTHER] = ['04b54077-d61f-1250-f607-5f506d9e58ab', '16f9ac1a-194c-cf35-68bf-103307b9f1e9'];
export const log = (id: string) => `/data/alloc/${id}/alloc/logs/web.stdout.0`;

export const also = (kind: string) => ({ collect: new Set([...DEFAULT_KINDS, kind]) });
export const WITH_DIRECTORIES = also('directory');

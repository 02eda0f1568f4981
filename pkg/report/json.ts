import { inertJson } from '../model/text.ts';

export const renderJson = (value: unknown): string => `${inertJson(JSON.stringify(value, undefined, 2))}\n`;

export const asList = (items: readonly unknown[]): object => ({ apiVersion: 'v1', kind: 'List', items });

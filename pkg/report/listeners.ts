import type { Listener } from '../reconcile/reconciler.ts';

export const allOf = (...listeners: readonly Listener[]): Listener => ({
  looked: (look) => listeners.forEach((listener) => listener.looked?.(look)),
  removed: (resource, succeeded) => listeners.forEach((listener) => listener.removed?.(resource, succeeded)),
  passed: (result, durationMs) => listeners.forEach((listener) => listener.passed?.(result, durationMs)),
});

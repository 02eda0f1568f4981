import type { Listener } from '../reconcile/reconciler.ts';

export const allOf = (...listeners: readonly Listener[]): Listener => ({
  commanded: (taken, ledger) => listeners.forEach((listener) => listener.commanded?.(taken, ledger)),
  planned: (passResult) => listeners.forEach((listener) => listener.planned?.(passResult)),
  removed: (resource, succeeded) => listeners.forEach((listener) => listener.removed?.(resource, succeeded)),
  passed: (result, durationMs) => listeners.forEach((listener) => listener.passed?.(result, durationMs)),
});

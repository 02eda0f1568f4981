/** One line of `doctor`. A warning leaves allocgc working; a failure does not. */
export type Check = { readonly name: string; readonly message: string } & (
  { readonly result: 'ok' } | { readonly result: 'warning' | 'failed'; readonly remedy: string }
);

export const ok = (name: string, message: string): Check => ({ name, result: 'ok', message });

const complaint =
  (result: 'warning' | 'failed') =>
  (name: string, message: string, remedy: string): Check => ({ name, result, message, remedy });
export const warning = complaint('warning');
export const failed = complaint('failed');

/** One line of `doctor`. A warning leaves allocgc working; a failure does not. */
export type Check = { readonly name: string; readonly message: string } & (
  { readonly result: 'ok' } | { readonly result: 'warning' | 'failed'; readonly remedy: string }
);

export const ok = (name: string, message: string): Check => ({ name, result: 'ok', message });
export const warning = (name: string, message: string, remedy: string): Check => ({
  name,
  result: 'warning',
  message,
  remedy,
});
export const failed = (name: string, message: string, remedy: string): Check => ({
  name,
  result: 'failed',
  message,
  remedy,
});

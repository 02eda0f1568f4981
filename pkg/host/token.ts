import { readFileSync } from 'node:fs';
import { messageOf } from '../model/verdict.ts';

/** @param where the setting that gave it. No error ever quotes the token. */
export function checkedToken(text: string, where: string): string {
  const token = text.trim();
  if (token === '') throw new Error(`${where} is empty`);
  if (!/^[!-~]+$/.test(token)) throw new Error(`${where} contains a character that is not valid in a token`);
  return token;
}

export function readToken(path: string, flag: string): string {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    // A token that was given in place of its file would be quoted as a path.
    const why = path.includes('/')
      ? messageOf(error)
      : 'cannot read the file. Give the path of the file, not the token itself.';
    throw new Error(`${flag}: ${why}`, { cause: error });
  }
  return checkedToken(text, `${flag}: ${path}`);
}

const REREAD_MS = 1000;

/** Credentials whose files may be replaced. They are read at once, so that a mistake fails at startup, and again in use. */
export function rotating<T>(read: () => T): () => T {
  let last = { value: read(), at: performance.now() };
  return () => {
    if (performance.now() - last.at > REREAD_MS) last = { value: read(), at: performance.now() };
    return last.value;
  };
}

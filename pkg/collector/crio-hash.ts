import { hash } from 'node:crypto';

const BASE32 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567';

/** How CRI-O names a sandbox in the firewall: the first 16 letters of a SHA-256 in base 32. */
export function crioHash(text: string): string {
  const digest = hash('sha256', text, 'buffer');
  let letters = '';
  for (let bit = 0; bit < 80; bit += 5)
    letters += BASE32.charAt((digest.readUInt16BE(bit >> 3) >> (11 - (bit % 8))) & 31);
  return letters;
}

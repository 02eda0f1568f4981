import fc from 'fast-check';

export const SEEDED = { seed: 20_260_101, numRuns: 200 };

export const PIECES = [
  '"',
  "'",
  '\\',
  '\\040',
  '\n',
  '\r',
  '\t',
  ' ',
  ' - ',
  '#',
  '$(id)',
  '`',
  '%s',
  '\u001b[2J',
  '\u009b2J',
  '\u0007',
  '\u202e',
  '\u2028',
  '日本',
  '😀',
];

/** Text that a user or a workload might put in a name or a comment. */
export const hostile: fc.Arbitrary<string> = fc
  .array(
    fc.oneof(
      { weight: 20, arbitrary: fc.constantFrom(...PIECES) },
      { weight: 10, arbitrary: fc.string({ unit: 'grapheme' }) },
      fc.constant('long'.repeat(3000)),
    ),
  )
  .map((pieces) => pieces.join(''));

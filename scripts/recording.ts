// The README's recording of `npm run demo`. The demo runs on a virtual clock, so its output is always the same.
import { execFileSync } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';

const FONT_SIZE = 14;
/** A little more than the width of a character in the usual monospace fonts. */
const COLUMN = 8.5;
const ROW = 20;
const MARGIN = 20;
/** Seconds that the finished picture stays before the recording starts again. */
const REST = 15;

const escaped = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

const isEvent = (line: string) => /^\[ *[\d.]+s\]/.test(line);
const isRemoval = (line: string) => /\] +Removed /.test(line);

/** Seconds between the line before and this one. A table appears all at once. */
function pauseBefore(line: string): number {
  if (isRemoval(line)) return 0.25;
  return isEvent(line) ? 1.2 : 0;
}

function colourOf(line: string): string {
  if (line.startsWith('$')) return '#79c0ff';
  if (isRemoval(line)) return '#7ee787';
  return line.startsWith('  ') ? '#e3b341' : '#e6edf3';
}

/** Only the animation hides lines, so a viewer that does not animate shows the last frame. */
function animated(lines: readonly string[]): string {
  let seconds = 0;
  const starts = lines.map((line) => (seconds += pauseBefore(line)));
  const total = seconds + REST;
  const styles = starts.flatMap((start, i) => {
    if (start === 0) return [];
    const keyframes = `@keyframes l${i} { 0% { opacity: 0 } ${((100 * start) / total).toFixed(1)}% { opacity: 1 } }`;
    return `#l${i} { animation: l${i} ${total.toFixed(1)}s step-end infinite } ${keyframes}`;
  });
  const texts = lines.map(
    (line, i) =>
      `<text id="l${i}" x="${MARGIN}" y="${MARGIN + FONT_SIZE + i * ROW}" fill="${colourOf(line)}">${escaped(line)}</text>`,
  );
  const width = Math.ceil(Math.max(...lines.map(({ length }) => length)) * COLUMN) + 2 * MARGIN;
  const height = lines.length * ROW + 2 * MARGIN;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" xml:space="preserve">
<title>npm run demo</title>
<style>
text { font-family: Menlo, Consolas, 'DejaVu Sans Mono', monospace; font-size: ${FONT_SIZE}px; white-space: pre }
@media (prefers-reduced-motion: reduce) { text { animation: none !important } }
${styles.join('\n')}
</style>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${texts.join('\n')}
</svg>
`;
}

/** The recording as it should be, by its path. */
export function recording(): Record<string, string> {
  const output = execFileSync(process.execPath, ['--import', 'tsx', 'test/sim/demo.ts'], { encoding: 'utf8' });
  return { 'docs/demo.svg': animated(['$ npm run demo', ...stripVTControlCharacters(output).trimEnd().split('\n')]) };
}

import { styleText } from 'node:util';

export type Style = 'red' | 'yellow' | 'green' | 'dim' | 'bold';
export type Paint = (style: Style, text: string) => string;

export const PLAIN: Paint = (_, text) => text;

/** Colours a result. Only a terminal gets colour, and not with `NO_COLOR` or `TERM=dumb`. */
export const paint: Paint = (style, text) =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text, { validateStream: false }) : text;

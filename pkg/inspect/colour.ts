import { styleText } from 'node:util';

export type Style = 'red' | 'yellow' | 'green' | 'dim' | 'bold';
export type Paint = (style: Style, text: string) => string;

export const PLAIN: Paint = (_, text) => text;

/** Only a terminal gets colour, and not with `NO_COLOR` or `TERM=dumb`. */
export const paintFor = (stream: NodeJS.WriteStream): Paint =>
  stream.isTTY && stream.hasColors() ? (style, text) => styleText(style, text, { validateStream: false }) : PLAIN;

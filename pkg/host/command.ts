import { spawn, spawnSync } from 'node:child_process';

const MAX_OUTPUT_BYTES = 128 * 1024 * 1024;
const BRIEF_MS = 5000;

/** A program and its arguments. */
export type Command = readonly [string, ...string[]];

export interface CommandOptions {
  readonly signal?: AbortSignal;
  readonly input?: string;
  /** Handed to the command as its descriptor 3. */
  readonly fd?: number;
}

export class CommandFailed extends Error {
  readonly status: number | null;
  readonly stderr: string;

  constructor(command: string, status: number | null, stderr: string) {
    const output = stderr.trim().slice(0, 500);
    super(`${command} ${status === null ? 'was killed' : `exited with status ${status}`}${output && `: ${output}`}`);
    this.status = status;
    this.stderr = stderr;
  }
}

/** Service managers often leave the sbin directories out of PATH. */
export const searchPath = (): string[] => [
  ...new Set([...(process.env.PATH ?? '').split(':').filter(Boolean), '/usr/sbin', '/usr/bin', '/sbin', '/bin']),
];

function childEnvironment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('NOMAD_'));
  return { ...Object.fromEntries(inherited), PATH: searchPath().join(':'), LC_ALL: 'C' };
}

/**
 * Runs a program, never a shell, and returns its output. An abort kills it and rejects at once, since a process that
 * hangs on a dead mount may never exit.
 * @param name what errors call it
 */
export function runCommand(
  name: string,
  [program, ...args]: Command,
  { signal, input, fd }: CommandOptions,
): Promise<string> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stdio = [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe', ...(fd === undefined ? [] : [fd])] as const;
    const child = spawn(program, args, { env: childEnvironment(), cwd: '/', stdio: [...stdio] });
    const giveUp = (why: string): void => {
      child.kill('SIGKILL');
      signal?.removeEventListener('abort', onAbort);
      reject(new Error(`${name} ${why}`));
    };
    const onAbort = (): void => giveUp('did not finish in time');
    signal?.addEventListener('abort', onAbort);

    let bytes = 0;
    const [stdout, stderr] = [child.stdout, child.stderr].map((stream) => {
      const chunks: Buffer[] = [];
      stream?.on('data', (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > MAX_OUTPUT_BYTES) giveUp(`printed more than ${MAX_OUTPUT_BYTES / 2 ** 20} MiB`);
        else chunks.push(chunk);
      });
      return () => Buffer.concat(chunks).toString();
    }) as [() => string, () => string];

    child.on('error', (error: NodeJS.ErrnoException) =>
      giveUp(error.code === 'ENOENT' ? 'is not installed' : `cannot start: ${error.message}`),
    );
    child.on('close', (status) => {
      signal?.removeEventListener('abort', onAbort);
      if (status === 0) resolve(stdout());
      else reject(new CommandFailed(name, status, stderr()));
    });
    // A command that exits early breaks the pipe; its exit status gives the cause.
    child.stdin?.on('error', () => undefined).end(input);
  });
}

/** As `runCommand`, and blocks meanwhile. Only for a program that reads from the kernel, and touches no volume. */
export function runCommandNow(name: string, [program, ...args]: Command): string {
  const limits = { timeout: BRIEF_MS, killSignal: 'SIGKILL', maxBuffer: MAX_OUTPUT_BYTES } as const;
  const done = spawnSync(program, args, { env: childEnvironment(), cwd: '/', encoding: 'utf8', ...limits });
  if (done.error) throw new Error(`${name} failed: ${done.error.message}`);
  if (done.status !== 0) throw new CommandFailed(name, done.status, done.stderr);
  return done.stdout;
}

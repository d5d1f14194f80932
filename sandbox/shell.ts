/**
 * Runs programs synchronously through one long-lived shell. Node forks to start a program, which takes several times
 * as long as a Git command itself once the process has a large heap.
 */
import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, openSync, readFileSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

interface RunOptions {
  cwd: string;
  env: Record<string, string>;
  input?: string | Buffer;
  /** Receives the files that hold the program's standard streams. */
  scratchDirectory: string;
}

let pipes: { commands: number; statuses: number } | undefined;

/** The shell exits when this process does, as its input then ends. */
function startShell(): NonNullable<typeof pipes> {
  const directory = mkdtempSync(join(tmpdir(), 'sailplane-shell-'));
  execFileSync('mkfifo', ['commands', 'statuses'], { cwd: directory });
  const env = { PATH: process.env.PATH };
  spawn('sh', ['-c', 'exec sh <commands >statuses'], { cwd: directory, env, stdio: 'ignore', detached: true }).unref();
  const commands = openSync(join(directory, 'commands'), 'w');
  const statuses = openSync(join(directory, 'statuses'), 'r');
  rmSync(directory, { recursive: true });
  return { commands, statuses };
}

function quoteWord(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Returns the standard output, or throws with the standard error. */
export function runProgram(command: string[], { cwd, env, input = '', scratchDirectory }: RunOptions): Buffer {
  pipes ??= startShell();
  const getPath = (stream: string): string => join(scratchDirectory, stream);
  writeFileSync(getPath('stdin'), input);
  const variables = Object.entries(env).map(([name, value]) => `${name}=${quoteWord(value)}`);
  const [stdin, stdout, stderr] = ['stdin', 'stdout', 'stderr'].map((stream) => quoteWord(getPath(stream)));
  const line = [...variables, ...command.map(quoteWord)].join(' ');
  writeFileSync(pipes.commands, `cd ${quoteWord(cwd)} && ${line} <${stdin} >${stdout} 2>${stderr}; echo $?\n`);
  const buffer = Buffer.alloc(8);
  const status = buffer.toString('utf8', 0, readSync(pipes.statuses, buffer));
  if (status === '0\n') return readFileSync(getPath('stdout'));
  throw new Error(`${command.join(' ')} exited with status ${status.trim()}: ${readFileSync(getPath('stderr'))}`);
}

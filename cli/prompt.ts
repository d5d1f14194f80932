import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { escapeControls } from './text.ts';

/** Prints to standard error, as standard output is reserved for results that a script would read. */
export function printNotice(line: string): void {
  console.error(escapeControls(line));
}

export function isInteractive(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** False for any answer other than yes, including Ctrl-C and Ctrl-D. */
export async function promptForConfirmation(question: string, signal?: AbortSignal): Promise<boolean> {
  const answer = await readAnswer(`${question} [y/N] `, process.stderr, signal);
  return /^y(es)?$/i.test(answer?.trim() ?? '');
}

/** Prompts without echoing the input. */
export async function promptForSecret(question: string): Promise<string | undefined> {
  process.stderr.write(question);
  const answer = await readAnswer('', new Writable({ write: (_chunk, _encoding, done) => done() }));
  if (answer !== undefined) process.stderr.write('\n');
  return answer;
}

async function readAnswer(question: string, output: Writable, signal?: AbortSignal): Promise<string | undefined> {
  const terminal = createInterface({ input: process.stdin, output, terminal: true });
  try {
    return await terminal.question(question, { signal });
  } catch (error) {
    if ((error as Error).name !== 'AbortError') throw error;
    process.stderr.write('\n');
    return undefined;
  } finally {
    terminal.close();
  }
}

import { type ChildProcess, execFile } from 'node:child_process';
import { on } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureEngineBinary } from '../../toolchain/engine-options.ts';

/** The real engine with no gateway, in a fresh directory. */
export async function createPlainTofu(environment = {}, engine = 'opentofu') {
  const binary = await ensureEngineBinary(engine);
  const directory = mkdtempSync(join(tmpdir(), 'tofu-'));
  let running: ChildProcess | undefined;
  const run = (...args: string[]) =>
    new Promise<{ status: unknown; output: string }>((resolve) => {
      const env = { HOME: directory, CHECKPOINT_DISABLE: '1', TF_CLI_ARGS: '-no-color', ...environment };
      running = execFile(binary, args, { cwd: directory, env }, (error, stdout, stderr) =>
        resolve({ status: error ? (error.code ?? error.signal) : 0, output: stdout + stderr }),
      );
    });
  return {
    directory,
    run,
    /** For a command that must succeed. */
    async runOrThrow(...args: string[]) {
      const { status, output } = await run(...args);
      if (status !== 0) throw new Error(`${args.join(' ')} exited with ${status}: ${output}`);
      return output;
    },
    /** Starts an apply, and returns once it holds the lock and waits for confirmation. */
    async applyUntilPrompt() {
      const ended = run('apply');
      const child = running;
      let output = '';
      for await (const [text] of on(child.stdout, 'data', { close: ['end'] })) {
        output += text;
        if (output.includes('Enter a value')) return { child, output, ended };
      }
      throw new Error(`The apply exited without a prompt: ${(await ended).output}`);
    },
    interrupt: () => running?.kill('SIGINT'),
    write: (content: object, file = 'main.tf.json') => writeFileSync(join(directory, file), JSON.stringify(content)),
    remove: () => rmSync(directory, { recursive: true, force: true }),
  };
}

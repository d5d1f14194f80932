/** One running provider process, and the connection to it. */

import { waitAtMost } from '../async.ts';
import { createCallError, createErrorDiagnostic, ProviderCallError } from '../errors.ts';
import type { ProcessSupervisor, SupervisedProcess } from '../process-supervisor.ts';
import { handshakeCookie, type ProtocolVersion } from '../protocol/calls.ts';
import { type GrpcConnection, GrpcStatusError, openConnection } from '../protocol/grpc.ts';
import type { ProviderDiagnostic } from '../types.ts';

const handshakeTimeoutMs = 120_000;
const exitTimeoutMs = 5_000;
const maxPanicLines = 14;
const panicStart = /^(panic: |fatal error: |SIG[A-Z]+: )/;
const handshakeLine = /^1\|([56])\|unix\|([^|]+)\|grpc\b/m;

/** The process exited before it responded. */
export class ProviderExitError extends ProviderCallError {
  /** Undefined when Sailplane killed it. */
  readonly crashed?: 'alone' | 'together';
  constructor(error: ProviderDiagnostic, crashed?: 'alone' | 'together') {
    super([error]);
    this.crashed = crashed;
  }
}

export class Plugin {
  /** Resolves once the process has exited. */
  readonly ended: Promise<unknown>;
  readonly protocol: Promise<ProtocolVersion>;
  readonly child: SupervisedProcess;
  #connection?: GrpcConnection;
  #disconnected = false;
  #activeCallCount = 0;
  #panicLines: string[] = [];
  #lastPlainLine = '';
  #exitError?: Promise<ProviderExitError>;

  constructor(
    supervisor: ProcessSupervisor,
    executable: string,
    environment: Record<string, string>,
    onLogLine?: (line: string) => void,
  ) {
    const directory = supervisor.directory;
    this.child = supervisor.spawn(executable, [], {
      cwd: directory,
      env: {
        TMPDIR: directory,
        // Halves the garbage collections, for about 40 MB in the AWS provider.
        GOGC: '200',
        ...environment,
        ...handshakeCookie,
        PLUGIN_PROTOCOL_VERSIONS: '5,6',
        PLUGIN_UNIX_SOCKET_DIR: directory,
      },
    });
    let partialLine = '';
    this.child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
      const lines = chunk.split('\n');
      lines[0] = partialLine + lines[0];
      partialLine = lines.pop() ?? '';
      for (const line of lines) {
        if (!line.startsWith('{')) this.#captureStderrLine(line);
        onLogLine?.(line);
      }
    });
    this.ended = this.child.ended.then(() => {
      this.#disconnected = true;
      this.#connection?.close();
    });
    this.protocol = this.#handshake();
  }

  /** False once the process has exited, disconnected or been killed. */
  get alive(): boolean {
    return !this.#disconnected && !this.child.killed;
  }

  /** Rejects with `ProviderExitError` if the process exits first, and with `GrpcStatusError` on a non-OK status. */
  async unary(path: string, request: Uint8Array, signal?: AbortSignal): Promise<Buffer> {
    this.#activeCallCount++;
    try {
      return await (this.#connection as GrpcConnection).unary(path, request, signal);
    } catch (error) {
      if (error instanceof GrpcStatusError || signal?.aborted) throw error;
      this.#exitError ??= this.#createExitError(this.#activeCallCount);
      throw await this.#exitError;
    } finally {
      this.#activeCallCount--;
    }
  }

  /** Sends an empty request, and ignores the response. */
  notify(path: string): void {
    if (this.alive) this.#connection?.drain(path);
  }

  async #handshake(): Promise<ProtocolVersion> {
    let output = '';
    const handshake = new Promise<RegExpExecArray | null>((resolve) => {
      this.child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
        if (output.length < 10_000) output += chunk;
        if (handshakeLine.test(output)) resolve(handshakeLine.exec(output));
      });
    });
    const outcome = await waitAtMost(handshakeTimeoutMs, Promise.race([handshake, this.child.ended]));
    if (!Array.isArray(outcome)) {
      await this.child.kill();
      const description = outcome
        ? `It ended with ${outcome.description}.`
        : `It did not offer plugin protocol 5 or 6 in ${handshakeTimeoutMs / 1000} s.`;
      throw createCallError(
        'The provider did not start',
        [description, output.slice(0, 500), this.#getStderrTail()].filter(Boolean).join('\n'),
      );
    }
    this.#connection = openConnection(outcome[2] as string);
    // The provider's stdout and stderr go to this stream. The provider blocks unless the stream is read.
    this.#connection.drain('/plugin.GRPCStdio/StreamStdio');
    return Number(outcome[1]) as ProtocolVersion;
  }

  async #createExitError(activeCallCount: number): Promise<ProviderExitError> {
    const { killed } = this.child;
    this.#disconnected = true;
    const exit = await waitAtMost(exitTimeoutMs, this.child.ended);
    await this.child.kill();
    if (killed) return new ProviderExitError(createErrorDiagnostic('The provider was killed before it responded'));
    const detail =
      this.#panicLines.join('\n') || (exit ? `It ended with ${exit.description}.` : 'It dropped its connection.');
    return new ProviderExitError(
      { ...createErrorDiagnostic('The provider crashed', detail), crash: true },
      activeCallCount > 1 ? 'together' : 'alone',
    );
  }

  #getStderrTail(): string {
    return this.#panicLines.join('\n') || this.#lastPlainLine;
  }

  /** Lines other than a panic may contain secrets, so they are captured only until the handshake. */
  #captureStderrLine(line: string): void {
    if (line.trim() === '') return;
    if (!this.#connection) this.#lastPlainLine = line.slice(0, 500);
    const isPanicLine = this.#panicLines.length > 0 || panicStart.test(line);
    if (isPanicLine && this.#panicLines.length < maxPanicLines) this.#panicLines.push(line.slice(0, 500));
  }
}

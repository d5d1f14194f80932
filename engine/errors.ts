import { isError } from '../model/diagnostic.ts';
import type { RegisteredCode } from '../model/diagnostic-codes.ts';
import { severities, type WireDiagnostic } from './protocol/calls.ts';
import { ValueError } from './protocol/cty.ts';
import type { ProviderDiagnostic } from './types.ts';

export type EngineErrorCode = RegisteredCode<
  'engine-closed' | 'provider-not-installed' | 'provider-failed' | 'schema-cache-too-new'
>;

/** A failure of the engine itself. An error in one resource is a `ProviderDiagnostic`. */
export class EngineError extends Error {
  override name = 'EngineError';
  readonly code: EngineErrorCode;
  constructor(code: EngineErrorCode, cause: string, nextAction: string) {
    super(`${cause} ${nextAction}`);
    this.code = code;
  }
}

/** Propagates error diagnostics to the caller that returns them as a result. */
export class ProviderCallError extends Error {
  readonly errors: ProviderDiagnostic[];
  constructor(errors: ProviderDiagnostic[]) {
    super(errors.map(({ summary, detail }) => (detail ? `${summary}: ${detail}` : summary)).join('\n'));
    this.errors = errors;
  }
}

export class CallCancelledError extends ProviderCallError {
  constructor() {
    super([createErrorDiagnostic('The call was cancelled before the provider responded')]);
  }
}

export function createErrorDiagnostic(summary: string, detail = ''): ProviderDiagnostic {
  return { severity: 'error', summary, detail };
}

export function createCallError(summary: string, detail?: string): ProviderCallError {
  return new ProviderCallError([createErrorDiagnostic(summary, detail)]);
}

export function toProviderDiagnostics(error: unknown): ProviderDiagnostic[] {
  if (error instanceof ProviderCallError) return error.errors;
  if (error instanceof ValueError) return [{ ...createErrorDiagnostic(error.message), path: error.path }];
  return [
    createErrorDiagnostic((error as Error | undefined)?.message || String(error) || 'The call failed with no message'),
  ];
}

export function decodeDiagnostics(diagnostics: WireDiagnostic[]): ProviderDiagnostic[] {
  return diagnostics.map(({ severity, summary, detail, attribute }) => {
    const path = attribute?.steps.map((step) => step.name || (Object.hasOwn(step, 'key') ? step.key : step.index));
    return {
      severity: severity === severities.warning ? 'warning' : 'error',
      summary: summary.trim() || detail.trim() || 'The provider reported a problem and gave no reason',
      detail: summary.trim() ? detail : '',
      ...(path?.length ? { path } : {}),
    };
  });
}

/** Returns `response`, or throws its error diagnostics. */
export function requireSuccess<Response extends { diagnostics: WireDiagnostic[] }>(response: Response): Response {
  const errors = decodeDiagnostics(response.diagnostics).filter(isError);
  if (errors.length > 0) throw new ProviderCallError(errors);
  return response;
}

/** Groups diagnostics that have one cause, so that a report can show the cause once. */
import type { Diagnostic } from '../../model/diagnostic.ts';

/** A smaller group is easier to read in full. */
export const minGroupSize = 3;

/** Separates the prefixes `In ENTRY_POINT: ` and `Kind/name: ` from the cause. */
export function splitMessage(message: string): { entryPoint?: string; label?: string; cause: string } {
  const [prefix = '', entryPoint, label] = /^(?:In (.+?): )?(?:([A-Z]\w*\/\S+): )?/.exec(message) ?? [];
  return { entryPoint, label, cause: message.slice(prefix.length) };
}

function getCauseKey({ severity, code, file, field, message }: Diagnostic): string {
  const { label, cause } = splitMessage(message);
  // A copy of a file repeats each of its manifests.
  if (code === 'duplicate-manifest' && cause.includes(' is defined twice')) return JSON.stringify([code, file]);
  const name = label?.split('/').at(-1);
  return JSON.stringify([severity, code, field, name ? cause.split(name) : [cause]]);
}

/** In the order of each cause's first diagnostic. A group has one diagnostic, or at least `minGroupSize`. */
export function groupByCause<T extends Diagnostic>(diagnostics: Iterable<T>): Array<[T, ...T[]]> {
  return [...Map.groupBy(diagnostics, getCauseKey).values()].flatMap((group) =>
    group.length < minGroupSize ? group.map((each): [T] => [each]) : [group as [T, ...T[]]],
  );
}

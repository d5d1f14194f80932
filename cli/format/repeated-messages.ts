/** Prints a cause that many diagnostics or skipped files share once, followed by each location. */
import type { Diagnostic } from '../../model/diagnostic.ts';
import { groupByCause, minGroupSize, splitMessage } from '../../reconciler/report/repeated-diagnostics.ts';
import type { SkippedFile } from '../../stacks/index.ts';
import { colorize, escapeInline } from '../text.ts';
import { formatRelativeLocation, formatTerminalDiagnostic } from './diagnostics.ts';

/** One line for each file and subject. */
function formatOccurrences(diagnostics: Diagnostic[], root: string): string[] {
  const getSubject = ({ message }: Diagnostic) => {
    const { entryPoint, label } = splitMessage(message);
    return escapeInline(`${label ? `, for ${label}` : ''}${entryPoint ? `, in ${entryPoint}` : ''}`);
  };
  return [...Map.groupBy(diagnostics, (each) => JSON.stringify([each.file, getSubject(each)])).values()].map(
    (group) => {
      const [first, ...others] = group as [Diagnostic, ...Diagnostic[]];
      const location = [formatRelativeLocation(first, root), ...others.flatMap(({ line }) => line ?? [])].join(', ');
      return `  Also${location && ` at ${location}`}${getSubject(first)}`;
    },
  );
}

export function formatTerminalDiagnostics(
  diagnostics: Diagnostic[],
  root: string,
  stream: NodeJS.WritableStream = process.stdout,
): string[] {
  const format = (diagnostic: Diagnostic) => formatTerminalDiagnostic(diagnostic, root, stream);
  const unique = new Map(diagnostics.map((diagnostic) => [format(diagnostic), diagnostic])).values();
  return groupByCause(unique).map(([first, ...others]) =>
    [format(first), ...formatOccurrences(others, root)].join('\n'),
  );
}

export function formatNotPlanned(skipped: SkippedFile[], root: string): string {
  const label = colorize('yellow', 'not planned');
  const files = skipped
    .filter(({ reason, outsideStacks }) => reason === 'unsupported' || outsideStacks)
    .map((file) => {
      // A detail is `MANIFESTS (GROUP): REASON`.
      const [, manifests, reason] = /^(.*?\)): (.*)$/s.exec(file.detail) ?? [];
      return { path: formatRelativeLocation(file, root), detail: file.detail, manifests, reason };
    });
  return [...Map.groupBy(files, ({ reason }) => reason)]
    .flatMap(([reason, group]) =>
      reason === undefined || group.length < minGroupSize
        ? group.map(({ path, detail }) => `${label} ${path}: ${escapeInline(detail)}`)
        : [
            `${label} ${group.length} files: ${escapeInline(reason)}`,
            ...group.map(({ path, manifests = '' }) => `  ${path}: ${escapeInline(manifests)}`),
          ],
    )
    .join('\n');
}

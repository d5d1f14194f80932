/** Errors and warnings: in the summary, and as annotations on their lines. */
import { type Diagnostic, formatLocation, isError, type SourceLocation } from '../../model/diagnostic.ts';
import { rootStackName } from '../../model/stack-name.ts';
import { indexComposites } from '../../reconciler/report/composites.ts';
import { splitLines } from '../../reconciler/report/lines.ts';
import { hasFailed } from '../../reconciler/report/predicates.ts';
import { groupByCause, splitMessage } from '../../reconciler/report/repeated-diagnostics.ts';
import { getLabel, type ReportDiagnostic, type RunReport } from '../../reconciler/report/report.ts';
import { formatCode, formatItems, formatLines, formatMessageBlock, joinParagraphs, sanitizeLine } from './markdown.ts';
import { formatSourceLink, listResourceRows, type ResourceRow } from './rows.ts';
import type { Annotation, LinkContext } from './view.ts';

const changeWarningCodes = new Set([
  'no-effect',
  'policy-warning',
  'unmanaged-access',
  'not-owned',
  'removal-needs-approval',
  'incomplete-preview',
  'unplanned-resource',
]);

export interface CheckDiagnostic extends ReportDiagnostic {
  /** The affected resource or stack. */
  subject?: string;
  /** The location of `composite`, if the diagnostic is elsewhere, such as in its Composition. */
  compositeLocation?: SourceLocation;
}

/** GitHub accepts 50 annotations per request. */
const MAX_ANNOTATIONS = 200;

/** Errors first. A failed resource adds an error, unless a diagnostic already reports that failure. */
export function collectCheckDiagnostics(report: Pick<RunReport, 'stacks' | 'problems'>): CheckDiagnostic[] {
  const rows = listResourceRows(report);
  const labelsByLocation = new Map(
    rows.map((row) => [`${row.stack ?? rootStackName} ${row.file}:${row.line}`, getLabel(row.composite ?? row)]),
  );
  // Overlays render one line under several names.
  const findLabel = (stack: string, { file, line }: Diagnostic) => labelsByLocation.get(`${stack} ${file}:${line}`);
  const reported: CheckDiagnostic[] = [
    ...report.problems.filter((diagnostic) => diagnostic.code !== 'nothing-to-do'),
    ...report.stacks.flatMap((stack) => {
      const findComposite = indexComposites(stack);
      return stack.problems.map((each): CheckDiagnostic => {
        const owner = findComposite(each.composite);
        const isElsewhere = owner && (owner.file !== each.file || owner.line !== each.line);
        return {
          ...each,
          subject: formatMemberSubject(each) ?? (each.file ? findLabel(stack.name, each) : `stack ${stack.name}`),
          ...(isElsewhere && { compositeLocation: owner }),
        };
      });
    }),
  ];
  const errors = reported.filter(isError);
  const errorsByFile = Map.groupBy(errors, (diagnostic) => diagnostic.file);
  const errorLines = new Set(errors.map(({ file, line }) => `${file}:${line}`));
  const errorSubjects = new Set(errors.map(formatMemberSubject));
  // The resources of one claim or XR all have its line.
  const hasError = (row: ResourceRow): boolean =>
    row.composite ? errorSubjects.has(formatMemberSubject(row)) : errorLines.has(formatLocation(row));
  const failures = rows
    .filter(hasFailed)
    .filter((row) => !hasError(row))
    .filter(
      ({ file, lastError }) => !(lastError && errorsByFile.get(file)?.some((each) => each.message.includes(lastError))),
    )
    .map((row): CheckDiagnostic => {
      const message = [row.lastError, row.detail].filter(Boolean).join('\n') || 'The operation failed.';
      return {
        code: row.phase === 'in-doubt' ? 'in-doubt' : 'failed',
        severity: 'error',
        message,
        file: row.file,
        line: row.line,
        subject: formatMemberSubject(row) ?? getLabel(row),
      };
    });
  const all = [...reported, ...failures];
  // A long list is truncated, so warnings about this change precede those that every plan repeats.
  const getRank = (diagnostic: CheckDiagnostic): number =>
    isError(diagnostic) ? 0 : changeWarningCodes.has(diagnostic.code) ? 1 : 2;
  return all.toSorted((a, b) => getRank(a) - getRank(b));
}

/** `Network/team/main`, or `subnet of Network/team/main`. */
function formatMemberSubject({ composite, resourceName }: Partial<ReportDiagnostic>): string | undefined {
  return composite && [resourceName, getLabel(composite)].filter(Boolean).join(' of ');
}

function formatSubjectAndLocation(
  { subject, compositeLocation, file, line }: CheckDiagnostic,
  context: LinkContext,
): string {
  const location = file && formatSourceLink(formatCode(line ? `${file}:${line}` : file), { file, line }, context);
  const name = subject && formatCode(subject);
  const linkedName = name && compositeLocation ? formatSourceLink(name, compositeLocation, context) : name;
  return [linkedName, location].filter(Boolean).join(' · ');
}

/** The other diagnostics of one cause. */
function formatOccurrences(diagnostics: CheckDiagnostic[], context: LinkContext, maxBytes: number): string | undefined {
  const formatOccurrence = (diagnostic: CheckDiagnostic): string => {
    const { entryPoint, label } = splitMessage(diagnostic.message);
    const location = formatSubjectAndLocation({ ...diagnostic, subject: diagnostic.subject ?? label }, context);
    return `- ${location || formatCode(diagnostic.code)}${entryPoint ? `, in ${formatCode(entryPoint)}` : ''}`;
  };
  if (diagnostics.length === 0) return undefined;
  return joinParagraphs(
    `The same cause, ${diagnostics.length.toLocaleString('en')} more times:`,
    formatLines(diagnostics, formatOccurrence, maxBytes),
  );
}

export function formatDiagnosticList(diagnostics: CheckDiagnostic[], context: LinkContext, maxBytes: number): string {
  const formatGroup = ([first, ...others]: [CheckDiagnostic, ...CheckDiagnostic[]]): string => {
    const { severity, field, message, code } = first;
    const heading = [formatSubjectAndLocation(first, context), field && formatCode(field)].filter(Boolean).join(' · ');
    return joinParagraphs(
      `${severity === 'error' ? '❌' : '⚠️'} ${heading || formatCode(code)}`,
      formatMessageBlock(message),
      formatOccurrences(others, context, maxBytes / 4),
    );
  };
  return formatItems(groupByCause(diagnostics), formatGroup, maxBytes);
}

/** GitHub shows an annotation in a diff only if its file changed, which may be true of the claim alone. */
function repeatAtComposite(diagnostic: CheckDiagnostic): CheckDiagnostic[] {
  const { compositeLocation, file = '', line = 1, message } = diagnostic;
  if (!compositeLocation) return [diagnostic];
  const repeated = {
    file: compositeLocation.file,
    line: compositeLocation.line,
    field: undefined,
    message: `See ${formatLocation({ file, line })}.\n${message}`,
  };
  return [diagnostic, { ...diagnostic, ...repeated }];
}

/** GitHub shows these as plain text. */
export function toAnnotations(diagnostics: CheckDiagnostic[]): Annotation[] {
  return diagnostics
    .filter((diagnostic) => diagnostic.file)
    .flatMap(repeatAtComposite)
    .slice(0, MAX_ANNOTATIONS)
    .map(({ file = '', line, severity, field, subject, code, message }) => ({
      path: file,
      start_line: line || 1,
      end_line: line || 1,
      annotation_level: severity === 'error' ? 'failure' : 'warning',
      title: sanitizeLine(field ?? subject ?? code, 60),
      message: splitLines(message || code)
        .slice(0, 15)
        .map((each) => sanitizeLine(each, 1000))
        .join('\n'),
    }));
}

/** `npm run diagnostics`: writes docs/diagnostics.md from the registry of diagnostic codes. */
import { writeFileSync } from 'node:fs';
import { diagnosticCodeSections } from '../model/diagnostic-codes.ts';

export const diagnosticsPageUrl = new URL('../docs/diagnostics.md', import.meta.url);

const introduction = `<!-- Generated from model/diagnostic-codes.ts by \`npm run diagnostics\`. Do not edit. -->

# Diagnostic codes

Every error and warning has a stable code, which \`--json\` reports as \`problems[].code\`. The message of a diagnostic
names the values involved, and often a more specific next action than this page does.

When an operating system call fails in the CLI, the code is the system's own, in lower case: \`eacces\`, \`enospc\`.`;

export function formatDiagnosticsPage(): string {
  const sections = Object.entries(diagnosticCodeSections).map(([title, descriptions]) => {
    const rows = Object.entries<readonly string[]>(descriptions).map(
      ([code, description]) => `| \`${code}\` | ${description.join(' | ')} |`,
    );
    return [`## ${title}`, '', '| Code | Meaning | Next action |', '| --- | --- | --- |', ...rows.toSorted()].join(
      '\n',
    );
  });
  return `${[introduction, ...sections].join('\n\n')}\n`;
}

if (import.meta.main) writeFileSync(diagnosticsPageUrl, formatDiagnosticsPage());

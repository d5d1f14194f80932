/**
 * Markdown primitives that escape untrusted text. GitHub resolves links, mentions and references even in escaped prose,
 * but not in code, so all untrusted text goes through `formatCode` or `formatCodeBlock`.
 */
import { splitLines } from '../../reconciler/report/lines.ts';

/** Control characters, and invisible characters that can hide or reorder text. */
const UNSAFE_CHARACTERS = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const WRAP_COLUMN = 100;

/** One line of at most `maxLength` characters, with unsafe characters escaped. */
export function sanitizeLine(text: string, maxLength: number): string {
  const visible = text
    .slice(0, maxLength * 2 + 2)
    .replace(UNSAFE_CHARACTERS, (character) =>
      character === '\t' ? '  ' : `\\u{${character.codePointAt(0)?.toString(16)}}`,
    );
  const characters = [...visible];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join('')}…` : visible;
}

export function formatCode(text: string, maxLength = 160): string {
  const lines = text.split('\n').map((line) => line.trim());
  const sanitized = sanitizeLine(lines.filter(Boolean).join(' '), maxLength).trim() || '""';
  const fence = getCodeFence(sanitized, 1);
  return sanitized.includes('`') ? `${fence} ${sanitized} ${fence}` : fence + sanitized + fence;
}

export function formatCodeBlock(lines: string[], language: 'text' | 'diff'): string {
  const sanitized = lines.map((line) => sanitizeLine(line, 400)).join('\n');
  const fence = getCodeFence(sanitized, 3);
  return `${fence}${language}\n${sanitized}\n${fence}`;
}

/** Wraps `text`, since GitHub does not wrap the lines of a code block. */
export function formatMessageBlock(text: string): string {
  const linePattern = new RegExp(
    `.{1,${WRAP_COLUMN}}(?: |$)|.{1,${WRAP_COLUMN * 2}}?(?: |$)|.{1,${WRAP_COLUMN * 2}}`,
    'gsu',
  );
  const lines = splitLines(text.trim().slice(0, 2000)).flatMap((line) => line.match(linePattern) ?? ['']);
  const isTruncated = lines.length > 25 || text.trim().length > 2000;
  return formatCodeBlock([...lines.slice(0, 25).map((line) => line.trimEnd()), ...(isTruncated ? ['…'] : [])], 'text');
}

/** `label` is Markdown already. */
export function formatLink(label: string, url: string): string {
  return `[${label}](${url.replaceAll('(', '%28').replaceAll(')', '%29')})`;
}

export function joinParagraphs(...parts: Array<string | false | undefined>): string {
  return parts.filter(Boolean).join('\n\n');
}

export function formatCallout(level: 'danger' | 'warning', text: string): string {
  return `> ${level === 'danger' ? '🛑' : '⚠️'} ${text}`;
}

/** A column that is empty in every row is left out. `groupHeadings` has the row to show above the first row of a group. */
export function formatTable(
  headings: string[],
  rows: string[][],
  maxBytes: number,
  groupHeadings?: ReadonlyMap<string[], string[]>,
): string {
  if (rows.length === 0) return '';
  const used = headings.map((_, column) => rows.some((cells) => cells[column]));
  const formatRow = (cells: string[]) =>
    `| ${cells
      .filter((_, column) => used[column])
      .map(escapeTableCell)
      .join(' | ')} |`;
  const formatWithGroupHeading = (cells: string[]) => {
    const groupHeading = groupHeadings?.get(cells);
    return (groupHeading ? [groupHeading, cells] : [cells]).map(formatRow).join('\n');
  };
  const { kept, omissionNote } = fitToByteLimit(rows, formatWithGroupHeading, maxBytes);
  return joinParagraphs([formatRow(headings), formatRow(headings.map(() => '---')), ...kept].join('\n'), omissionNote);
}

/** As many complete items as fit in `maxBytes`. */
export function formatItems<T>(items: T[], formatItem: (item: T) => string, maxBytes: number): string {
  const { kept, omissionNote } = fitToByteLimit(items, formatItem, maxBytes);
  return joinParagraphs(...kept, omissionNote);
}

/** As `formatItems`, for the items of one list. */
export function formatLines<T>(items: T[], formatItem: (item: T) => string, maxBytes: number): string {
  const { kept, omissionNote } = fitToByteLimit(items, formatItem, maxBytes);
  return joinParagraphs(kept.join('\n'), omissionNote);
}

export function formatSection(heading: string, ...parts: Array<string | false | undefined>): string {
  return parts.at(-1) ? joinParagraphs(`### ${heading}`, ...parts) : '';
}

/** GitHub's limit of 65,535 is in bytes. An item is never truncated, as that could leave a code fence open. */
function fitToByteLimit<T>(
  items: T[],
  formatItem: (item: T) => string,
  maxBytes: number,
): { kept: string[]; omissionNote?: string } {
  const kept: string[] = [];
  let remainingBytes = maxBytes;
  for (const item of items) {
    const text = formatItem(item);
    remainingBytes -= Buffer.byteLength(text) + 2;
    if (remainingBytes < 0) {
      const count = (items.length - kept.length).toLocaleString('en');
      return { kept, omissionNote: `*${count} more did not fit here. The \`sailplane\` command lists them all.*` };
    }
    kept.push(text);
  }
  return { kept };
}

/** Parsers disagree on whether `\\|` ends a cell, so a word joiner keeps a backslash away from the escape. */
function escapeTableCell(markdown: string): string {
  return markdown.replaceAll('\\|', '\\\u2060|').replaceAll('|', '\\|');
}

function getCodeFence(text: string, minLength: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length), 0);
  return '`'.repeat(Math.max(minLength, longest + 1));
}

import { isUtf8 } from 'node:buffer';
import { createError, type Diagnostic } from '../../model/diagnostic.ts';
import { limits } from '../limits.ts';
import type { SourceFile } from '../model.ts';
import { parseYaml, type YamlNode } from './parse.ts';

const decoder = new TextDecoder();

/** Parses the documents of a file. `text` is also returned with a diagnostic, for heuristics on invalid files. */
export function readDocuments(
  file: SourceFile,
): { text: string } & ({ documents: YamlNode[] } | { diagnostic: Diagnostic }) {
  const { text, diagnostic } = decodeText(file);
  return diagnostic ? { text, diagnostic } : { text, ...parseYaml(file.path, text) };
}

/** With a `diagnostic`, `text` is approximate: bytes that are not UTF-8 are dropped. */
export function decodeText({ path, content }: SourceFile): { text: string; diagnostic?: Diagnostic } {
  const text = decoder.decode(content).replace(/\r\n?/g, '\n');
  if (content.length > limits.fileBytes) {
    const message = `This file is larger than ${limits.fileBytes / 2 ** 20} MiB, which is the limit. Split it.`;
    return { text, diagnostic: createError('limit-exceeded', { file: path, line: 1 }, message) };
  }
  if (!isUtf8(content) || content.includes(0)) {
    const line = text.slice(0, text.search(/[\uFFFD\0]/)).split('\n').length;
    const diagnostic = createError(
      'invalid-encoding',
      { file: path, line },
      'This file is not UTF-8 text. Save it as UTF-8.',
    );
    return { text: text.replace(/[\uFFFD\0]/g, ''), diagnostic };
  }
  return { text };
}

import { globSync, readFileSync } from 'node:fs';
import { diagnosticCodeSections } from '../model/diagnostic-codes.ts';
import { diagnosticsPageUrl, formatDiagnosticsPage } from '../scripts/generate-diagnostics.ts';

const codes = Object.values(diagnosticCodeSections).flatMap(Object.keys);

test('docs/diagnostics.md matches the registry (run `npm run diagnostics` to update it)', () => {
  expect(readFileSync(diagnosticsPageUrl, 'utf8')).toBe(formatDiagnosticsPage());
});

test('each code is registered in one section', () => {
  expect(codes.filter((code, index) => codes.indexOf(code) !== index)).toEqual([]);
});

test('each registered code is used in the source', () => {
  const source = globSync('{model,stacks,state,engine,reconciler,github,functions,infra,cli}/**/*.ts')
    .filter((file) => file !== 'model/diagnostic-codes.ts')
    .map((file) => readFileSync(file, 'utf8'))
    .join('\n');
  const stringLiterals = new Set(source.match(/'[a-z-]+'/g));
  expect(codes.filter((code) => !stringLiterals.has(`'${code}'`))).toEqual([]);
});

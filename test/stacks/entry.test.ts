import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const entry = 'stacks/index.ts';

/** Packages by name, and files by their path from the root. */
function listImports(file, pattern) {
  const specifiers = [...readFileSync(file, 'utf8').matchAll(pattern)].map(([, specifier]) => specifier);
  return specifiers.map((specifier) => (specifier.startsWith('.') ? join(dirname(file), specifier) : specifier));
}

test('source outside stacks/ imports only its entry module', () => {
  const deepImports = globSync('{bench,cli,functions,github,infra,reconciler,sandbox}/**/*.ts').flatMap((file) =>
    listImports(file, /(?:from |import\()'([^']+)'/g)
      .filter((target) => target.startsWith('stacks/') && target !== entry)
      .map((target) => `${file} → ${target}`),
  );
  expect(deepImports).toEqual([]);
});

test('the entry module does not load cdktf', () => {
  const loaded = new Set([entry]);
  for (const file of loaded) {
    if (!file.endsWith('.ts')) continue;
    for (const target of listImports(file, /^(?:import|export) (?!type )[\w\s{},*]+ from '([^']+)'/gm))
      loaded.add(target);
  }
  expect(loaded).toContain('js-yaml');
  expect(loaded).not.toContain('cdktf');
});

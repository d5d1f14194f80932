import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { assembleCatalog } from './assemble.ts';
import { listBreakingChanges } from './breaking-changes.ts';

const locations = process.argv.slice(2);
if (locations.length === 0) {
  console.error('Usage: npm run catalog -- CHECKOUT[#REF]...\nSee scripts/catalog/README.md for the releases to list.');
  process.exit(1);
}

for (const [provider, text] of assembleCatalog(locations)) {
  const file = new URL(`../../stacks/catalog/data/${provider}.kinds`, import.meta.url);
  const changes = existsSync(file) ? listBreakingChanges(readFileSync(file, 'utf8'), text) : [];
  writeFileSync(file, text);
  console.log(`${provider}: ${text.trimEnd().split('\n').length} kinds`);
  for (const change of changes) console.log(`  Review ${change}`);
}

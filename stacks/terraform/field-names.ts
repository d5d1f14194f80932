import type { AttributePath } from '../../model/attribute-path.ts';
import type { SchemaBlock } from '../../model/provider-schema.ts';
import { getBlockType, resolveSchemaPath, toCamelCase } from './schema-types.ts';

/** A Terraform path in the manifest's spelling, from `forProvider` down: `defaultAction[0].type`, `tags.team`. */
export function formatFieldName(path: AttributePath, block: SchemaBlock): string {
  const steps = resolveSchemaPath(getBlockType(block), path).map(({ key, parentType }) => {
    if (typeof key === 'number') return `[${key}]`;
    return `.${parentType?.kind === 'object' ? toCamelCase(key) : key}`;
  });
  return steps.join('').slice(1);
}

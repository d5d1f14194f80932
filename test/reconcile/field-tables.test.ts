// The tables of relations and of access fields name only what the pinned providers have.

import { parseDottedPath } from '../../model/attribute-path.ts';
import { accessRuleTable } from '../../reconciler/clouds/access-rules.ts';
import { relations } from '../../stacks/references/relation-table.ts';
import { getBlockType, resolveSchemaPath } from '../../stacks/terraform/schema-types.ts';
import { pinnedVersions } from '../../toolchain/programs.js';
import { useCompiler } from '../stacks/support.ts';

const { schemas } = useCompiler();

async function listUnknownArguments(references) {
  const unknown = [];
  for (const [type, dotted] of references) {
    const [provider] = type.split('_');
    const schema = await schemas({
      source: `hashicorp/${provider}`,
      version: pinnedVersions[`terraform-provider-${provider}`],
    });
    const block = schema.resource(type)?.block ?? {};
    if (!resolveSchemaPath(getBlockType(block), parseDottedPath(dotted)).at(-1).field?.settable)
      unknown.push(`${type}.${dotted}`);
  }
  return unknown;
}

test('every relation names arguments of its two types', async () => {
  const references = relations.flatMap(({ parentType, field, childType, parentArgument, itemArguments = {} }) => [
    [parentType, field],
    [childType, parentArgument],
    ...Object.entries(itemArguments).flatMap(([attribute, argument]) => [
      [parentType, attribute ? `${field}.${attribute}` : field],
      [childType, argument],
    ]),
  ]);
  expect(await listUnknownArguments(references)).toEqual([]);
});

test('every access rule names arguments of its type', async () => {
  const references = Object.entries(accessRuleTable).flatMap(([type, rules]) =>
    Object.entries(rules).flatMap(([dotted, { itemKeys = [], policyResource }]) => [
      [type, dotted],
      ...itemKeys.map((key) => [type, `${dotted}.${key}`]),
      ...(policyResource ? [[policyResource.type, policyResource.argument]] : []),
    ]),
  );
  expect(await listUnknownArguments(references)).toEqual([]);
});

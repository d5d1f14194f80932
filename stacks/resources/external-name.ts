/** The external name of a resource, and the ID that its manifest implies. */

import { type AttributePath, parseDottedPath } from '../../model/attribute-path.ts';
import type { KindNaming } from '../catalog/kind.ts';
import type { IdPart, Naming } from '../model.ts';
import { toCamelCase } from '../terraform/schema-types.ts';
import { type ArgumentMap, getArgument } from './values.ts';

const externalNamePlaceholder = '{external_name}';
const idForms = new WeakMap<KindNaming, ReturnType<typeof describeIdForm>>();

export function resolveNaming(
  rule: KindNaming,
  externalName: string | undefined,
  annotated: boolean,
  values: ArgumentMap,
): Naming {
  const isSet = (path: AttributePath): boolean => (getArgument(values, path) ?? '') !== '';
  const parseTemplate = (template: string | undefined) =>
    template === undefined ? undefined : parseIdTemplate(template, externalName, isSet);
  // For a cloud-assigned ID that has no template, Crossplane writes the complete ID into the annotation.
  const annotationTemplate = rule.providerAssigned && annotated ? externalNamePlaceholder : undefined;
  const impliedId = parseTemplate(rule.lookupId) ?? parseTemplate(rule.id) ?? parseTemplate(annotationTemplate);
  const nameArgument = /^\{param\.(\w+)}$/.exec(rule.lookupId ?? '')?.[1];
  const repeatsNameArgument = annotated && nameArgument !== undefined && values.get(nameArgument) === externalName;
  return {
    ...(externalName === undefined ? {} : { externalName }),
    annotated,
    providerAssigned: rule.providerAssigned,
    ...(repeatsNameArgument ? { repeatsNameArgument } : {}),
    ...(impliedId ? { impliedId } : {}),
    ...(rule.alwaysExists ? { alwaysExists: true } : {}),
    idForm: idForms.getOrInsertComputed(rule, describeIdForm).predicate,
  };
}

/** The value of the name argument. */
export function toNameArgument({ namePrefix = '' }: KindNaming, externalName: string): string {
  return externalName.startsWith(namePrefix) ? externalName : namePrefix + externalName;
}

/** Undefined if a placeholder has no value. `isSet` tells whether the manifest sets an argument. */
export function parseIdTemplate(
  template: string,
  externalName: string | undefined,
  isSet: (argument: AttributePath) => boolean,
): IdPart[] | undefined {
  const parts = template
    .split(/(\{[^}]+})/)
    .filter(Boolean)
    .map((segment) => {
      if (segment === externalNamePlaceholder) return externalName;
      if (!segment.startsWith('{')) return segment;
      return segment
        .slice(1, -1)
        .split('|')
        .map((alternative) => parseIdPlaceholder(alternative, isSet))
        .find((part) => part !== undefined);
    });
  return parts.every((part) => part !== undefined) ? parts : undefined;
}

function parseIdPlaceholder(alternative: string, isSet: (argument: AttributePath) => boolean): IdPart | undefined {
  if (alternative.startsWith('=')) return alternative.slice(1);
  const [, scope, path = '', lower] = /^(\w+)\.([\w.]+)(:lower)?$/.exec(alternative) ?? [];
  if (scope === 'provider') return { setting: path };
  if (scope === 'client') return { client: path === 'partition' ? 'partition' : 'account' };
  const argument = parseDottedPath(path);
  return isSet(argument) ? { argument, ...(lower ? { lowerCase: true } : {}) } : undefined;
}

/** The import ID, as a noun phrase. */
export function describeImportId(rule: KindNaming): string {
  return describeIdForm(rule).phrase;
}

/** `predicate` completes the sentence "The ID has the form …". */
function describeIdForm({ id, providerAssigned }: KindNaming): { phrase: string; predicate: string } {
  if (providerAssigned && (id ?? externalNamePlaceholder) === externalNamePlaceholder) {
    return {
      phrase: 'the ID that the cloud assigned, not a name',
      predicate: 'of an identifier that the cloud assigned, not of a name',
    };
  }
  if (id === undefined) {
    const predicate = "that the Terraform provider's documentation gives for import";
    return { phrase: `the ID ${predicate}`, predicate };
  }
  const template = id.replace(/\{(?:\w+\.)?([\w.]+)[^}]*}/g, (placeholder, name) =>
    placeholder === externalNamePlaceholder ? '{external name}' : `{${toCamelCase(name)}}`,
  );
  return { phrase: template, predicate: template };
}

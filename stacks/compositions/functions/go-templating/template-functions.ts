/** The functions that a template can call: Sprig's, and those of function-go-templating. */

import { extraResourcesKey } from '../function.ts';
import { builtinFunctions } from '../template/builtins.ts';
import {
  BoxedNumber,
  type Budget,
  type GoMap,
  isNilCollection,
  markNil,
  setTypeName,
  type Value,
} from '../template/values.ts';
import { Condition } from './condition.ts';
import { parseYamlValue } from './from-yaml.ts';
import { defineFunction, defineStringFunction, type TemplateFunction, type TemplateFunctions } from './sprig/define.ts';
import { sprigFunctions } from './sprig/functions.ts';
import { randomChoice } from './sprig/random.ts';
import { copyValue } from './sprig/reflection.ts';
import { formatYaml } from './to-yaml.ts';

export const resourceNameAnnotation = 'gotemplating.fn.crossplane.io/composition-resource-name';

function getNestedValue(root: Value, ...keys: string[]): Value {
  return keys.reduce<Value>((value, key) => (value instanceof Map ? value.get(key) : undefined), root);
}

/** Upstream's getters return a copy, so `set` on the result does not change the request. */
function copyMap(value: Value, budget: Budget): Value {
  return value instanceof Map ? copyValue(value, budget) : markNil(new Map());
}

function copyList(value: Value, budget: Budget): Value {
  return Array.isArray(value) ? copyValue(value, budget) : markNil([]);
}

/** `resource` is an object, or an entry of `.observed.resources`. */
function getResourceCondition(type: string, resource: GoMap, budget: Budget): Condition {
  const status = getNestedValue(resource, 'resource', 'status') ?? resource.get('status');
  const value = getNestedValue(status, 'conditions');
  const conditions = Array.isArray(value) ? value : [];
  budget.charge(conditions.length);
  const condition = conditions.find((item) => getNestedValue(item, 'type') === type) as GoMap | undefined;
  return new Condition(condition ?? new Map(Object.entries({ type, status: 'Unknown' })));
}

function getCredentialData(request: GoMap, name: string, budget: Budget): Value {
  const data = getNestedValue(request, 'credentials', name, 'credentialData', 'data');
  const credentials: GoMap = data instanceof Map ? new Map() : markNil(new Map());
  for (const [key, value] of data instanceof Map ? data : []) {
    const encoded = typeof value === 'string' ? value : '';
    budget.charge(1 + encoded.length);
    const bytes = Array.from(Buffer.from(encoded, 'base64'), (byte) => new BoxedNumber('uint8', byte));
    credentials.set(key, setTypeName(bytes, '[]uint8'));
  }
  return setTypeName(credentials, 'map[string][]uint8');
}

/** Makes `ne (getComposedResource . "name") nil` false for a resource that does not exist. */
function compareNilCollections(name: string): TemplateFunction {
  const comparison = builtinFunctions.get(name) as TemplateFunction;
  return {
    ...comparison,
    call: (args, context) =>
      comparison.call(
        args.map((value) => (isNilCollection(value) ? null : value)),
        context,
      ),
  };
}

export const templateFunctions: TemplateFunctions = {
  ...sprigFunctions,
  eq: compareNilCollections('eq'),
  ne: compareNilCollections('ne'),
  randomChoice,
  toYaml: defineFunction(['any'], ([value], { budget }) => formatYaml(value, budget)),
  fromYaml: defineFunction(['string'], ([text], { budget }) => parseYamlValue(text, budget)),
  include: defineFunction(['string', 'any'], ([name, data], context) => context.include(name, data)),
  setResourceNameAnnotation: defineStringFunction((name) => `${resourceNameAnnotation}: ${name}`),
  getResourceCondition: defineFunction(['string', 'map'], ([type, resource], { budget }) =>
    getResourceCondition(type, resource, budget),
  ),
  getCompositeResource: defineFunction(['map'], ([request], { budget }) =>
    copyMap(getNestedValue(request, 'observed', 'composite', 'resource'), budget),
  ),
  getComposedResource: defineFunction(['map', 'string'], ([request, name], { budget }) =>
    copyMap(getNestedValue(request, 'observed', 'resources', name, 'resource'), budget),
  ),
  getComposedConnectionDetails: defineFunction(['map', 'string'], ([request, name], { budget }) =>
    copyMap(getNestedValue(request, 'observed', 'resources', name, 'connectionDetails'), budget),
  ),
  getExtraResources: defineFunction(['map', 'string'], ([request, name], { budget }) => {
    const getItems = (key: string) => getNestedValue(request, key, name, 'items');
    return copyList(getItems('requiredResources') ?? getItems('extraResources'), budget);
  }),
  getExtraResourcesFromContext: defineFunction(['map', 'string'], ([request, name], { budget }) =>
    copyList(getNestedValue(request, 'context', extraResourcesKey, name, 'items'), budget),
  ),
  getCredentialData: defineFunction(['map', 'string'], ([request, name], { budget }) =>
    getCredentialData(request, name, budget),
  ),
};

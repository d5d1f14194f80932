/** Finds which keys and enumerated values of a schema a set of stored values uses. */
import * as z from 'zod/mini';

const getDefinition = (schema) => schema._zod.def;

const listEnumValues = ({ type, entries, values }) =>
  type === 'enum' ? Object.values(entries) : type === 'literal' ? values : [];

/** A schema that is used at several paths is covered once, so coverage is by schema node and not by path. */
export class SchemaCoverage {
  /** The paths of stored keys that no schema has. */
  unknownKeys = new Set();
  #seen = new Map();

  add(schema, value, path) {
    const definition = getDefinition(schema);
    const { type } = definition;
    if (type === 'optional' || type === 'nullable') {
      if (value !== undefined && value !== null) this.add(definition.innerType, value, path);
    } else if (type === 'union') {
      const option = definition.options.find((each) => z.validate(each, value));
      this.add(option, value, path);
    } else if (type === 'array') for (const item of value) this.add(definition.element, item, `${path}[]`);
    else if (type === 'tuple')
      for (const [index, item] of value.entries()) this.add(definition.items[index], item, path);
    else if (type === 'record')
      for (const item of Object.values(value)) this.add(definition.valueType, item, `${path}.*`);
    else if (type === 'object') {
      for (const [key, field] of Object.entries(value)) {
        if (!definition.shape[key]) this.unknownKeys.add(`${path}.${key}`);
        else {
          this.#mark(definition.shape[key], key);
          this.add(definition.shape[key], field, `${path}.${key}`);
        }
      }
    } else if (listEnumValues(definition).length > 0) this.#mark(schema, `=${value}`);
  }

  /** `path.key` for each key, and `path=value` for each enumerated value, that no added value has. */
  listUncovered(schema, path, visited = new Set()) {
    if (visited.has(schema)) return [];
    visited.add(schema);
    const definition = getDefinition(schema);
    const { shape = {}, innerType, element, valueType, options = [], items = [] } = definition;
    const isSeen = (node, name) => this.#seen.get(node)?.has(name);
    const visit = (child, suffix = '') => (child ? this.listUncovered(child, path + suffix, visited) : []);
    return [
      ...listEnumValues(definition).flatMap((value) => (isSeen(schema, `=${value}`) ? [] : [`${path}=${value}`])),
      ...Object.entries(shape).flatMap(([key, field]) => [
        ...(isSeen(field, key) ? [] : [`${path}.${key}`]),
        ...visit(field, `.${key}`),
      ]),
      ...[innerType, ...options, ...items].flatMap((child) => visit(child)),
      ...visit(element, '[]'),
      ...visit(valueType, '.*'),
    ];
  }

  #mark(node, name) {
    this.#seen.getOrInsert(node, new Set()).add(name);
  }
}

/** What the groups of template functions share. */

import { formatValue } from '../../go-format.ts';
import { decodeString } from '../../template/go-strings.ts';
import {
  type Budget,
  type CallContext,
  type GoMap,
  type HostFunction,
  type HostFunctions,
  isByteSlice,
  type ParameterType,
  setTypeName,
  toBuffer,
  type Value,
} from '../../template/values.ts';
import type { SeededRandom } from './random.ts';

export interface ExecutionState {
  random: SeededRandom;
}

export type TemplateContext = CallContext<ExecutionState>;
export type TemplateFunction = HostFunction<ExecutionState>;
export type TemplateFunctions = HostFunctions<ExecutionState>;

interface ArgumentTypes {
  any: Value;
  string: string;
  bool: boolean;
  int: number;
  int64: number;
  float64: number;
  map: GoMap;
  list: Value[];
}

type Arguments<Types extends readonly ParameterType[]> = {
  -readonly [Index in keyof Types]: ArgumentTypes[Types[Index]];
};

export function defineFunction<const Types extends readonly ParameterType[]>(
  parameters: Types,
  call: (args: Arguments<Types>, context: TemplateContext) => Value,
): TemplateFunction {
  return { parameters, call: call as TemplateFunction['call'] };
}

export function defineVariadic<const Types extends readonly ParameterType[], Rest extends ParameterType>(
  parameters: Types,
  variadic: Rest,
  call: (args: [...Arguments<Types>, ...Array<ArgumentTypes[Rest]>], context: TemplateContext) => Value,
): TemplateFunction {
  return { parameters, variadic, call: call as TemplateFunction['call'] };
}

export function defineStringFunction(transform: (text: string) => Value): TemplateFunction {
  return defineFunction(['string'], ([text]) => transform(text));
}

/** For a function that visits each character in JavaScript, which costs more than the executor charges. */
export function defineCharacterFunction(transform: (text: string) => Value): TemplateFunction {
  return defineFunction(['string'], ([text], { budget }) => {
    budget.charge(text.length);
    return transform(text);
  });
}

/** Adds `mustName` for each `name`. In Sprig one panics and the other returns an error, which a template cannot tell apart. */
export function addMustAliases(functions: TemplateFunctions): TemplateFunctions {
  const aliases = Object.entries(functions).map(([name, definition]) => [
    `must${name.charAt(0).toUpperCase()}${name.slice(1)}`,
    definition,
  ]);
  return { ...functions, ...Object.fromEntries(aliases) };
}

export function makeStringList(strings: string[]): Value[] {
  return setTypeName(strings, '[]string');
}

/** Sprig's conversion of any value to a string. */
export function convertToString(value: Value, budget: Budget): string {
  if (typeof value === 'string') return value;
  return isByteSlice(value) ? decodeString(toBuffer(value, budget)) : formatValue(value, budget);
}

/** Omits `nil`, and treats any other value that is not a list as a list of one. */
export function convertToStrings(value: Value, budget: Budget): string[] {
  const items = Array.isArray(value) ? value : [value];
  budget.charge(items.length);
  return items.filter((item) => item !== null && item !== undefined).map((item) => convertToString(item, budget));
}

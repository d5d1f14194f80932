/** Sprig's JSON functions. */

import { formatJson, type JsonStyle } from '../../go-json.ts';
import { fromJson, TemplateError, type Value } from '../../template/values.ts';
import { addMustAliases, defineFunction, type TemplateFunction, type TemplateFunctions } from './define.ts';

function defineEncoder(style: JsonStyle): TemplateFunction {
  return defineFunction(['any'], ([value], { budget }) => formatJson(value, style, budget));
}

/** A limit is still an error. */
function suppressErrors(definition: TemplateFunction, fallback: Value): TemplateFunction {
  return defineFunction(definition.parameters, (args, context) => {
    try {
      return definition.call(args, context);
    } catch (cause) {
      if (cause instanceof TemplateError) throw cause;
      return fallback;
    }
  });
}

const mustToJson = defineEncoder({ escapesHtml: true, isPretty: false });
const mustToPrettyJson = defineEncoder({ escapesHtml: true, isPretty: true });
const mustFromJson = defineFunction(['string'], ([text], { budget }) => {
  budget.charge(text.length >>> 1);
  try {
    return fromJson(JSON.parse(text), 'float64');
  } catch (cause) {
    // The parser's message quotes the text, which may be a secret.
    throw cause instanceof SyntaxError ? new Error('the text is not valid JSON') : cause;
  }
});

export const jsonFunctions: TemplateFunctions = {
  mustToJson,
  mustToPrettyJson,
  mustFromJson,
  toJson: suppressErrors(mustToJson, ''),
  toPrettyJson: suppressErrors(mustToPrettyJson, ''),
  fromJson: suppressErrors(mustFromJson, null),
  ...addMustAliases({ toRawJson: defineEncoder({ escapesHtml: false, isPretty: false }) }),
};

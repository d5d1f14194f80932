import type { KindNaming } from '../../stacks/catalog/kind.ts';

/** The part of a kind's naming that the provider's external-name table states. */
type NamingRule = Pick<KindNaming, 'nameArgument' | 'id'>;

const externalName = '{external_name}';
const formatParameter = (name: string) => `{param.${name}}`;
const createAssignedRule = () => ({ id: externalName });
const createTemplatedRule = (nameArgument: string, template: string) => ({
  nameArgument: nameArgument || undefined,
  id: convertTemplate(template),
});

/** Upjet's and the providers' general helpers, each over its string arguments. */
const helpers: Record<string, (...args: string[]) => NamingRule> = {
  IdentifierFromProvider: createAssignedRule,
  identifierFromProviderWithDefaultStub: createAssignedRule,
  FrameworkResourceWithComputedIdentifier: createAssignedRule,
  NameAsIdentifier: () => ({ nameArgument: 'name', id: externalName }),
  frameworkNameAsIdentifier: () => ({ nameArgument: 'name', id: externalName }),
  ParameterAsIdentifier: (nameArgument) => ({ nameArgument, id: externalName }),
  TemplatedStringAsIdentifier: createTemplatedRule,
  TemplatedStringAsIdentifierWithNoName: (template) => createTemplatedRule('', template),
  TemplatedStringAsProviderDefinedIdentifier: (template) => createTemplatedRule('', template),
  FormattedIdentifierFromProvider: (separator, ...keys) => ({ id: keys.map(formatParameter).join(separator) }),
  FormattedIdentifierUserDefinedNameLast: (nameArgument, separator, ...keys) => ({
    nameArgument,
    id: [...keys.map(formatParameter), externalName].join(separator),
  }),
  FormattedIdentifierUserDefinedNameFirst: (nameArgument, separator, ...keys) => ({
    nameArgument,
    id: [externalName, ...keys.map(formatParameter)].join(separator),
  }),
  // Its state ID has dashes; import takes slashes.
  apiGatewayFormattedIdentifier: (_prefix, ...keys) => ({ id: keys.map(formatParameter).join('/') }),
};

/** By Terraform type, the Go expression of each entry in an external-name table. */
export function readNamingTable(text: string): Map<string, string> {
  const entries = text.matchAll(/^\t"([a-z0-9]+_\w+)": +([\w.]+(?:\(.*|,))/gm);
  return new Map([...entries].map(([, type = '', expression = '']) => [type, expression]));
}

/** Undefined when the expression is Go code of its own. */
export function parseNamingRule(expression: string): NamingRule | undefined {
  const expanded = expression.replace(
    /(full|regionless)ARNTemplate\("([^"]*)", "([^"]*)"\)/,
    (_, form, service, resource) =>
      `"arn:{client.partition}:${service}:${form === 'full' ? '{provider.region}' : ''}:{client.account_id}:${resource}"`,
  );
  const helper = /^(?:\w+\.)?(\w+)/.exec(expanded)?.[1] ?? '';
  return helpers[helper]?.(...extractStringLiterals(expanded));
}

/** The cloud assigns an ID that needs an external name which nothing in the manifest supplies. */
export function completeNaming(naming: Omit<KindNaming, 'providerAssigned'>): KindNaming {
  const named = naming.defaultsToMetadataName || naming.nameArgument !== undefined;
  return { ...naming, providerAssigned: !named && Boolean(naming.id?.includes(externalName)) };
}

export function extractStringLiterals(code: string): string[] {
  return [...code.matchAll(/"([^"]*)"/g)].map(([, literal = '']) => literal);
}

const templateReplacements: Array<[RegExp, string]> = [
  [
    /\{\{ ?if \.parameters\.(\w+) ?\}\}.*?\{\{ ?else ?\}\}\{\{ ?\.setup\.configuration\.(\w+) ?\}\}\{\{ ?end ?\}\}/g,
    '{param.$1|provider.$2}',
  ],
  [/\{\{ *\.external_name *\}\}/g, externalName],
  [/\{\{ *\.parameters\.(\w+) *\}\}/g, '{param.$1}'],
  [/\{\{ *\.parameters\.(\w+) \| ToLower *\}\}/g, '{param.$1:lower}'],
  [/\{\{ *\(index \.parameters\.(\w+) 0\)\.(\w+) *\}\}/g, '{param.$1.0.$2}'],
  // Crossplane gives the Google provider the resource's own project, where it has one.
  [/\{\{ *\.setup\.configuration\.project *\}\}/g, '{param.project|provider.project}'],
  [/\{\{ *\.setup\.configuration\.(\w+) *\}\}/g, '{provider.$1}'],
  [/\{\{ *\.setup\.client_metadata\.(\w+) *\}\}/g, '{client.$1}'],
];

/** Undefined when the Go template uses a variable that upjet does not supply. */
function convertTemplate(template: string): string | undefined {
  const converted = templateReplacements.reduce(
    (text, [action, placeholder]) => text.replace(action, placeholder),
    template,
  );
  return converted.includes('{{') ? undefined : converted;
}

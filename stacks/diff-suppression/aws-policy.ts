/** Compares a resource policy with the form in which an AWS service returns it. */
import { isObject, type Json, type JsonObject } from '../../model/json.ts';

/** What a service adds to a policy when it stores it. */
export interface PolicyDefaults {
  /** Whether the service adds a missing `Version`. */
  hasDefaultVersion?: boolean;
  /** Matches the ARN that the service adds to a statement with no `Resource`. */
  isAttachedResource?(arn: string): boolean;
}

/** False whenever the two may grant different access, or one of them is not a JSON object. */
export function isSamePolicy(desiredText: string, observedText: string, defaults: PolicyDefaults): boolean {
  const [desired, observed] = [parsePolicy(desiredText), parsePolicy(observedText)];
  if (!desired || !observed) return false;
  // The two versions of the policy language differ only in whether `${…}` is a variable.
  const isVersionImplied = observed.Version === '2008-10-17' || !desiredText.includes('${');
  if (defaults.hasDefaultVersion && desired.Version === undefined && isVersionImplied) delete observed.Version;
  for (const statement of [desired.Statement, observed.Statement].flat().filter(isObject)) {
    const [resource, ...others] = [statement.Resource].flat();
    if (typeof resource === 'string' && others.length === 0 && defaults.isAttachedResource?.(resource))
      delete statement.Resource;
    if (statement.Sid === '') delete statement.Sid;
  }
  return toCanonicalText(desired) === toCanonicalText(observed);
}

/** Numbers and booleans become their source text, which is how AWS compares them, and which loses no digits. */
function parsePolicy(text: string): JsonObject | undefined {
  try {
    const policy = JSON.parse(text, (_key: string, value: Json, context?: { source?: string }) =>
      typeof value === 'number' || typeof value === 'boolean' ? context?.source : value,
    );
    return isObject(policy) ? policy : undefined;
  } catch {
    return undefined;
  }
}

/** Order has no meaning in a policy, a list of one equals its item, and an account ID equals its root user. */
function toCanonicalText(value: Json, key?: string): string {
  if (Array.isArray(value)) {
    const items = value.map((item) => toCanonicalText(item, key)).sort();
    return items.length === 1 ? items.join() : `[${items}]`;
  }
  if (isObject(value)) {
    const entries = Object.entries(value).map(
      ([name, item]) => `${JSON.stringify(name)}:${toCanonicalText(item, name)}`,
    );
    return `{${entries.sort()}}`;
  }
  const account = key === 'AWS' ? /^arn:[^:]+:iam::(\d{12}):root$/.exec(String(value))?.[1] : undefined;
  return JSON.stringify(account ?? value);
}

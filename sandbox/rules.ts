/** Middleware for one call. `forward` invokes the next rule, and finally the real handler. */
export type Rule<Call, Result> = (call: Call, forward: () => Promise<Result>) => Result | Promise<Result>;

/** A middleware chain with which a test intercepts calls to a fake. Earlier rules wrap later ones. */
export class RuleChain<Call, Result> {
  readonly #rules = new Set<Rule<Call, Result>>();

  /** Returns a function that removes the rule. */
  add(rule: Rule<Call, Result>): () => void {
    this.#rules.add(rule);
    return () => void this.#rules.delete(rule);
  }

  clear(): void {
    this.#rules.clear();
  }

  apply(call: Call, handler: () => Result | Promise<Result>): Promise<Result> {
    const runChain = async ([rule, ...remainingRules]: Rule<Call, Result>[]): Promise<Result> =>
      rule ? rule(call, () => runChain(remainingRules)) : handler();
    return runChain([...this.#rules]);
  }
}

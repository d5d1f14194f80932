/** The limits on a template, and its error. */

export const limits = {
  /** A step is a command, a loop iteration, an element visited or 16 characters processed. */
  steps: 5_000_000,
  /** Of `template`, `block` and `include`. */
  callDepth: 100,
  /** Of control structures and parentheses. */
  parseDepth: 100,
  valueDepth: 200,
  /** In UTF-16 code units. It bounds the memory of the compiled template. */
  templateLength: 1024 * 1024,
  /** In UTF-16 code units, of one string and of the output. */
  stringLength: 8 * 1024 * 1024,
};

export class TemplateError extends Error {
  override name = 'TemplateError';
  /** In the parsed text, from 1. The parser and the executor set it. */
  line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

/** The work that one execution may still do. Once exhausted it stays so, even if a function catches the error. */
export class Budget {
  readonly #maxSteps: number;
  #steps = 0;

  constructor(maxSteps = limits.steps) {
    this.#maxSteps = maxSteps;
  }

  get steps(): number {
    return this.#steps;
  }

  charge(steps: number): void {
    if (steps > 0) this.#steps += steps;
    if (this.#steps > this.#maxSteps) throw new TemplateError(`exceeded the limit of ${this.#maxSteps} steps`);
  }

  /** Call it before building a string of `length`. */
  chargeString(length: number): void {
    checkStringLength(length);
    this.charge(length >>> 4);
  }
}

/** The steps to read `text`. One with invalid UTF-8 is converted byte by byte. */
export function getScanSteps(text: string): number {
  return text.length < 16 ? 0 : text.isWellFormed() ? text.length >>> 4 : 4 * text.length;
}

export function checkStringLength(length: number): void {
  if (length > limits.stringLength)
    throw new TemplateError(`a string exceeds the limit of ${limits.stringLength} characters`);
}

/** A list can hold one long string many times, so the length is checked first. */
export function joinStrings(strings: string[], separator: string, budget: Budget): string {
  budget.chargeString(strings.reduce((length, text) => length + text.length + separator.length, 0));
  return strings.join(separator);
}

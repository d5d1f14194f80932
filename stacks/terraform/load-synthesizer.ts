/** Loads cdktf on first use. It is slow to load, and a run with nothing to plan does not need it. */
export function loadSynthesizer(): Promise<typeof import('./synthesize.ts')> {
  return import('./synthesize.ts');
}

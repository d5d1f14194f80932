/** The time that decisions and records use. Tests inject their own. */
export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
}

export const systemClock: Clock = { now: () => Date.now() };

export function getTimestamp(clock: Clock): string {
  return new Date(clock.now()).toISOString();
}

export function getAgeMs(clock: Clock, timestamp: string): number {
  return clock.now() - Date.parse(timestamp);
}

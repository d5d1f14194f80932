import { setTimeout as sleep } from 'node:timers/promises';

const timeoutMs = 120_000;

export async function waitUntil(condition) {
  const deadline = Date.now() + timeoutMs;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`waitUntil timed out after ${timeoutMs} ms: ${condition}`);
    await sleep(20);
  }
}

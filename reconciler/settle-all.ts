/** Like `Promise.all`, but leaves nothing running when it throws. */
export async function settleAllOrThrow<T extends unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** A Kubernetes quantity, such as `500m` or `2Gi`. */

/** The exact value is `digits` × 10^`exponent`. */
export interface Quantity {
  digits: bigint;
  exponent: number;
}

const quantityPattern =
  /^([-+]?)(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE])i|[eE]([-+]?\d{1,2})|([numkMGTPE]))?$/;

export function parseQuantity(text: string): Quantity | undefined {
  const match = quantityPattern.exec(text);
  if (!match) return undefined;
  const [, sign, whole, fraction = '', binaryPrefix = ' ', exponent = 0, decimalPrefix = ' '] = match;
  return {
    digits: BigInt(`${sign}${whole}${fraction}`) * 1024n ** BigInt(' KMGTPE'.indexOf(binaryPrefix)),
    exponent: Number(exponent) + 3 * ('num kMGTPE'.indexOf(decimalPrefix) - 3) - fraction.length,
  };
}

/** The quantity functions of Kubernetes. A quantity such as `500m` or `2Gi` is held exactly, in units of 10⁻⁹. */
import { type CelFunc, CelScalar, type CelValue, celFunc, celMethod } from '@bufbuild/cel';
import { parseQuantity, type Quantity } from '../kubernetes-quantity.ts';
import { createOpaque, readOpaque } from './values.ts';

const { BOOL, DYN, STRING } = CelScalar;
const nanosPerUnit = 10n ** 9n;

function toNanos({ digits, exponent }: Quantity): bigint {
  const power = exponent + 9;
  const scale = 10n ** BigInt(Math.abs(power));
  // Kubernetes rounds a finer fraction away from zero.
  return power >= 0 ? digits * scale : (digits + getSign(digits) * (scale - 1n)) / scale;
}

function readNanos(value: CelValue): bigint {
  return typeof value === 'bigint' ? value * nanosPerUnit : (readOpaque(value, 'quantity') as bigint);
}

function getSign(nanos: bigint): bigint {
  return BigInt(Math.sign(Number(nanos)));
}

function isInteger(nanos: bigint): boolean {
  return nanos % nanosPerUnit === 0n && BigInt.asIntN(64, nanos / nanosPerUnit) === nanos / nanosPerUnit;
}

const unaryMethods: Record<string, (nanos: bigint) => CelValue> = {
  isInteger,
  sign: getSign,
  asApproximateFloat: (nanos) => Number(nanos) / Number(nanosPerUnit),
  asInteger: (nanos) => {
    if (!isInteger(nanos)) throw new Error('the quantity is not a 64-bit integer');
    return nanos / nanosPerUnit;
  },
};

const binaryMethods: Record<string, (left: bigint, right: bigint) => CelValue> = {
  add: (left, right) => createOpaque('quantity', left + right),
  sub: (left, right) => createOpaque('quantity', left - right),
  isLessThan: (left, right) => left < right,
  isGreaterThan: (left, right) => left > right,
  compareTo: (left, right) => getSign(left - right),
};

export const quantityFunctions: CelFunc[] = [
  celFunc('isQuantity', [STRING], BOOL, (text) => parseQuantity(text) !== undefined),
  celFunc('quantity', [STRING], DYN, (text) => {
    const quantity = parseQuantity(text);
    if (!quantity) throw new Error('the text is not a quantity');
    return createOpaque('quantity', toNanos(quantity));
  }),
  ...Object.entries(unaryMethods).map(([name, compute]) =>
    celMethod(name, DYN, [], DYN, function () {
      return compute(readNanos(this));
    }),
  ),
  ...Object.entries(binaryMethods).map(([name, compute]) =>
    celMethod(name, DYN, [DYN], DYN, function (other) {
      return compute(readNanos(this), readNanos(other));
    }),
  ),
];

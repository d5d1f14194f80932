/** The connection details of an XR, and the Secret that holds them for a v2 XR. */
import { getValueAt } from '../../../../model/attribute-path.ts';
import type { FunctionResource } from '../../../../model/composition-function.ts';
import { isObject, type JsonObject } from '../../../../model/json.ts';
import { FieldPathError, getFieldValue } from '../field-path.ts';
import { marshalJson } from '../go-json.ts';
import { InputError, type InputReader } from '../input-reader.ts';
import { type Budget, fromJson } from '../template/values.ts';
import { applyPatch, type Patch, type PatchTypes, readPatch } from './patches.ts';

/** Returns base64, or undefined if the value does not exist yet. */
type Extractor = (observed: FunctionResource) => string | undefined;

export interface ConnectionDetail {
  name: string;
  extractValue: Extractor;
}

export interface SecretSettings {
  source: InputReader;
  name: string;
  namespace: string;
  patches: Patch[];
}

const secretPatchTypes: PatchTypes = {
  FromCompositeFieldPath: ['composite', 'composed'],
  CombineFromComposite: ['composite', 'composed'],
};

const encodeBase64 = (text: string) => Buffer.from(text).toString('base64');

const readersByType: Record<string, (detail: InputReader) => Extractor> = {
  FromValue(detail) {
    const value = encodeBase64(detail.get('value').readString());
    return () => value;
  },
  FromConnectionSecretKey(detail) {
    const key = detail.get('fromConnectionSecretKey').readString();
    return ({ connectionDetails }) => getValueAt(connectionDetails, [key]) as string | undefined;
  },
  FromFieldPath(detail) {
    const getPath = detail.get('fromFieldPath').readFieldPath();
    return ({ resource }) => {
      try {
        const value = getFieldValue(resource, getPath());
        return value === undefined
          ? undefined
          : encodeBase64(typeof value === 'string' ? value : marshalJson(fromJson(value)));
      } catch (error) {
        // Crossplane omits the detail, as the path may become valid later.
        if (error instanceof FieldPathError) return undefined;
        throw error;
      }
    };
  },
};

export function readConnectionDetail(detail: InputReader): ConnectionDetail {
  detail.reportUnknownKeys(['name', 'type', 'fromConnectionSecretKey', 'fromFieldPath', 'value']);
  const readExtractor = detail.get('type').readTableValue(readersByType);
  return { name: detail.get('name').readNonEmptyString(), extractValue: readExtractor(detail) };
}

export function extractConnectionDetails(
  details: ConnectionDetail[],
  observed: FunctionResource,
): Array<[string, string]> {
  return details.flatMap(({ name, extractValue }) => {
    const value = extractValue(observed);
    return value === undefined ? [] : [[name, value] as [string, string]];
  });
}

export function readSecretSettings(source: InputReader): SecretSettings {
  source.reportUnknownKeys(['name', 'namespace', 'patches']);
  return {
    source,
    name: source.get('name').readOptionalString() ?? '',
    namespace: source.get('namespace').readOptionalString() ?? '',
    patches: source
      .get('patches')
      .readItems()
      .map((patch) => readPatch(patch, secretPatchTypes)),
  };
}

/** Only a v1 XR does, and a request shows the version only through `spec.crossplane`. */
export function publishesConnectionDetails(composite: JsonObject): boolean {
  return getValueAt(composite, ['spec', 'crossplane']) === undefined;
}

function getBaseReference(composite: JsonObject, { name, namespace }: SecretSettings): JsonObject {
  const reference = getValueAt(composite, ['spec', 'writeConnectionSecretToRef']);
  if (isObject(reference)) return reference;
  if (name || namespace) return { name, namespace };
  return {
    name: `${getValueAt(composite, ['metadata', 'name']) ?? ''}-connection`,
    namespace: getValueAt(composite, ['metadata', 'namespace']) ?? '',
  };
}

/** The `name` and `namespace` of the Secret, each absent if it is empty. */
export function getSecretMetadata(composite: JsonObject, settings: SecretSettings, budget: Budget): JsonObject {
  const base = getBaseReference(composite, settings);
  let patched = base;
  for (const patch of settings.patches) {
    try {
      const outcome = applyPatch(patch, composite, patched, { budget, numberType: 'float64' });
      patched = outcome.missingPath
        ? patch.source.throwError('reads a field that the XR does not have.')
        : outcome.target;
    } catch (error) {
      // Here the function ignores every failure of an optional patch, and no failure of a combine.
      if (!(error instanceof InputError) || patch.isRequired || patch.combineFormat !== undefined) throw error;
    }
  }
  const entries = ['name', 'namespace'].map((key) => [
    key,
    [patched[key], base[key]].find((value) => typeof value === 'string'),
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

/** The fields of a kind's `forProvider`, read from the generated Go structs. */
import { joinDottedPath } from '../../model/attribute-path.ts';

interface StructField {
  goName: string;
  goType: string;
  name: string;
  /** `-` when the field never reaches Terraform. */
  terraformName: string;
  required: boolean;
}

export interface Field extends StructField {
  /** Dotted paths from `forProvider`, in Go's, the manifest's and Terraform's spelling. */
  goPath: string;
  manifestPath: string;
  terraformPath: string;
}

type Structs = Map<string, StructField[]>;

export function parseStructs(text: string): Structs {
  const structs: Structs = new Map();
  for (const [, struct = '', body = ''] of text.matchAll(/^type (\w+) struct \{\n(?:\}|(.*?)^\})/gms)) {
    const tagged = body.matchAll(/^\t(\w+) +(\S+) +`json:"(\w+)(,omitempty)?"(?: tf:"([\w-]+))?/gm);
    const fields = [...tagged].map(([, goName = '', goType = '', name = '', optional, terraformName = '-']) => ({
      goName,
      goType,
      name,
      terraformName,
      required: !optional,
    }));
    structs.set(struct, fields);
  }
  return structs;
}

export function listKindFields(kind: string, structs: Structs): Field[] {
  const listNestedFields = (goType: string, parent?: Field): Field[] =>
    (structs.get(goType.replace(/^(\[\]|\*|map\[string\])+/, '')) ?? []).flatMap((member) => {
      const field = {
        ...member,
        goPath: joinDottedPath(parent?.goPath, member.goName),
        manifestPath: joinDottedPath(parent?.manifestPath, member.name),
        terraformPath: joinDottedPath(parent?.terraformPath, member.terraformName),
      };
      return [field, ...listNestedFields(member.goType, field)];
    });
  const forProvider = structs.get(`${kind}Spec`)?.find((field) => field.name === 'forProvider');
  if (!forProvider) throw new Error(`${kind}Spec has no forProvider field.`);
  return listNestedFields(forProvider.goType);
}

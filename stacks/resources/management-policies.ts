import type { ManagementPolicies } from '../model.ts';
import type { Field } from '../yaml/field.ts';

export const managementActions = ['*', 'Observe', 'Create', 'Update', 'Delete', 'LateInitialize'] as const;
type ManagementAction = (typeof managementActions)[number];

export function readManagementPolicies(spec: Field, paused: boolean): ManagementPolicies {
  const field = spec.get('managementPolicies');
  const diagnosticCount = spec.diagnostics.length;
  const actions = new Set<ManagementAction>(
    field.isSet ? field.readItems().flatMap((item) => item.requireValue().readEnum(managementActions) ?? []) : ['*'],
  );
  if (spec.diagnostics.length === diagnosticCount && !isSupported(actions)) {
    const message = `Crossplane does not support the management policies [${[...actions].join(', ')}]. Use ["*"], [Observe], or Observe and Create with any of Update, Delete and LateInitialize.`;
    field.reportError('invalid-policy', message);
  }
  const allowsAll = actions.has('*');
  const isOrphan = spec.get('deletionPolicy').readEnum(['Delete', 'Orphan']) === 'Orphan';
  if (isOrphan && actions.has('Delete')) {
    const message =
      'Delete in managementPolicies overrides Orphan, so removing this manifest deletes the resource. Remove one of the two.';
    spec.get('deletionPolicy').reportWarning('orphan-overridden', message);
  }
  return {
    create: allowsAll || actions.has('Create'),
    update: allowsAll || actions.has('Update'),
    delete: allowsAll ? !isOrphan : actions.has('Delete'),
    paused: paused || actions.size === 0,
  };
}

function isSupported(actions: Set<ManagementAction>): boolean {
  if (actions.size === 0 || actions.has('*')) return actions.size <= 1;
  return actions.has('Observe') && (actions.has('Create') || !actions.has('Delete') || actions.size === 2);
}

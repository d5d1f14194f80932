/** What the observe stage hands to the planner. */

import type { Resource } from '../../stacks/index.ts';
import type { ResourceRecord, StateObject } from '../../state/records.ts';
import type { Exclusion, ResourceDiagnostic } from '../exclusion.ts';
import type { ResourceRef } from '../resource-ref.ts';
import type { OpenProvider } from '../stack/providers.ts';
import type { RemovalIntent } from '../stack/removal-intent.ts';

export interface ExternalObservation {
  /**
   * How the cloud object relates to state. `provider-changed`: it is in another account or region than its manifest
   * names. Terraform cannot plan that, so it is planned as a create, and Sailplane deletes the old object.
   */
  observedStatus: 'tracked' | 'imported' | 'new' | 'deleted-externally' | 'provider-changed';
  current?: StateObject;
  /** Its name now belongs to another object than the one in state, which it imports. */
  isSubstituted?: boolean;
}

export interface Observation extends ExternalObservation {
  resource: Resource;
  provider: OpenProvider;
}

/** The object of a resource that is to be deleted. */
export type DeletionTarget =
  | { status: 'exists'; object: StateObject }
  | { status: 'gone' }
  /** Its name has passed to an object that is not provably ours. */
  | { status: 'not-owned'; warning: ResourceDiagnostic }
  /** It cannot be deleted in this round. */
  | { status: 'unavailable'; exclusion: Exclusion };

/** A record that has no manifest. */
export interface RemovalObservation {
  ref: ResourceRef;
  record: ResourceRecord;
  intent: RemovalIntent;
  /** Only where the intent is to delete. */
  deletion?: { provider: OpenProvider; target: DeletionTarget };
  /** A resource of another stack that still refers to it. */
  externalReferrer?: string;
}

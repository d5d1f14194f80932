import type { ResourceRecord } from '../../state/records.ts';
import type { Lease } from '../../state/types.ts';
import type { StepDeadline } from '../deadline.ts';
import type { ObserveContext } from '../observe/context.ts';
import type { PlanNode } from '../plan/plan-node.ts';
import type { Secrets } from '../stack/secrets.ts';
import type { TerraformPlanner } from '../stack/terraform-planner.ts';

export interface ApplyContext extends ObserveContext {
  secrets: Secrets;
  planWithTerraform: TerraformPlanner;
}

/** An apply in progress: a stack, with the right to change it. */
export interface ApplySession {
  stack: ApplyContext;
  lease: Pick<Lease, 'assertHeld' | 'commit'>;
  deadline: StepDeadline;
  /** False once the step has no time left, or a freeze, a cancellation or a newer commit has stopped the run. */
  mayStart(): boolean;
  /** Of the operations sent in this step. */
  startedCount: number;
}

/** A node whose change the gate has allowed. */
export interface AuthorizedNode extends PlanNode {
  /** Another owner's creation ID, where the change was approved in spite of it. */
  takenOverFrom?: string;
  /** Set on the new object of a create-first replacement, which is planned as a create: what to store of the old one. */
  deposes?: Pick<NonNullable<ResourceRecord['deposed']>, 'forcedBy' | 'hasOwnId'>;
}

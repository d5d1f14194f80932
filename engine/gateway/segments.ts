/**
 * Terraform lists every ancestor of every resource, which takes quadratic time in a chain of references. So a deep
 * graph is planned and applied in segments of limited depth, one after another.
 */
import { hasErrors, isError } from '../../model/diagnostic.ts';
import { indexBy } from '../../model/index-by.ts';
import { sortTopologically } from '../../model/topological-sort.ts';
import { parseProviderSource } from '../providers/installer.ts';
import type { EngineRuntime } from '../runtime.ts';
import type { ApplyOptions, Plan, PlanRequest, ProviderInstance, ResourceObject } from '../types.ts';
import { type ConfiguredResource, listConfiguredResources } from './inputs.ts';
import { createNoOpPlan, createPlan } from './plan.ts';
import type { Stub } from './stubs.ts';

/** At this depth, Terraform's graph takes about as long as starting Terraform again. */
export const maxSegmentDepth = 100;

type GraphNode = Pick<ConfiguredResource, 'address' | 'dependsOn'>;

/** Dependencies come first, in and across segments. Undefined if there is a cycle, or a dependency is missing. */
export function splitByDepth<Resource extends GraphNode>(
  resources: Resource[],
  maxDepth: number,
): Resource[][] | undefined {
  const byAddress = new Map(resources.map((resource) => [resource.address, resource]));
  if (resources.some(({ dependsOn }) => dependsOn.some((address) => !byAddress.has(address)))) return undefined;
  const listParents = ({ dependsOn }: Resource) => dependsOn.map((address) => byAddress.get(address) as Resource);
  const { order, cycles } = sortTopologically(resources, listParents);
  if (cycles.length > 0) return undefined;
  const depths = new Map<Resource, number>();
  const getDepth = (resource: Resource) => depths.get(resource) as number;
  for (const resource of order)
    depths.set(
      resource,
      listParents(resource).reduce((depth, parent) => Math.max(depth, getDepth(parent) + 1), 0),
    );
  // Each segment first appears after the previous one, as a resource follows its deepest parent.
  return [...Map.groupBy(order, (resource) => Math.floor(getDepth(resource) / maxDepth)).values()];
}

/** A plan that has both deletes and other operations is never split, as deletes run in the reverse order. */
export async function createSegmentedPlan(runtime: EngineRuntime, request: PlanRequest): Promise<Plan> {
  const resources = listConfiguredResources(request.configuration);
  const addresses = new Set(resources.map(({ address }) => address));
  const hasDeletes = request.replace?.length || request.priorObjects.some(({ address }) => !addresses.has(address));
  let plan: Plan | undefined;
  if (!hasDeletes) plan = await planSegments(runtime, resources, createUpdatePlanner(runtime, request));
  else if (resources.length === 0)
    plan = await planSegments(runtime, listDeletes(request), createDeletePlanner(runtime, request));
  return plan ?? createPlan(runtime, request);
}

/** Undefined if the graph is one segment, or if a segment has a replacement. */
async function planSegments<Node extends GraphNode>(
  runtime: EngineRuntime,
  nodes: Node[],
  planSegment: (segment: Node[]) => Promise<Plan>,
): Promise<Plan | undefined> {
  const segments = splitByDepth(nodes, maxSegmentDepth) ?? [];
  if (segments.length < 2) return undefined;
  await using cleanup = new AsyncDisposableStack();
  const plans: Plan[] = [];
  const listDiagnostics = () => plans.flatMap(({ diagnostics }) => diagnostics);
  for (const segment of segments) {
    const plan = cleanup.use(await planSegment(segment));
    plans.push(plan);
    if (hasErrors(plan.diagnostics)) return createNoOpPlan([], listDiagnostics());
    if (plan.changes.some(({ action }) => action === 'replace')) return undefined;
  }
  const owned = cleanup.move();
  return {
    changes: plans.flatMap(({ changes }) => changes),
    diagnostics: listDiagnostics(),
    // `killBusy` aborts `signal` and not `options.stop`.
    apply: (options) =>
      runtime.runCancellable(options.stop, async (signal) => {
        const results = [];
        for (const plan of plans) if (!signal.aborted) results.push(await plan.apply(options));
        return { diagnostics: results.flatMap(({ diagnostics }) => diagnostics) };
      }),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

function selectPriorObjects({ priorObjects }: PlanRequest, segment: GraphNode[]): PlanRequest['priorObjects'] {
  const addresses = new Set(segment.map(({ address }) => address));
  return priorObjects.filter(({ address }) => addresses.has(address));
}

/** `objects` has the result of each operation that succeeded, by address. */
async function applyAndCollectResults(plan: Plan, options: ApplyOptions) {
  const objects = new Map<string, ResourceObject | null>();
  const { diagnostics } = await plan.apply({
    ...options,
    after(operation, result) {
      if (result.answered && result.errors.length === 0) objects.set(operation.address, result.object);
      return options.after(operation, result);
    },
  });
  // Terraform can reject a result that the provider gave with no error.
  for (const { address = '' } of diagnostics.filter(isError)) objects.delete(address);
  return { diagnostics, objects };
}

/** For creates and updates. A segment has a stub for each of its dependencies in earlier segments. */
function createUpdatePlanner(runtime: EngineRuntime, request: PlanRequest) {
  const stubs = new Map<string, Stub>();
  return async (segment: ConfiguredResource[]): Promise<Plan> => {
    const bodies = [...Map.groupBy(segment, ({ type }) => type)].map(([type, resources]) => [
      type,
      Object.fromEntries(resources.map(({ name, body }) => [name, body])),
    ]);
    const configuration = { ...request.configuration, resource: Object.fromEntries(bodies) };
    const parents = segment.flatMap(({ dependsOn }) => dependsOn).filter((address) => stubs.has(address));
    const plan = await createPlan(
      runtime,
      { ...request, configuration, priorObjects: selectPriorObjects(request, segment) },
      new Map(parents.map((address) => [address, stubs.get(address) as Stub])),
    );
    const byAddress = new Map(segment.map((resource) => [resource.address, resource]));
    for (const change of plan.changes) {
      const { type, alias } = byAddress.get(change.address) as ConfiguredResource;
      const { release } = request.providers.find((instance) => instance.alias === alias) as ProviderInstance;
      const { block } = (await runtime.schemas.get(release)).requireResource(type);
      stubs.set(change.address, { type, source: parseProviderSource(release.source).full, block, change });
    }
    const apply: Plan['apply'] = async (options) => {
      const { diagnostics, objects } = await applyAndCollectResults(plan, options);
      for (const { address, dependsOn } of segment) {
        const stub = stubs.get(address) as Stub;
        const attributes = objects.get(address)?.attributes;
        const isUnchanged = stub.change.action === 'none';
        if (isUnchanged ? dependsOn.every((parent) => stubs.get(parent)?.result) : attributes)
          stub.result = { attributes };
      }
      return { diagnostics };
    };
    return { ...plan, apply };
  };
}

/** Each delete depends on those of the objects that refer to its object. */
function listDeletes({ priorObjects }: PlanRequest): GraphNode[] {
  const referrers = indexBy(priorObjects, ({ object }) => object.dependencies ?? []);
  return priorObjects.map(({ address }) => ({
    address,
    dependsOn: (referrers.get(address) ?? []).map((referrer) => referrer.address),
  }));
}

function createDeletePlanner(runtime: EngineRuntime, request: PlanRequest) {
  /** The addresses in the applied segments whose objects still exist. */
  const remaining = new Set<string>();
  return async (segment: GraphNode[]): Promise<Plan> => {
    const plan = await createPlan(runtime, { ...request, priorObjects: selectPriorObjects(request, segment) });
    const apply: Plan['apply'] = async (options) => {
      const inUse = segment.filter(({ dependsOn }) => dependsOn.some((referrer) => remaining.has(referrer)));
      const blocked = new Set(inUse.map(({ address }) => address));
      const { diagnostics, objects } = await applyAndCollectResults(plan, {
        ...options,
        before: async (operation) => !blocked.has(operation.address) && options.before(operation),
      });
      for (const { address } of segment) if (objects.get(address) !== null) remaining.add(address);
      return { diagnostics };
    };
    return { ...plan, apply };
  };
}

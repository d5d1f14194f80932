/** Indexes one stack's decoded resources by type, namespace, name and label. */
import { indexBy } from '../../model/index-by.ts';
import type { Manifest } from '../render/manifests.ts';
import type { UnresolvedResource } from '../resources/managed-resource.ts';
import type { LabelSelector, ReferenceTarget } from '../resources/values.ts';

/** The resources of one type in one namespace. */
class NamespaceIndex {
  readonly byName = new Map<string, UnresolvedResource>();
  private byLabel?: Map<string, UnresolvedResource[]>;

  select({ labels }: LabelSelector): UnresolvedResource[] {
    const lists = [...labels].map((label) => this.findByLabel(JSON.stringify(label)));
    const shortestList = lists.sort((a, b) => a.length - b.length)[0] ?? [...this.byName.values()];
    return shortestList.filter((resource) =>
      labels.entries().every(([key, value]) => resource.labels.get(key) === value),
    );
  }

  private findByLabel(label: string): UnresolvedResource[] {
    this.byLabel ??= indexBy(this.byName.values(), ({ labels }) => [...labels].map((label) => JSON.stringify(label)));
    return this.byLabel.get(label) ?? [];
  }
}

export class ResourceIndex {
  /** By type, then by namespace. */
  private readonly indexesByType = new Map<string, Map<string | undefined, NamespaceIndex>>();
  private readonly unreadable = new Map<string, Manifest>();

  add(resource: UnresolvedResource): void {
    const { name, namespace } = resource.manifest;
    const { type } = resource.resolvedKind.kind;
    const byNamespace = this.indexesByType.getOrInsertComputed(type, () => new Map());
    byNamespace.getOrInsertComputed(namespace, () => new NamespaceIndex()).byName.set(name, resource);
  }

  /** Adds a managed resource that could not be decoded, and that may be the target of a reference. */
  addUnreadable(manifest: Manifest): void {
    this.unreadable.set(`kind ${manifest.kind}`, manifest).set(`name ${manifest.name}`, manifest);
  }

  findMatches(type: string, { namespace, by }: ReferenceTarget): UnresolvedResource[] {
    const index = this.indexesByType.get(type)?.get(namespace);
    if (!('name' in by)) return index?.select(by) ?? [];
    const resource = index?.byName.get(by.name);
    return resource ? [resource] : [];
  }

  findUnreadableMatch({ by, kind }: ReferenceTarget): Manifest | undefined {
    const sameKind = this.unreadable.get(`kind ${kind}`);
    if (!('name' in by)) return sameKind;
    return (
      this.unreadable.get(`name ${by.name}`) ??
      (sameKind?.node.kind === 'null' || sameKind?.name.includes('{') ? sameKind : undefined)
    );
  }

  listNames(type: string, namespace: string | undefined): string[] {
    return [...(this.indexesByType.get(type)?.get(namespace)?.byName.keys() ?? [])];
  }

  findInAnyNamespace(type: string, name: string): UnresolvedResource[] {
    return [...(this.indexesByType.get(type)?.values() ?? [])].flatMap(({ byName }) => byName.get(name) ?? []);
  }
}

/** The desired state. It is plain JSON, because steps pass it to each other through the state store. */

import type { AttributePath } from '../model/attribute-path.ts';
import type { CompositionRecord, ObjectName } from '../model/composite.ts';
import type { Diagnostic, SourceLocation } from '../model/diagnostic.ts';
import type { JsonObject } from '../model/json.ts';
import type { ProviderVersion } from '../model/provider-schema.ts';

export interface SecretName {
  namespace: string;
  name: string;
}

export interface ConnectionSecret extends SecretName {
  /** Changes with the kind's keys, so that a new catalog makes the next apply write the Secret again. */
  keysDigest?: string;
}

interface SecretKey extends SecretName {
  key: string;
}

/** A string that consists of `parts`, joined by the value of one key of a Secret. */
export interface SecretTemplate {
  secret: SecretName;
  key: string;
  parts: string[];
}

export type CredentialSource =
  /** No ProviderConfig, or `source: None`. */
  | { kind: 'ambient' }
  /** IRSA, PodIdentity, InjectedIdentity and their like: whatever the deployment maps the ProviderConfig to. */
  | { kind: 'identity'; roleArn?: string }
  | { kind: 'secret'; secret: SecretKey; format: 'credentials' | 'access-token' }
  | { kind: 'env'; name: string }
  | { kind: 'file'; path: string };

/** One configuration of one provider: a ProviderConfig in a region. It holds no credential. */
export interface ProviderConfiguration {
  /** A Terraform identifier, the same for the same ProviderConfig and region in every commit. */
  alias: string;
  release: ProviderVersion;
  /** The ProviderConfig's name, `namespace/name` for a namespaced one. */
  configName: string;
  /** The API group in which that name is looked up: `aws.upbound.io`. */
  configGroup?: string;
  /** Absent when the tree has no such ProviderConfig and the provider's usual credentials apply. */
  place?: SourceLocation;
  /** The ProviderConfig is the stack's own, so another stack's of the same name may lead to another account. */
  stackScoped?: true;
  region?: string;
  /** Arguments of Terraform's `provider` block; blocks are arrays of objects. */
  settings: JsonObject;
  credentials: CredentialSource;
}

export interface ResourceAddress {
  stack: string;
  address: string;
}

/** An attribute of another resource. Its value is `addPrefix + trimPrefix(attribute, stripPrefix)`. */
export interface Reference extends ResourceAddress {
  attribute: AttributePath;
  stripPrefix?: string;
  addPrefix?: string;
  /** The attribute is a secret, or holds one, so the argument that receives it is a secret too. */
  sensitive?: true;
}

export type TextPart = string | Reference;

/** The JSON text of an attribute of any type, or of the string that parts join to. */
export interface JsonPart {
  json: Reference | ExpressionPart[];
  /** The attribute is a set, whose elements Terraform sorts. */
  isSet?: true;
}

export type ExpressionPart = TextPart | JsonPart;

/** An argument whose value is not in the manifest. `arguments` holds null at its path. */
export type Input = { path: AttributePath } & (
  | { from: 'reference'; reference: Reference }
  /** `concat`, or `toJson` as the pieces of its text. */
  | { from: 'concat'; parts: ExpressionPart[] }
  /** A Composition computes it from an object that does not exist yet. */
  | { from: 'unknown' }
  /** With no key, the whole Secret is the value, as a map. `generate` is `autoGeneratePassword`. */
  | ({ from: 'secret'; secret: SecretName; generate?: boolean } & Partial<SecretTemplate>)
);

export type IdPart =
  | string
  | { argument: AttributePath; lowerCase?: boolean }
  /** From `ProviderConfiguration.settings`. */
  | { setting: string }
  | { client: 'account' | 'partition' };

export interface Naming {
  /** The external name when the manifest fixes it: the annotation, or `metadata.name` where that is the default. */
  externalName?: string;
  /** Whether `crossplane.io/external-name` is set. */
  annotated: boolean;
  /** Whether only the cloud can choose the ID, so that an annotation pins the resource to one object. */
  providerAssigned: boolean;
  /** The annotation equals the one argument that finds the object, such as `identifier`, so a create would satisfy it. */
  repeatsNameArgument?: boolean;
  /** The ID that the manifest implies, with the external name filled in. Absent when it implies none. */
  impliedId?: IdPart[];
  /** A setting of another object, such as a bucket's versioning: it can be read before it is created. */
  alwaysExists?: boolean;
  /** For messages: `projects/{project}/global/networks/{external name}`. */
  idForm: string;
}

export interface ManagementPolicies {
  create: boolean;
  update: boolean;
  /** False means forget: `deletionPolicy: Orphan`, or management policies without Delete. */
  delete: boolean;
  paused: boolean;
}

export interface ManifestIdentity {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
}

/** A field of a resource that another manifest manages, as a RolePolicyAttachment does a Role's `managedPolicyArns`. */
export interface Delegation {
  /** A top-level argument. */
  field: string;
  /** The other manifest, for messages. */
  to: string;
  /** Its item of a list, under the list's attribute names. The attribute `''` is a scalar item. */
  item?: { values: JsonObject; inputs: Input[] };
}

/** A field that sets nothing: a Ref or Selector that another field overrides, or an empty list of blocks. */
export interface IgnoredField {
  /** The argument that it would set. */
  path: AttributePath;
  kind: 'ref' | 'selector' | 'empty-blocks';
  /** The field's name in the manifest. */
  name: string;
  line: number;
  /** The name of the field that overrides it. */
  overriddenBy?: string;
  /** The names or labels that a Ref or Selector has. */
  content?: string;
  /** What a Ref or Selector would resolve to. */
  values?: Array<string | Reference>;
}

export interface Resource extends ManifestIdentity, SourceLocation {
  /** `aws_vpc.main`. The same for every API version, shape and file of a manifest, and unique in its stack. */
  address: string;
  type: string;
  /** The alias of its provider configuration in `Stack.providers`. */
  provider: string;
  /** Under Terraform's names and types; every block is an array of objects. Strings are literal. */
  arguments: JsonObject;
  inputs: Input[];
  /** Every resource that it refers to or uses, whether or not an input reads from it. */
  dependsOn: ResourceAddress[];
  /** Paths that only `initProvider` sets, and those of `ignoreChanges`. */
  createOnly: AttributePath[];
  /** From the annotation `sailplane.io/ignore-changes`. `field` is the path in the manifest's spelling. */
  ignoreChanges?: Array<{ path: AttributePath; field: string }>;
  delegations?: Delegation[];
  ignoredFields?: IgnoredField[];
  /** The line of each field, by its Terraform path joined with dots. */
  lines: Record<string, number>;
  /** The file of each field that comes from another file than the manifest, such as a patch. Keyed like `lines`. */
  files?: Record<string, string>;
  /** The entry point that rendered it. Absent for a manifest that is applied as it is written. */
  renderedBy?: string;
  /** The names of the Flux variables that were substituted in its manifest. */
  variables?: string[];
  /** A digest of the manifest and the files that it reads, to which approvals bind. Absent if its file is its only input. */
  renderDigest?: string;
  /** The files whose text `fromFile` has put in its arguments. */
  textFiles?: string[];
  /** Its address in the namespace `default`, if only its entry point gives it another namespace. */
  defaultAddress?: string;
  naming: Naming;
  policy: ManagementPolicies;
  /** Crossplane's three tags, not yet in `arguments`. Absent for a type with no AWS `tags` map. */
  defaultTags?: Record<string, string>;
  /** Whether deleting it loses data: a database, bucket, volume, key. */
  holdsData: boolean;
  /** Why it may not be deleted: a `Usage` with only a reason. */
  protectedBy?: string;
  connectionSecret?: ConnectionSecret;
  /** Its address under the name in the `sailplane.io/renamed-from` annotation. */
  renamedFrom?: string;
  /** From the annotation `sailplane.io/replace-order`. Absent means that the planner chooses. */
  replaceOrder?: 'create-first' | 'delete-first';
  /** The value of the annotation `sailplane.io/replace-trigger`. */
  replaceTrigger?: string;
  /** The claim or XR in Git that composes it. */
  composite?: ObjectName;
  composition?: CompositionRecord;
  /** It is previewed, and is applied only once it has been composed again with the object of this address. */
  waitsFor?: string;
}

/** A claim or an XR in Git. Its resources are in `Stack.resources`. */
export interface Composite extends ObjectName, SourceLocation {
  /** With `incomplete`, further resources may appear. With `failed`, it has none. Only `complete` allows deletes. */
  status: 'complete' | 'incomplete' | 'failed';
  /** None of its resources is deleted, and its `secrets` are not written. */
  isPaused?: true;
  /** The `formatManifestName` of each existing resource that `skipKinds` leaves out. These are not deleted. */
  retainedNames?: string[];
  /** The UID in the records of its resources, including those under an earlier name or in an earlier stack. */
  recordedUid?: string;
  /** The name of the Composition that it selects. */
  composition?: string;
  inputDigests?: string[];
  /** The address of one of its resources that can be created now, if there is one. */
  nextAddress?: string;
  /** Whether it computes values from attributes, or branches on them. A plan cannot follow a new object through that. */
  readsValues?: boolean;
  /** Unless it is complete: the kinds of its existing resources that the stack therefore lacks. */
  missingKinds?: string[];
  /** An error here stops only this composite. */
  problems: Diagnostic[];
  /** Its connection secrets, and the Secrets that it composes. A null value is not known yet. */
  secrets: Array<SecretName & { data: Record<string, TextPart[] | null> }>;
}

/** A file that a provider reads from its working directory. */
export interface LocalFile {
  /** The relative path that an argument has as its value. */
  name: string;
  /** The directory that it is a zip of. Without it, the file is a copy of its only entry. */
  directory?: string;
  entries: Array<{ path: string; blob: string; size: number; isExecutable?: true }>;
}

export interface Stack {
  /** `default`, or the path of its directory. */
  name: string;
  mode: 'apply' | 'observe';
  drift: 'report' | 'heal';
  /** The stacks that its references may look in. */
  uses: string[];
  /** The stacks that apply each commit first. */
  after?: string[];
  /** Globs over the tag and label keys that other tools own. */
  ignoreTags?: string[];
  /** By address; dependencies come before their dependents. */
  resources: Resource[];
  /** Dependencies first. No `dependsOn` names one: only references do. Absent if the stack has none. */
  dataSources?: Resource[];
  /** By alias. */
  providers: Record<string, ProviderConfiguration>;
  /** Secret manifests in the tree that this stack uses, by `namespace/name`. */
  secrets: Record<string, Record<string, string>>;
  /** An error here stops the whole stack. */
  problems: Diagnostic[];
  composites?: Composite[];
  localFiles?: LocalFile[];
}

export interface SkippedFile {
  file: string;
  /** `unsupported` (Compositions and claims) makes a check neutral when the file changed. */
  reason: 'other' | 'excluded' | 'unsupported';
  /** Excluded not by a setting, but because no stack or no active entry point has its managed resources. */
  outsideStacks?: true;
  detail: string;
}

export interface Repository {
  /** A stack comes after those in its `uses` and `after`. */
  stacks: Stack[];
  /** Diagnostics that belong to no single stack. An error here stops every stack. */
  problems: Diagnostic[];
  skipped: SkippedFile[];
  /** Resolves a stored provider configuration against the current tree, for resources whose manifest was removed. */
  rebind(binding: ProviderConfiguration, stack: string): ProviderConfiguration | undefined;
  /** The Secret manifest of that name, if the tree has one. */
  secret(name: SecretName, stack: string): Record<string, string> | undefined;
}

export interface SourceFile {
  /** From the root, with forward slashes. */
  path: string;
  content: Uint8Array;
  /** The file is already rendered, and takes the place of every other source of its stack. */
  replacesStack?: true;
}

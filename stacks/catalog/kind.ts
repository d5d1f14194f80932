/** What a provider's schema cannot tell about a Crossplane kind. Paths are Terraform's, dotted, with no indices. */
export interface Kind {
  /** The cluster-scoped group: `ec2.aws.upbound.io`. The namespaced (`.m.`) group has the same kind. */
  group: string;
  kind: string;
  /** Every cluster-scoped version that any release has had. */
  versions: string[];
  /** The versions in the namespaced group; empty when the kind is not in it. */
  namespacedVersions: string[];
  type: string;
  naming: KindNaming;
  references: KindReference[];
  /** `field` is the manifest's own name for the last step of `path`: `passwordSecretRef`. */
  secrets: Array<{ path: string; field: string }>;
  /** Manifest paths (camel case) that are accepted and never reach Terraform: `defaultAction.index`. */
  inert: string[];
  /** Manifest paths whose Terraform name is another word, in the versions given: rds `name` is `db_name`. */
  renames: Array<{ field: string; to: string; versions?: string[] }>;
  /** Arguments that another kind manages, and that a manifest cannot set. */
  readOnly: string[];
  /** Whether `forProvider.region` is required, as it picks the client's region. */
  requiresRegion: boolean;
  /** Whether Crossplane adds its three tags. */
  defaultTags: boolean;
  /** The attributes that Crossplane writes to the connection secret under `attribute.`: `user.*.password`. */
  connectionAttributes: string[];
  /**
   * The other keys of the connection secret. In a key, the nth `*` is the list index that the nth `*` of the attribute
   * path matched, and `#` is that index plus one.
   */
  connectionKeys: Record<string, ConnectionValue>;
}

export type ConnectionValue =
  /** An attribute path: `server_ca_cert.0.cert`, `instances.*.endpoints.*`. */
  | string
  /** Text with `{attribute}` placeholders. */
  | { template: string }
  /** The path of a base64 attribute, which is written decoded. */
  | { base64: string }
  | { generator: 'gke-kubeconfig' };

export interface KindNaming {
  providerAssigned: boolean;
  defaultsToMetadataName: boolean;
  /** The argument that receives the external name, after `namePrefix` (`alias/`). */
  nameArgument?: string;
  namePrefix?: string;
  /**
   * The ID, over `{external_name}`, `{param.x}`, `{param.x:lower}`, `{param.x.0.y}`, `{provider.x}`,
   * `{client.account_id}` and `{client.partition}`. `{param.x|param.y|provider.x}` is the first that is set, and a last
   * choice of `=text` is that text: `{param.path|=/}`. Absent when only code can build it.
   */
  id?: string;
  /**
   * An ID that import accepts, over the same placeholders, and used instead of `id` when the manifest fills them all.
   * For a provider-assigned kind whose arguments still identify the object, such as an SQS queue or an RDS instance,
   * and for a kind whose parent can be given by either of two arguments.
   */
  lookupId?: string;
  /**
   * A setting of another object or of the account, such as a bucket's versioning. An import finds it even if nobody
   * ever set it, so finding it proves nothing; a create only writes the setting, so it can be repeated.
   */
  alwaysExists?: true;
  /**
   * For a kind that Crossplane first named after `metadata.name`, and now identifies by the cloud's ID: a regular
   * expression that matches such an ID. See `selectNaming` in `naming-rule.ts`.
   */
  assignedIdPattern?: string;
}

export interface KindReference {
  path: string;
  /** The manifest's names for the sibling fields: `subnetIdRefs`, `subnetIdSelector`. */
  ref: string;
  selector: string;
  many: boolean;
  toGroup: string;
  toKind: string;
  /** The attribute to read from the target. Absent means its external name. */
  attribute?: string;
  stripPrefix?: string;
  addPrefix?: string;
  /** When only some versions have it; `m/v1beta1` is a namespaced one. */
  versions?: string[];
}

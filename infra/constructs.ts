/** The only module in `infra/` that imports cdktf. Its generic classes avoid the large prebuilt provider bindings. */
import { TerraformProvider, TerraformResource, TerraformStack } from 'cdktf';
import { RootConstruct } from 'constructs';

type Arguments = Record<string, unknown>;

export interface ResourceOptions {
  /** Terraform rejects any plan that would destroy the resource. */
  preventDestroy?: boolean;
  dependsOn?: Resource[];
}

class AwsProvider extends TerraformProvider {
  readonly #settings: Arguments;

  constructor(stack: TerraformStack, settings: Arguments) {
    super(stack, 'aws', {
      terraformResourceType: 'aws',
      terraformProviderSource: 'registry.terraform.io/hashicorp/aws',
      terraformGeneratorMetadata: { providerName: 'aws', providerVersionConstraint: '~> 6.46' },
    });
    this.#settings = settings;
  }

  protected override synthesizeAttributes(): Arguments {
    return this.#settings;
  }
}

export class Resource extends TerraformResource {
  readonly #arguments: Arguments;

  constructor(stack: TerraformStack, type: string, name: string, values: Arguments, options: ResourceOptions = {}) {
    super(stack, `${type}.${name}`, {
      terraformResourceType: type,
      dependsOn: options.dependsOn,
      lifecycle: options.preventDestroy ? { preventDestroy: true } : undefined,
    });
    this.#arguments = values;
    this.overrideLogicalId(name);
  }

  protected override synthesizeAttributes(): Arguments {
    return this.#arguments;
  }
}

export class AwsStack extends TerraformStack {
  constructor(providerSettings: Arguments, backend: Arguments) {
    // An `App` would create directories on disk, and only the JSON is needed.
    super(new RootConstruct(), 'foundation');
    new AwsProvider(this, providerSettings);
    this.addOverride('terraform.backend', backend);
  }

  add(type: string, name: string, values: Arguments, options?: ResourceOptions): Resource {
    return new Resource(this, type, name, values, options);
  }
}

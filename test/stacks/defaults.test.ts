import { defaultProviderVersions } from '../../stacks/terraform/providers.ts';
import { pinnedVersions } from '../../toolchain/programs.js';

test.each(['aws', 'google', 'azurerm'])('the default %s version is the one that the toolchain installs', (name) => {
  expect(defaultProviderVersions[name].version).toBe(pinnedVersions[`terraform-provider-${name}`]);
});

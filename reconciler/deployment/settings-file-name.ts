/** Separate from the settings parser, which the CLI loads only if this file exists. */
export const deploymentFileName = 'sailplane-deployment.yaml';

import { dump } from 'js-yaml';
import { getValueAt, parseDottedPath } from '../../model/attribute-path.ts';
import type { JsonObject } from '../../model/json.ts';

/** The `kubeconfig` connection detail of a `google_container_cluster`. Undefined until the cluster has an endpoint. */
export function generateGkeKubeconfig(attributes: JsonObject): string | undefined {
  const readString = (path: string): string | undefined => {
    const value = getValueAt(attributes, parseDottedPath(path));
    return typeof value === 'string' && value !== '' ? value : undefined;
  };
  const readHost = (path: string) => readString(path)?.replace(/^https?:\/\/|\/$/g, '');
  const name = readString('name');
  const host = readHost('endpoint');
  if (name === undefined || host === undefined) return undefined;
  // The DNS endpoint presents a publicly trusted certificate, which the cluster's CA did not sign.
  const isDnsEndpoint = host === readHost('control_plane_endpoints_config.0.dns_endpoint_config.0.endpoint');
  const cluster = {
    'certificate-authority-data': isDnsEndpoint ? undefined : readString('master_auth.0.cluster_ca_certificate'),
    server: `https://${host}`,
  };
  const user = {
    'client-certificate-data': readString('master_auth.0.client_certificate'),
    'client-key-data': readString('master_auth.0.client_key'),
  };
  const config = {
    apiVersion: 'v1',
    clusters: [{ cluster, name }],
    contexts: [{ context: { cluster: name, user: name }, name }],
    'current-context': name,
    kind: 'Config',
    users: [{ name, user }],
  };
  return dump(config, { lineWidth: -1, seqNoIndent: true });
}

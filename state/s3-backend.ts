import type { JsonObject } from '../model/json.ts';

export interface Endpoints {
  s3?: string;
  dynamodb?: string;
}

/** Builds Terraform's `backend` block for S3, also for a custom endpoint. */
export function buildS3BackendBlock(settings: JsonObject, { s3, dynamodb }: Endpoints): JsonObject {
  if (!s3) return { s3: settings };
  return {
    s3: {
      ...settings,
      endpoints: { s3, ...(dynamodb && { dynamodb }) },
      use_path_style: true,
      // These checks would call AWS itself, not the endpoint.
      skip_credentials_validation: true,
      skip_requesting_account_id: true,
      skip_metadata_api_check: true,
    },
  };
}

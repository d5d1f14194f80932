import { StoreError } from '../errors.ts';

interface RequestTarget {
  Bucket?: string;
  TableName?: string;
  RequestItems?: Record<string, unknown>;
}

/** Middleware for S3 and DynamoDB, whose own errors name neither the bucket nor the table. */
export function wrapMissingResourceErrors(getRegion: () => Promise<string>) {
  return <Request extends { input: object }, Output>(next: (request: Request) => Promise<Output>) =>
    (request: Request): Promise<Output> =>
      next(request).catch(async (error: Error) => {
        if (error.name !== 'NoSuchBucket' && error.name !== 'ResourceNotFoundException') throw error;
        const { Bucket, TableName, RequestItems = {} } = request.input as RequestTarget;
        const cause = Bucket
          ? `The state bucket ${Bucket} does not exist`
          : `The DynamoDB table ${TableName ?? Object.keys(RequestItems).join(', ')}, which the state bucket needs, ` +
            `does not exist in ${await getRegion()}`;
        throw new StoreError(
          'store-missing',
          `${cause}. Check SAILPLANE_STATE_BUCKET, the AWS region and the account. If they are right, run ` +
            '`sailplane deploy`, which creates the bucket and its tables.',
        );
      });
}

import { startHttpServer } from './server.ts';

const ATTRIBUTE_READERS = {
  AccessKeyId: ({ userIdentity }) => userIdentity.accessKeyId,
  EventName: ({ eventName }) => eventName,
  ReadOnly: ({ readOnly }) => String(readOnly),
  ResourceName: ({ resources }) => resources?.[0].ARN,
  // For a role, it is the session name.
  Username: ({ userIdentity }) => userIdentity.userName ?? userIdentity.arn?.split(/[:/]/).at(-1),
};

/**
 * Serves `records`, which are in time order, through LookupEvents, and serves AssumeRole. `getError` may return the
 * name of an error for a lookup. With `isRateLimited`, a region throttles the third request within a second.
 */
export async function startCloudTrail(records, { getError, isRateLimited } = {}) {
  const lookups = [];
  const roleRequests = [];
  const { url } = await startHttpServer(({ headers, body }, response) => {
    const [, accessKey, region, service] = /Credential=(\w+)\/\d+\/([\w-]+)\/(\w+)/.exec(headers.authorization);
    if (service === 'sts') {
      roleRequests.push(Object.fromEntries(new URLSearchParams(body)));
      return response.end(`<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASSUMED</AccessKeyId>
        <SecretAccessKey>test</SecretAccessKey></Credentials></AssumeRoleResult></AssumeRoleResponse>`);
    }
    const { LookupAttributes: attributes = [], StartTime, EndTime, MaxResults = 50, NextToken = 0 } = JSON.parse(body);
    const lookup = { accessKey, region, attributes, offset: Number(NextToken), time: performance.now() };
    const recentLookups = lookups.filter((other) => other.region === region && other.time > lookup.time - 1000);
    const isThrottled = isRateLimited && recentLookups.filter(({ error }) => !error).length >= 2;
    lookup.error = isThrottled ? 'ThrottlingException' : getError?.(lookup);
    if (attributes.length > 1 || MaxResults > 50) lookup.error = 'InvalidLookupAttributesException';
    lookups.push(lookup);
    if (lookup.error) return response.writeHead(400).end(JSON.stringify({ __type: lookup.error, message: 'Rejected' }));

    const getSeconds = ({ eventTime }) => Date.parse(eventTime) / 1000;
    const matchingRecords = records
      .filter(
        (record) => record.awsRegion === region && getSeconds(record) >= StartTime && getSeconds(record) <= EndTime,
      )
      .filter((record) =>
        attributes.every((item) => ATTRIBUTE_READERS[item.AttributeKey](record) === item.AttributeValue),
      )
      .reverse();
    const endOffset = lookup.offset + MaxResults;
    return {
      Events: matchingRecords.slice(lookup.offset, endOffset).map((record) => ({
        EventId: record.eventID,
        EventTime: getSeconds(record),
        CloudTrailEvent: JSON.stringify(record),
      })),
      NextToken: endOffset < matchingRecords.length ? String(endOffset) : undefined,
    };
  });
  const env = {
    AWS_ENDPOINT_URL: url,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'OWN',
    AWS_SECRET_ACCESS_KEY: 'test',
  };
  return { env, lookups, roleRequests };
}

/** Parses a provider's debug log into events. The log contains secrets, so only the cloud's errors are retained. */

export type LogEvent =
  | { kind: 'call'; callId: string; rpc: string; type: string }
  /** `callId` is absent if the provider's log does not correlate requests with calls. */
  | { kind: 'request'; callId?: string; operation: string; writes: boolean }
  | { kind: 'response'; callId?: string; operation: string; status: number; reason?: string }
  /** The error reason of the last response, when it is logged on a later line. */
  | { kind: 'reason'; callId?: undefined; reason: string };

/** Enables the log lines that are parsed here, and as few others as possible. */
export function getLogEnvironment(providerName: string): Record<string, string> {
  return {
    TF_LOG: 'debug',
    TF_LOG_SDK: 'off',
    // `trace` logs five lines per call, one with the call ID. Only the AWS providers log that ID on their requests.
    TF_LOG_SDK_PROTO: providerName.startsWith('aws') ? 'trace' : 'off',
    [`TF_LOG_PROVIDER_${providerName.toUpperCase().replaceAll('-', '_')}`]: 'debug',
  };
}

const awsReadOperation = /(^|\/)(Get|List|Describe|Head|BatchGet|Search|Lookup|AssumeRole)[^/]*$/;
const dumpStart = /\[DEBUG\] .* (Request|Response)( Details| for \S+)?: *$/;
/** Azure's client dumps only the first request and the last response. It logs this line for each retry. */
const retryNotice = /\[DEBUG\] ([A-Z]+) https?:\S+(?: \(status: (\d{3})\))?: retrying in /;
const plainLogLine = /^[\d/:. ]*\[[A-Z]+\] /;
const maxErrorBodyLength = 8_000;
const maxReasonLength = 600;

/** Returns a function to call with each line. */
export function createLogParser(emit: (event: LogEvent) => void): (line: string) => void {
  const parseDumpLine = createHttpDumpParser(emit);
  return (line) => {
    if (!line.startsWith('{"@')) return parseDumpLine(line);
    const start = line.indexOf('"@message":"') + '"@message":"'.length;
    if (line.startsWith('Received request"', start)) {
      const [callId, rpc] = [readJsonField(line, 'tf_req_id'), readJsonField(line, 'tf_rpc')];
      const type = readJsonField(line, 'tf_resource_type') ?? readJsonField(line, 'tf_data_source_type') ?? '';
      if (callId && rpc) emit({ kind: 'call', callId, rpc, type });
    } else if (line.startsWith('HTTP Request Sent"', start)) {
      const operation = readJsonField(line, 'rpc.method') ?? '';
      const writes = operation ? !awsReadOperation.test(operation) : isWriteMethod(readJsonField(line, 'http.method'));
      emit({ kind: 'request', callId: readJsonField(line, 'tf_req_id'), operation, writes });
    } else if (line.startsWith('HTTP Response Received"', start)) {
      const status = Number(readJsonField(line, 'http.status_code'));
      const reason =
        status >= 400
          ? extractErrorReason(
              readJsonField(line, 'http.response.body') ?? '',
              readJsonField(line, 'http.response.header.x_amzn_errortype'),
            )
          : undefined;
      emit({
        kind: 'response',
        callId: readJsonField(line, 'tf_req_id'),
        operation: readJsonField(line, 'rpc.method') ?? '',
        status,
        reason,
      });
    }
  };
}

/** One field of a JSON line, without parsing the rest, which may hold a large body. */
function readJsonField(line: string, name: string): string | undefined {
  const index = line.lastIndexOf(`"${name}":`);
  if (index < 0) return undefined;
  const token = /^(?:"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*"|\d+)/i.exec(
    line.substr(index + name.length + 3, maxErrorBodyLength),
  );
  return token?.[0].replace(/^"|"$/g, '').replace(/\\(u....|.)/g, (escaped) => JSON.parse(`"${escaped}"`));
}

function isWriteMethod(method: string | undefined): boolean {
  return method !== 'GET' && method !== 'HEAD';
}

/** The Google and Azure providers print whole HTTP messages, over many lines. */
function createHttpDumpParser(emit: (event: LogEvent) => void): (line: string) => void {
  let expectsFirstLine = false;
  let errorBody: string | undefined;
  return (line) => {
    if (plainLogLine.test(line)) {
      expectsFirstLine = dumpStart.test(line);
      errorBody = undefined;
      const [, method, status] = retryNotice.exec(line) ?? [];
      if (status) emit({ kind: 'response', operation: '', status: Number(status) });
      if (method) emit({ kind: 'request', operation: '', writes: isWriteMethod(method) });
    } else if (expectsFirstLine) {
      const method = /^([A-Z]+) \S+ HTTP\//.exec(line)?.[1];
      const status = Number(/^HTTP\/[\d.]+ (\d{3})/.exec(line)?.[1]);
      expectsFirstLine = !method && !status;
      if (method) emit({ kind: 'request', operation: '', writes: isWriteMethod(method) });
      if (status) emit({ kind: 'response', operation: '', status });
      if (status >= 400) errorBody = '';
    } else if (errorBody !== undefined && errorBody.length < maxErrorBodyLength) {
      errorBody += line;
      const reason = /"(code|message|status)"/.test(line) && extractErrorReason(errorBody);
      if (reason) emit({ kind: 'reason', reason });
    }
  };
}

/** The code and message in an error's XML or JSON body. */
function extractErrorReason(body: string, typeHeader?: string): string | undefined {
  const find = (names: string): string | undefined => {
    const match = new RegExp(`<(?:${names})>([^<]*)<|"(?:${names})"\\s*:\\s*"((?:[^"\\\\]|\\\\.)*)"`, 'i').exec(body);
    return match?.[1]?.replace(/&(#\d+|\w+);/g, decodeXmlEntity) ?? match?.[2]?.replace(/\\(["\\/])/g, '$1');
  };
  const code = (find('code|__type|errorCode|status') ?? typeHeader)?.replace(/^.*#|:http.*$/g, '');
  return [code, find('message')].filter(Boolean).join(': ').slice(0, maxReasonLength) || undefined;
}

function decodeXmlEntity(entity: string, name: string): string {
  const named: Record<string, string> = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'" };
  return name.startsWith('#') ? String.fromCharCode(Number(name.slice(1))) : (named[name] ?? entity);
}

// Loads a function's bundle as Lambda does, hands it one event, and prints its reply last.
const [bundle = '', event = ''] = process.argv.slice(2);
const { handler } = await import(bundle);
const reply = await handler(JSON.parse(event), { awsRequestId: 'benchmark', getRemainingTimeInMillis: () => 15_000 });
process.stdout.write(`\n${JSON.stringify(reply)}`, () => process.exit());

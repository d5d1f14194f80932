/** The output directory. It accumulates the results of several invocations while their conditions are the same. */
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { renderChart } from './chart.ts';
import type { BenchmarkResult } from './measure.ts';
import { renderDetails, renderSummary } from './table.ts';

interface SavedResults {
  conditions: string;
  /** By workload, then by latency. */
  results: Record<string, Record<number, BenchmarkResult>>;
}

/** A result replaces the one for its workload and latency. `workloadOrder` sorts the output. */
export async function saveResult(
  directory: string,
  { conditions, workloadOrder }: { conditions: string; workloadOrder: string[] },
  workload: string,
  result: BenchmarkResult,
): Promise<void> {
  const file = join(directory, 'results.json');
  const previous: SavedResults | undefined = existsSync(file) ? JSON.parse(await readFile(file, 'utf8')) : undefined;
  const results = previous?.conditions === conditions ? previous.results : {};
  results[workload] = { ...results[workload], [result.latencyMs]: result };

  const all = workloadOrder.flatMap((name) => Object.values(results[name] ?? {}));
  await mkdir(directory, { recursive: true });
  await writeFile(file, JSON.stringify({ conditions, results }));
  await writeFile(
    join(directory, 'results.md'),
    [conditions, renderSummary(all), ...all.map(renderDetails)].join('\n'),
  );
  await writeFile(join(directory, 'chart.svg'), renderChart(all));
}

import type { Database } from './database.ts';
import { nothing, type Sql, sql } from './statement.ts';

const pageRows = 1_000;
const pageBytes = 8 * 2 ** 20;
const longestList = 8_000;

/**
 * The ids of a destination's rows, oldest first, in pages.
 *
 * A cursor over ids would be wrong even inside one pass: a transaction that commits between two pages can have one row
 * behind the cursor and the next row of that key ahead of it. So ids are listed in one snapshot, always from the oldest,
 * and those already given are passed over. Each list must step over the dead rows before it, so lists grow long.
 */
export async function* pass(
  { dialect, tables, runner }: Database,
  destination: string,
  filter: Sql = nothing,
): AsyncGenerator<number[]> {
  const rows = sql`${tables('outbox')} ${dialect.inOrder} WHERE destination = ${destination}`;
  let given = new Set<number>();
  let bound: Sql | undefined;
  for (let length = pageRows; ; length = Math.min(length * 8, longestList)) {
    const limit = given.size + length;
    const listed = await runner.read(
      sql`SELECT id, size FROM ${rows} ${filter} ${bound ?? nothing} ORDER BY id LIMIT ${limit}`,
    );
    const isLast = listed.length < limit;
    if (!isLast && !bound) {
      const [newest] = await runner.read(sql`SELECT id FROM ${rows} ORDER BY id DESC LIMIT 1`);
      bound = sql`AND id <= ${Number(newest?.id ?? 0)}`;
    }

    const ids = listed.map(({ id }) => Number(id));
    let page: number[] = [];
    let bytes = 0;
    for (const [index, id] of ids.entries()) {
      if (given.has(id)) continue;
      page.push(id);
      bytes += Number(listed[index]!.size);
      if (page.length < pageRows && bytes < pageBytes) continue;
      yield page;
      page = [];
      bytes = 0;
    }
    if (page.length > 0) yield page;
    if (isLast) return;

    // Those that were not listed again have been removed, unless late commits pushed them past the list's end.
    const end = ids.at(-1)!;
    given = new Set([...ids, ...given.values().filter((id) => id > end)]);
  }
}

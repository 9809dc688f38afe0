// An agent works on an order whose id has more digits than a JavaScript number holds.
import assert from "node:assert/strict";
import { Agent } from "./agent.js";

const [url, id] = process.argv.slice(2);

for (const mode of ["auto", "legacy"] as const) {
  const agent = await Agent.connect(url, "alice@globex", mode);
  const { rows } = await agent.ok("list", { status: "pending" });
  const key = { id: rows.at(-1).row.id };
  assert.equal(key.id, id);

  const { version, row } = await agent.ok("get", { key });
  const updated = await agent.ok("update", { key, version, changes: { total_cents: row.total_cents + 1 } });
  assert.deepEqual([updated.row.id, updated.row.total_cents], [id, row.total_cents + 1]);
  const { entries } = await agent.ok("history", { key });
  assert.deepEqual([entries[0].version_after, entries[0].columns.includes("total_cents")], [updated.version, true]);

  // As a number, it has been rounded to another row's id.
  await agent.fails("invalid", "get", { key: { id: Number(id) } });
  await agent.close();
}

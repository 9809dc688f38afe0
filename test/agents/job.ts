// Two agents see an order through. A line "approve ID" or "reject ID" asks for a person.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { Agent } from "./agent.js";

const url = process.argv[2];
const alice = await Agent.connect(url, "alice", "auto");
const bob = await Agent.connect(url, "bob", "legacy");
// She has the same name as one of them, and another tenant.
const stranger = await Agent.connect(url, "alice@globex", "auto");

// Create, once, and list in pages.
const order = { values: { total_cents: 30_000 }, idempotency_key: "order-1" };
const made = await alice.ok("create", order);
const key = { id: made.row.id };
assert.deepEqual(await alice.ok("create", order), { ...made, replayed: true, committed_version: made.version });
const first = await bob.ok("list", { status: "pending", limit: 3 });
const second = await bob.ok("list", { status: "pending", limit: 3, cursor: first.next_cursor });
assert.deepEqual([...first.rows, ...second.rows].map((item) => item.row.id), [101, 102, 103, key.id]);
assert.equal(second.next_cursor, undefined);

// Bob waits for the row while Alice approves it, as a client in strict mode would.
const woken = bob.ok("wait", { key, version: made.version });
const approved = await alice.ok("update", { key, version: made.version, changes: { status: "approved", total_cents: null }, clear: null });
assert.equal(approved.row.total_cents, 30_000);
assert.deepEqual(await woken, { ...approved, changed: true });

const conflict = await bob.fails("conflict", "update", { key, version: made.version, changes: { status: "cancelled" } });
assert.deepEqual([conflict.changed, conflict.writes[0].actor.id, conflict.next_states.sort()], [["status"], "alice", ["cancelled", "shipped"]]);

// Bob claims the order and dies. Alice gets it when his lease has run out.
const dead = spawnSync(process.execPath, [fileURLToPath(new URL("dies.js", import.meta.url)), url], { encoding: "utf8" });
assert.equal(dead.signal, "SIGKILL", dead.stderr);
const lost = JSON.parse(dead.stdout);
const request = { status: "approved", idempotency_key: "alice-1", wait_seconds: 20 };
const claim = await alice.ok("claim", request);
const { lease } = claim;
assert.deepEqual([lost.row.id, claim.row.id, claim.unfinished], [key.id, key.id, 1]);
assert.equal((await alice.ok("claim", request)).lease, lease);
await bob.fails("nothing_to_claim", "claim", { status: "approved", idempotency_key: "bob-2" });
await bob.fails("lease_lost", "update", { key, version: claim.version, changes: { status: "cancelled" }, lease: lost.lease });
await bob.fails("lease_lost", "renew", { lease });
await alice.ok("renew", { lease });

// A large discount is held.
const discount = { key, input: { cents: 9_000 }, idempotency_key: "discount-1", reason: "A loyal customer.", lease };
const held = await alice.fails("needs_review", "discount", discount);
const { review_id } = held;
assert.deepEqual(held.rules, ["large discount"]);
assert.match(held.message, /orders_review/);

// The other tenant sees none of it.
await stranger.fails("lease_lost", "renew", { lease });
assert.deepEqual(await stranger.ok("list", { status: "approved" }), { rows: [] });
await stranger.fails("not_found", "get", { key });
await stranger.fails("not_found", "history", { key });
await stranger.fails("not_found", "wait", { key, version: 0 });
await stranger.fails("not_found", "review", { review_id });
await stranger.fails("not_found", "discount", { ...discount, lease: null });
await stranger.fails("nothing_to_claim", "claim", { ...request, wait_seconds: 0 });
assert.notEqual((await stranger.ok("create", order)).row.id, key.id);

// Alice lets the order go while a person looks at it.
await alice.ok("release", { lease, finished: true });
assert.equal((await alice.ok("review", { review_id, wait_seconds: 0 })).state, "open");
const answer = alice.ok("review", { review_id });
console.log("approve", review_id);
assert.deepEqual(await answer, { review_id, state: "approved", rules: ["large discount"], reviewer: "ann" });
const discounted = await alice.ok("discount", { ...discount, lease: null });
assert.deepEqual([discounted.replayed, discounted.row.total_cents], [true, 21_000]);

// A second one is rejected.
const again = { key, input: { cents: 9_000 }, idempotency_key: "discount-2" };
const second_id = (await alice.fails("needs_review", "discount", again)).review_id;
console.log("reject", second_id);
assert.equal((await alice.ok("review", { review_id: second_id })).state, "rejected");
assert.equal((await alice.fails("rejected", "discount", again)).reason, "Once is enough.");

// She ships it under a new claim.
const last = await alice.ok("claim", { status: "approved", idempotency_key: "alice-2" });
const shipped = await alice.ok("update", { key, version: last.version, changes: { status: "shipped" }, lease: last.lease });
assert.deepEqual(shipped.row, { ...key, status: "shipped", total_cents: 21_000, version: shipped.version });
await alice.ok("release", { lease: last.lease, finished: true });

await Promise.all([alice.close(), bob.close(), stranger.close()]);
console.log("done");

// A generated client sees an order and a refund through. Each id has 18 digits, which is more than a
// JavaScript number holds. A line "approve ID" or "reject ID" asks for a person.
import assert from "node:assert/strict";
import { connect, fails, ok } from "./client.js";

const [url, longID] = process.argv.slice(2);
const alice = connect(url, "alice@globex");
const bob = connect(url, "bob@globex");

// The types are more than "any". This never runs.
export async function doesNotCompile() {
  const path = { id: 1 };
  // @ts-expect-error: a patch needs If-Match
  await alice.PATCH("/orders/{id}", { params: { path }, body: {} });
  // @ts-expect-error: tenant_id is not listed
  (await ok(alice.GET("/orders/{id}", { params: { path } }))).body.tenant_id;
  // @ts-expect-error: there is no such code
  await fails("unheard_of", alice.GET("/orders/{id}", { params: { path } }));
}

// Create, once.
const order = { params: { header: { "Idempotency-Key": "order" } }, body: { total_cents: 5 } };
const made = await ok(alice.POST("/orders", order));
const repeated = await ok(alice.POST("/orders", order));
assert.deepEqual([repeated.body, repeated.headers.get("Idempotent-Replayed")], [made.body, "true"]);
assert.equal(made.headers.get("Location"), `/orders/${made.body.id}`);

// List in pages of one, so that an id goes through a cursor.
const ids = [];
let cursor: string | undefined;
do {
  const page = await ok(bob.GET("/orders", { params: { query: { status: "pending", limit: 1, cursor } } }));
  ids.push(...page.body.rows.map(({ row }) => row.id));
  cursor = page.body.next_cursor;
} while (cursor);
assert.deepEqual(new Set(ids), new Set([longID, String(BigInt(longID) + 1n), made.body.id]));

// Bob waits for the listed order while Alice approves it. His own change then comes too late.
const path = { id: ids.find((id) => id === longID)! };
const read = await ok(alice.GET("/orders/{id}", { params: { path } }));
const asRead = { path, header: { "If-Match": read.etag } };
const woken = ok(bob.GET("/orders/{id}", { params: { path, query: { after: read.body.version, wait: 20 } } }));
const approved = await ok(alice.PATCH("/orders/{id}", { params: asRead, body: { status: "approved" } }));
assert.deepEqual(approved.body, { ...read.body, id: longID, status: "approved", version: approved.body.version });
assert.deepEqual((await woken).body, approved.body);
const stale = await fails("precondition_failed", bob.PATCH("/orders/{id}", { params: asRead, body: { status: "cancelled" } }));
assert.deepEqual([stale.version, stale.next_states], [approved.body.version, ["shipped", "cancelled"]]);
const unchanged = await bob.GET("/orders/{id}", { params: { path, header: { "If-None-Match": approved.etag } } });
assert.equal(unchanged.response.status, 304);

// Alice claims it, and works under the lease.
const claim = await ok(alice.POST("/orders/claim", { params: { query: { wait: 20 } }, body: { status: "approved" } }));
const lease = { "Occ-Lease": claim.body.lease };
assert.equal(claim.body.row.id, longID);
await fails("nothing_to_claim", bob.POST("/orders/claim", { body: { status: "approved" } }));
await ok(alice.POST("/orders/renew", { params: { header: lease } }));
await fails("lease_lost", bob.POST("/orders/{id}/discount", { params: { path, header: lease }, body: { cents: 500 } }));
await ok(alice.POST("/orders/{id}/discount", { params: { path, header: lease }, body: { cents: 500 } }));
await ok(alice.POST("/orders/release", { params: { header: lease, query: { finished: true } } }));

// A person rejects a large discount.
const discount = { params: { path, header: { "Idempotency-Key": "discount" } }, body: { cents: 9_000 } };
const heldDiscount = await fails("needs_review", alice.POST("/orders/{id}/discount", discount));
assert.equal(heldDiscount.review_url, `/orders/${longID}/reviews/${heldDiscount.review_id}`);
console.log("reject", heldDiscount.review_id);
const rejection = await ok(alice.GET("/orders/{id}/reviews/{review_id}", { params: { path: { ...path, review_id: heldDiscount.review_id! } } }));
assert.equal(rejection.body.state, "rejected");
assert.equal((await fails("rejected", alice.POST("/orders/{id}/discount", discount))).reason, "Once is enough.");

// A large value goes through an update and the history.
const raised = await ok(alice.PATCH("/orders/{id}", { params: { path, header: { "If-Match": "*" } }, body: { total_cents: path.id } }));
const { entries } = (await ok(alice.GET("/orders/{id}/history", { params: { path } }))).body;
assert.deepEqual([entries[0].version_after, entries[0].old?.total_cents, entries[0].new?.total_cents], [raised.body.version, 29_500, longID]);

// A reference leads to its row, and goes through an action and its review. A rounded one is refused.
const ticket = (await ok(alice.GET("/tickets/{id}", { params: { path } }))).body;
const customer = (await ok(alice.GET("/customers/{id}", { params: { path: { id: ticket.customer_id } } }))).body;
const input = { ticket: ticket.id, cents: 800 };
const rounded = await fails("invalid", alice.POST("/refund", { body: { ...input, ticket: Number(ticket.id) } }));
assert.match(rounded.detail, /"ticket".*rounded/);
assert.equal((await ok(alice.POST("/refund/preview", { body: input }))).body.needs_review, true);
const refund = { params: { header: { "Idempotency-Key": "refund" } }, body: input };
const review_id = (await fails("needs_review", alice.POST("/refund", refund))).review_id!;
console.log("approve", review_id);
assert.equal((await ok(alice.GET("/refund/reviews/{review_id}", { params: { path: { review_id } } }))).body.state, "approved");
const { rows } = (await ok(alice.POST("/refund", refund))).body;
const debited = rows.find((written) => written.table === "example_customers");
const paid = rows.find((written) => written.table === "example_refunds");
assert.deepEqual([debited?.row?.credit_cents, paid?.row?.ticket_id], [Number(customer.credit_cents) - 800, longID]);

await ok(alice.DELETE("/orders/{id}", { params: { path, header: { "If-Match": raised.etag } } }));
await fails("not_found", alice.GET("/orders/{id}", { params: { path } }));
console.log("done");

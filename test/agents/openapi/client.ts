// A client of the service example. Its paths and types are those that openapi-typescript has generated.
import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { components, paths } from "./generated.js";

type Problem = components["schemas"]["Problem"];
type Call<Data> = Promise<{ data?: Data; error?: Problem; response: Response }>;

export function connect(url: string, caller: string) {
  return createClient<paths>({ baseUrl: url, headers: { Authorization: `Bearer ${caller}` } });
}

// ok returns the answer to a call that must succeed.
export async function ok<Data>(call: Call<Data>) {
  const { data, error, response } = await call;
  assert.ok(response.ok, JSON.stringify(error));
  return { body: data!, etag: response.headers.get("ETag")!, headers: response.headers };
}

// fails returns the problem of a call that must fail with a code.
export async function fails(code: Problem["code"], call: Call<unknown>): Promise<Problem> {
  const { error } = await call;
  assert.equal(error?.code, code, JSON.stringify(error));
  return error!;
}

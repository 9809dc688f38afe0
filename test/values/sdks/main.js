// Changes one column of a row through each SDK, and checks that the others stay as they were.
//
//	node main.js URL ID INTEGER_COLUMN TOOLS...
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { sdks } from "./sdks.js";

const [url, id, integer, ...toolSets] = process.argv.slice(2);
const key = { id };
const client = new Client({ name: "sdks", version: "1.0.0" });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

async function read() {
  const result = await client.callTool({ name: "samples_get", arguments: { key } });
  assert.ok(!result.isError, JSON.stringify(result.content));
  return result.structuredContent;
}

for (const [sdk, call] of Object.entries(sdks)) {
  for (const toolSet of toolSets) {
    const steps = [
      { ask: { changes: { [integer]: id } }, want: { [integer]: id } },
      { ask: { clear: [integer] }, want: { [integer]: null } },
      { ask: { changes: { a_text: `${sdk} ${toolSet}` } }, want: { a_text: `${sdk} ${toolSet}` } },
      { ask: { changes: { [integer]: 0 } }, want: { [integer]: 0 } },
    ];
    for (const { ask, want } of steps) {
      const { version, row } = await read();
      console.log(sdk, toolSet, JSON.stringify(ask));
      await call({ url, client, name: `${toolSet}_update`, intent: { key, version, ...ask } });
      assert.deepEqual((await read()).row, { ...row, ...want, version: version + 1 });
    }
  }
}
await client.close();

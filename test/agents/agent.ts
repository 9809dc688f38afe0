import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport, type Tool } from "@modelcontextprotocol/client";

/** An Agent calls the tools of the service example. The SDK holds results to their schemas. */
export class Agent {
  private constructor(
    private readonly client: Client,
    readonly tools: Tool[],
  ) {}

  /** The mode "legacy" speaks the protocol of 2025, and "auto" the newest that both know. */
  static async connect(url: string, user: string, mode: "legacy" | "auto"): Promise<Agent> {
    const client = new Client({ name: "agent", version: "1.0.0" }, { versionNegotiation: { mode } });
    const requestInit = { headers: { Authorization: `Bearer ${user}` } };
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
    return new Agent(client, (await client.listTools()).tools);
  }

  async ok(verb: string, args: Record<string, unknown>): Promise<any> {
    const result = await this.client.callTool({ name: `orders_${verb}`, arguments: args });
    assert.ok(!result.isError, `${verb} failed: ${JSON.stringify(result.content)}`);
    return result.structuredContent;
  }

  async fails(code: string, verb: string, args: Record<string, unknown>): Promise<any> {
    const result = await this.client.callTool({ name: `orders_${verb}`, arguments: args });
    const [content] = result.content;
    assert.ok(result.isError && content.type === "text", `${verb} did not fail: ${JSON.stringify(result.content)}`);
    const failure = JSON.parse(content.text);
    assert.equal(failure.error, code, content.text);
    return failure;
  }

  close(): Promise<void> {
    return this.client.close();
  }
}

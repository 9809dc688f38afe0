// Each function takes the tools of an MCP server through an SDK's converter, and then makes one
// call through that SDK, as the model that got the converted tools would write it.
import assert from "node:assert/strict";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAI } from "@ai-sdk/openai";
import { GoogleGenAI, mcpToTool } from "@google/genai";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import { ChatGoogle } from "@langchain/google";
import { loadMcpTools } from "@langchain/mcp-adapters";
import { getAllMcpTools, MCPServerStreamableHttp, RunContext, setTracingDisabled } from "@openai/agents-core";
import { generateText } from "ai";
import { checkForGemini, checkForOpenAI, partsOf, withMockAPI, write } from "./model.js";

setTracingDisabled(true);
const apiKey = "unused";

async function openAIAgents({ url, name, intent }, convertSchemasToStrict) {
  const server = new MCPServerStreamableHttp({ url });
  await server.connect();
  const tools = await getAllMcpTools({ mcpServers: [server], convertSchemasToStrict });
  tools.forEach(checkForOpenAI);
  const tool = tools.find((t) => t.name === name);
  // The SDK gives up on strict mode for a tool that takes any document, and should for no other.
  const takesAnyDocument = [...partsOf(tool.parameters.properties.changes)].some((part) => part.additionalProperties);
  assert.equal(tool.strict, convertSchemasToStrict && !takesAnyDocument);
  await tool.invoke(new RunContext(), JSON.stringify(write(tool.parameters, intent)));
  await server.close();
}

/** OpenAI's Agents SDK for Python makes every property required, and adds no null. */
async function requireAll({ client, name, intent }) {
  const { tools } = await client.listTools();
  const schema = structuredClone(tools.find((t) => t.name === name).inputSchema);
  for (const part of partsOf(schema)) {
    if (part.properties) part.required = Object.keys(part.properties);
  }
  await client.callTool({ name, arguments: write(schema, intent) });
}

async function vercel({ url, name, intent }, modelAt) {
  const client = await createMCPClient({ transport: { type: "http", url } });
  const tools = await client.tools();
  await withMockAPI(name, intent, (baseURL) => generateText({ model: modelAt(baseURL), tools, prompt: "Go.", maxRetries: 0 }));
  await client.close();
}

/** LangChain checks a call against the server's own schema before it sends it. */
async function langChain({ client, name, intent }, convert, check) {
  const tools = await loadMcpTools("samples", client);
  const converted = convert(tools);
  converted.forEach(check);
  const { parameters } = converted.find((t) => t.name === name);
  await tools.find((t) => t.name === name).invoke(write(parameters, intent));
}

const toOpenAI = (tools) => tools.map((tool) => convertToOpenAITool(tool).function);
const toGemini = (tools) => new ChatGoogle({ model: "gemini-2.5-flash", apiKey }).invocationParams({ tools }).tools[0].functionDeclarations;

function google({ client, name, intent }) {
  return withMockAPI(name, intent, (baseUrl) => {
    const { models } = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl } });
    return models.generateContent({ model: "gemini-2.5-flash", contents: "Go.", config: { tools: [mcpToTool(client)] } });
  });
}

export const sdks = {
  "OpenAI Agents": (call) => openAIAgents(call, false),
  "OpenAI Agents, strict": (call) => openAIAgents(call, true),
  "every property required": requireAll,
  "Vercel AI for OpenAI": (call) => vercel(call, (baseURL) => createOpenAI({ apiKey, baseURL })("gpt-5")),
  "Vercel AI for Gemini": (call) => vercel(call, (baseURL) => createGoogleGenerativeAI({ apiKey, baseURL })("gemini-2.5-flash")),
  "LangChain for OpenAI": (call) => langChain(call, toOpenAI, checkForOpenAI),
  "LangChain for Gemini": (call) => langChain(call, toGemini, checkForGemini),
  "Google Gen AI": google,
};

// A stand-in for the APIs of models. It refuses the tools that they are known to refuse, and
// writes a call as a model does that must keep to the schema it was given.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Yields a schema and each one inside it. */
export function* partsOf(schema) {
  yield schema;
  for (const child of [...(schema.anyOf ?? []), ...Object.values(schema.properties ?? {}), schema.items]) {
    if (child) yield* partsOf(child);
  }
}

export function checkForOpenAI({ name, parameters, strict }) {
  assert.match(name, /^[\w-]{1,64}$/);
  assert.ok(parameters.type === "object" && parameters.properties, name);
  for (const part of partsOf(parameters)) {
    const where = `${name}: ${JSON.stringify(part)}`;
    if (part.type === "array") assert.ok(part.items, where);
    if (strict) assert.ok(part.type || part.anyOf, where);
    if (strict && part.type === "object") {
      assert.equal(part.additionalProperties, false, where);
      assert.deepEqual(part.required.toSorted(), Object.keys(part.properties).toSorted(), where);
    }
  }
}

export function checkForGemini({ name, parameters }) {
  assert.match(name, /^[A-Za-z_][\w.:-]{0,63}$/);
  for (const argument of Object.keys(parameters.properties)) assert.match(argument, /^[A-Za-z_]\w{0,63}$/);
  for (const part of partsOf(parameters)) {
    const where = `${name}: ${JSON.stringify(part)}`;
    if (part.anyOf) assert.deepEqual(Object.keys(part), ["anyOf"], where);
    else assert.equal(typeof part.type, "string", where);
    if (part.type === "array") assert.ok(part.items, where);
    for (const value of part.enum ?? []) assert.ok(typeof value === "string" && value !== "", where);
  }
}

const fillers = { integer: 0, number: 0, string: "", boolean: false, array: [] };

/** Returns what a model sends if it means `intent`, and must add whatever the schema requires. */
export function write(schema, intent) {
  const choices = schema.anyOf?.flatMap((choice) => choice.anyOf ?? [choice]) ?? [schema];
  const allows = (type) => choices.some((choice) => [choice.type].flat().includes(type));
  if (intent === undefined && allows("null")) return null;

  if (allows("object")) {
    const { properties = {}, required = [] } = choices[0];
    const names = new Set([...required, ...Object.keys(intent ?? {})]);
    return Object.fromEntries([...names].map((name) => [name, write(properties[name], intent?.[name])]));
  }
  if (intent === undefined) return choices[0].enum?.[0] ?? fillers[choices[0].type];
  const mustDropQuotes = typeof intent === "string" && !allows("string");
  return mustDropQuotes ? Number(intent) : intent;
}

/**
 * Serves OpenAI's Responses and Gemini's generateContent on loopback while `use` runs. The first
 * request is answered with a call of the tool, and any other with a text.
 */
export async function withMockAPI(toolName, intent, use) {
  let hasCalled = false;
  const callOf = (tools, check) => {
    tools.forEach(check);
    if (hasCalled) return undefined;
    hasCalled = true;
    return write(tools.find((tool) => tool.name === toolName).parameters, intent);
  };

  const server = createServer(async (request, response) => {
    const answer = request.url.endsWith("/responses") ? answerAsOpenAI : answerAsGemini;
    response.setHeader("Content-Type", "application/json");
    try {
      response.end(JSON.stringify(answer(await json(request), toolName, callOf)));
    } catch (error) {
      response.writeHead(400).end(JSON.stringify({ error: { code: 400, message: error.message } }));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    await use(`http://127.0.0.1:${server.address().port}`);
  } finally {
    server.close();
    server.closeAllConnections();
  }
}

function answerAsOpenAI(request, name, callOf) {
  const args = callOf(request.tools, checkForOpenAI);
  const call = { type: "function_call", id: "1", call_id: "1", name, arguments: JSON.stringify(args) };
  return { id: "1", created_at: 0, model: request.model, output: args ? [call] : [], usage: { input_tokens: 0, output_tokens: 0 } };
}

function answerAsGemini(request, name, callOf) {
  const declarations = request.tools.flatMap((tool) => tool.functionDeclarations);
  const args = callOf(declarations.map((d) => ({ name: d.name, parameters: d.parametersJsonSchema ?? d.parameters })), checkForGemini);
  const part = args ? { functionCall: { name, args } } : { text: "Done." };
  return { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] };
}

// An agent that claims an approved order, prints its claim, and is killed.
import { writeSync } from "node:fs";
import { Agent } from "./agent.js";

const bob = await Agent.connect(process.argv[2], "bob", "legacy");
writeSync(1, JSON.stringify(await bob.ok("claim", { status: "approved", idempotency_key: "bob-1" })));
process.kill(process.pid, "SIGKILL");

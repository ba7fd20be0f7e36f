// A plain file host on loopback. It serves under a sub-path, compresses nothing, and can misbehave.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";

const BASE = "/some/project/";
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".json": "application/json" };

export async function host(folder) {
  // `faults` maps a file to "cut" or "missing", and `sent` lists [file, bytes].
  const [faults, sent] = [new Map(), []];
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://localhost").pathname;
    const file = path.slice(BASE.length) || "index.html";
    const bytes = path.startsWith(BASE) && (await readFile(join(folder, file)).catch(() => null));
    if (!bytes || faults.get(file) === "missing") return response.writeHead(404).end();
    response.writeHead(200, { "content-type": TYPES[extname(file)] ?? "application/octet-stream", "content-length": bytes.length });
    if (faults.get(file) === "cut") return response.write(bytes.subarray(0, bytes.length / 2), () => response.destroy());
    sent.push([file, bytes.length]);
    response.end(bytes);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}${BASE}`, faults, sent, close };
}

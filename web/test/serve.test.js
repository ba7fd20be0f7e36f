// `boustro serve` in a real browser, behind a proxy that adds a path prefix and can be cut.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { PROGRAM, ROOT, Visitor, boustro, launch } from "./visitor.js";

const PREFIX = "/user/ada/8642";
const folder = mkdtempSync(join(tmpdir(), "boustro-"));
const photos = join(folder, "photos");
cpSync(join(ROOT, "assets/photos"), photos, { recursive: true });
const browser = await launch();
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** Starts a server, and a proxy that strips PREFIX. While `isCut`, the proxy takes no socket. */
async function serve(context) {
  const child = spawn(PROGRAM, ["serve", photos, "--root", folder, "--port", "0"], { cwd: ROOT, stdio: ["ignore", "pipe", "ignore"] });
  const [line] = await once(createInterface(child.stdout), "line");
  const { port, hash } = new URL(line);
  const served = { child, hash, paths: [], sockets: [], isCut: false };
  const forward = ({ url, headers }) => {
    served.paths.push(url);
    return request({ host: "127.0.0.1", port, path: url.slice(PREFIX.length), headers }).on("error", () => {}).end();
  };
  const proxy = createServer((incoming, response) => {
    forward(incoming).on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
  });
  proxy.on("upgrade", (incoming, near) => {
    if (served.isCut) return near.destroy();
    forward(incoming).on("upgrade", (answer, far) => {
      const headers = Object.entries(answer.headers).map(([name, value]) => `${name}: ${value}\r\n`);
      near.write(`HTTP/1.1 101 Switching Protocols\r\n${headers.join("")}\r\n`);
      near.pipe(far).pipe(near);
      served.sockets.push(near.on("error", () => {}), far.on("error", () => {}));
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  served.cut = () => served.sockets.splice(0).forEach((socket) => socket.destroy());
  served.url = `http://127.0.0.1:${proxy.address().port}${PREFIX}/`;
  context.after(() => {
    served.cut();
    proxy.close().closeAllConnections();
    child.kill();
  });
  return served;
}

async function arrive(context, url) {
  const visitor = await Visitor.arrive(browser, url);
  context.after(() => visitor.leave());
  return visitor;
}

function caption(image, ...flags) {
  return JSON.parse(boustro("caption", photos, ...flags)).find((result) => result.image_id === image).caption;
}

test("the token opens the page, and stays out of links and requests", async (context) => {
  const served = await serve(context);
  const stranger = await arrive(context, served.url);
  await stranger.sees("the token is wrong or missing");
  // Pasting the address changes only the fragment.
  await stranger.page.goto(`${served.url}${served.hash}&view=flows&image=cows.jpg&lambda=0.9`);
  await stranger.sees(caption("cows.jpg", "--lambda", "0.9"));
  await stranger.settle();
  const link = stranger.page.url();
  assert.deepEqual([(await stranger.place()).data, (await stranger.place()).token], ["own", undefined]);
  assert.ok(!served.paths.join().includes(served.hash.slice(-32)));

  const tab = Object.assign(new Visitor(), { page: await stranger.page.context().newPage() });
  await tab.page.goto(link);
  assert.equal(await tab.settle(), caption("cows.jpg", "--lambda", "0.9"));
  for (const [key, view] of Object.entries({ g: "gallery", c: "confidence", e: "endings", m: "compare" })) {
    assert.deepEqual([await tab.press(key), (await tab.place()).view], ["", view]);
    await tab.photograph(`serve-${view}`);
  }
  assert.deepEqual(stranger.errors, []);
});

test("a dropped file is uploaded, and exports are downloaded", async (context) => {
  const served = await serve(context);
  const visitor = await arrive(context, `${served.url}${served.hash}&view=flows&image=cows.jpg`);
  await visitor.settle();
  const exported = [];
  for (const y of [285, 375]) {
    await visitor.click(1187, 20);
    const [download] = await Promise.all([visitor.page.waitForEvent("download"), visitor.click(1100, y)]);
    exported.push(readFileSync(await download.path(), "utf8"));
  }
  assert.match(exported[0], /^<svg.*data:image\/jpeg/s);
  const trace = JSON.parse(exported[1]);
  trace.caption.text = "only on this device";
  const outside = mkdtempSync(join(tmpdir(), "boustro-"));
  context.after(() => rmSync(outside, { recursive: true }));
  writeFileSync(join(outside, "trace.json"), JSON.stringify(trace));
  assert.equal(await visitor.drop(join(outside, "trace.json")), "only on this device");
  assert.deepEqual(visitor.errors, []);
});

test("a caption that is saved during a cut waits in the browser, and reaches the disk from another tab", async (context) => {
  const served = await serve(context);
  const address = `${served.url}${served.hash}&view=gallery&image=hens.jpg`;
  const visitor = await arrive(context, address);
  context.after(() => rmSync(join(photos, "boustro-captions.csv"), { force: true }));
  await visitor.settle();
  await visitor.press("w");
  served.isCut = true;
  served.cut();
  await visitor.sees("Reconnecting to the server");
  await visitor.page.keyboard.type(" at dusk");
  await visitor.page.keyboard.press("Enter");
  await visitor.sees("Not saved: hens.jpg");
  assert.equal(await visitor.page.getAttribute("#description", "data-unsaved"), "true");

  const tab = Object.assign(new Visitor(), { page: await visitor.page.context().newPage() });
  await visitor.page.close();
  served.isCut = false;
  await tab.page.goto(address);
  await tab.settle();
  assert.match(readFileSync(join(photos, "boustro-captions.csv"), "utf8"), /hens\.jpg.* at dusk/);
});

test("a job goes on through a cut, its checkpoint loads, and SIGTERM saves", async (context) => {
  const served = await serve(context);
  const visitor = await arrive(context, `${served.url}${served.hash}&view=train&image=cows.jpg`);
  const log = () => readFileSync(join(folder, "runs/fine-tune-1/events.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
  await visitor.settle();
  await visitor.click(250, 266);
  await visitor.press("Control+a", "9", "9", "9", "9");
  await visitor.clickWhileBusy(48, 685);
  await visitor.sees("fine-tune-1: Training");

  served.isCut = true;
  served.cut();
  await visitor.sees("Reconnecting to the server");
  await visitor.photograph("serve-cut");
  const before = log().at(-1).step;
  while (!log().some(({ event, step }) => event === "saved" && step > before)) await sleep(200);
  served.isCut = false;
  await visitor.page.waitForFunction(() => document.querySelector("#description").textContent === "fine-tune-1: Training");
  await sleep(3000);
  await visitor.photograph("serve-back");

  await visitor.clickWhileBusy(770, 137);
  await visitor.page.waitForFunction(() => location.hash.includes("last.safetensors"), null, { timeout: 120_000 });
  assert.deepEqual([(await visitor.place()).view, (await visitor.place()).image], ["flows", "cows.jpg"]);
  await visitor.sees("cow");

  served.child.kill("SIGTERM");
  assert.deepEqual(await once(served.child, "exit"), [0, null]);
  const lastStep = log().findLast(({ event }) => event === "step").step;
  assert.equal(log().findLast(({ event }) => event === "saved").step, lastStep);
});

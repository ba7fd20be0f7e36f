// Drives the explorer in Chromium, or in Firefox if BOUSTRO_BROWSER says so. The canvas is opaque, so it reads the address and the text for screen readers.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium, firefox } from "playwright-core";

export const ROOT = resolve(import.meta.dirname, "../..");
const SCREENSHOTS = join(ROOT, "target/web-screenshots");
const FIREFOX_DOWNLOADS = join(ROOT, "target/web-downloads");

export const PROGRAM = process.env.BOUSTRO ?? join(ROOT, "target/release/boustro");

export function boustro(...args) {
  return execFileSync(PROGRAM, args, { cwd: ROOT, encoding: "utf8", stdio: "pipe" });
}

export const IS_FIREFOX = process.env.BOUSTRO_BROWSER === "firefox";

function onPath(...names) {
  return execFileSync("sh", ["-c", names.map((name) => `command -v ${name}`).join(" || ")], { encoding: "utf8" }).trim();
}

/** `flags` are Chromium's. */
export function launch(flags = []) {
  if (IS_FIREFOX) {
    // This channel drives an ordinary Firefox, through WebDriver BiDi. Without a display it has no WebGL.
    const executablePath = process.env.FIREFOX ?? onPath("firefox-esr", "firefox");
    const firefoxUserPrefs = { "webgl.force-enabled": true };
    rmSync(FIREFOX_DOWNLOADS, { recursive: true, force: true });
    mkdirSync(FIREFOX_DOWNLOADS, { recursive: true });
    return firefox.launch({ channel: "moz-firefox", executablePath, headless: false, firefoxUserPrefs, downloadsPath: FIREFOX_DOWNLOADS });
  }
  const executablePath = process.env.CHROMIUM ?? onPath("chromium");
  return chromium.launch({ executablePath, args: ["--disable-quic", "--enable-unsafe-swiftshader", ...flags] });
}

export class Visitor {
  static async arrive(browser, url, options = {}) {
    // Firefox cannot be told to prefer a colour scheme.
    const colours = IS_FIREFOX ? { colorScheme: null } : {};
    const context = await browser.newContext({ viewport: { width: 1280, height: 720 }, colorScheme: "dark", ...options, ...colours });
    // A visitor has been offered the tour before, so that its card covers nothing.
    await context.addInitScript(() => location.protocol === "http:" && localStorage.setItem("boustro-tour-1", "offered"));
    const visitor = Object.assign(new Visitor(), { page: await context.newPage(), errors: [] });
    visitor.page.on("console", (message) => message.type() === "error" && visitor.errors.push(message.text()));
    visitor.page.on("pageerror", (error) => visitor.errors.push(String(error)));
    await visitor.page.goto(url);
    return visitor;
  }

  /** Waits until nothing is left to load, compute or write to the address, and returns the page's text. */
  async settle() {
    const deadline = Date.now() + 240_000;
    for (let calm = 0; calm < 4; await sleep(150)) {
      calm = (await this.page.getAttribute("#description", "aria-busy")) === "false" ? calm + 1 : 0;
      if (Date.now() > deadline) throw new Error(`never at rest: ${await this.page.textContent("body")} ${this.errors}`);
    }
    return this.page.textContent("#description");
  }

  /** Waits for `text`, however busy the page is. */
  sees(text) {
    return this.page.waitForFunction((text) => document.body.textContent.includes(text), text, { timeout: 240_000, polling: 50 });
  }

  async place() {
    return Object.fromEntries(new URLSearchParams(await this.page.evaluate(() => location.hash.slice(1))));
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.frames();
    }
    return this.settle();
  }

  async click(x, y) {
    await this.clickWhileBusy(x, y);
    return this.settle();
  }

  async clickWhileBusy(x, y) {
    await this.page.mouse.move(x, y);
    await this.frames();
    await this.page.mouse.click(x, y);
    await this.frames();
  }

  /** Firefox cannot be sent touches, so there it is a click. */
  async tap(x, y) {
    if (IS_FIREFOX) return this.click(x, y);
    await this.page.touchscreen.tap(x, y);
    await this.frames();
    return this.settle();
  }

  /** Drags a finger up or down. It rests before it lifts, so that the page does not glide on. */
  async swipe([x, y], distance) {
    const session = await this.page.context().newCDPSession(this.page);
    const shares = [0, 0.05, 0.5, 1, 1, 1, 1];
    for (const [index, share] of shares.entries()) {
      const touchPoints = [{ x, y: y + share * distance }];
      await session.send("Input.dispatchTouchEvent", { type: index === 0 ? "touchStart" : "touchMove", touchPoints });
      await this.frames();
      await sleep(100);
    }
    await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    return this.settle();
  }

  frames() {
    return this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  /** The text of the file `name` that `act` downloads. Firefox reports no download of a blob, so there the file is awaited. */
  async download(name, act) {
    if (!IS_FIREFOX) {
      const [download] = await Promise.all([this.page.waitForEvent("download", { timeout: 120_000 }), act()]);
      assert.equal(download.suggestedFilename(), name);
      return readFileSync(await download.path(), "utf8");
    }
    await act();
    const [path, deadline] = [join(FIREFOX_DOWNLOADS, name), Date.now() + 120_000];
    // The file is empty until the download is complete.
    while (!statSync(path, { throwIfNoEntry: false })?.size && Date.now() < deadline) await sleep(200);
    return readFileSync(path, "utf8");
  }

  async drop(...paths) {
    const files = paths.map((path) => [basename(path), readFileSync(path, "base64")]);
    await this.page.evaluate((files) => {
      const dataTransfer = new DataTransfer();
      for (const [name, text] of files) dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
      document.querySelector("canvas").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }, files);
    await this.frames();
    return this.settle();
  }

  /** The time of the engine's last piece of each kind, in milliseconds. Only Chromium lets a test into a worker. */
  pieces() {
    const [engine] = this.page.workers();
    return engine.evaluate(() => Object.fromEntries(performance.getEntriesByType("measure").map(({ name, duration }) => [name, duration])));
  }

  photograph(name) {
    mkdirSync(SCREENSHOTS, { recursive: true });
    return this.page.screenshot({ path: join(SCREENSHOTS, `${name}${IS_FIREFOX ? "-firefox" : ""}.png`) });
  }

  leave() {
    return this.page.context().close();
  }
}

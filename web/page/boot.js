// Downloads the program once, and starts it twice: as the engine in a worker, and as the interface. A page from
// `boustro serve` connects to the server's engine instead.

import init, { connect, explore } from "./boustro.js";
import { download } from "./download.js";
import { serverToken } from "./token.js";

const PROGRAM = "boustro.wasm.gz";

/**
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
function element(selector, kind) {
  const found = document.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @param {number} length
 * @returns {Promise<WebAssembly.Module>}
 */
async function loadProgram(length) {
  const bar = element("progress", HTMLProgressElement);
  const bytes = await download(PROGRAM, length, (received) => (bar.value = received / length));
  return WebAssembly.compile(bytes);
}

/**
 * @param {WebAssembly.Module} program
 * @param {string} site
 * @returns {Promise<Worker>}
 */
function startEngine(program, site) {
  const worker = new Worker("worker.js", { type: "module" });
  worker.postMessage({ program, site });
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data: failure }) => (failure ? reject(new Error(failure)) : resolve(worker));
    worker.onerror = () => reject(new Error("worker.js could not be loaded"));
  });
}

/**
 * eframe sizes the canvas by `devicePixelContentBoxSize`. When Chromium's developer tools emulate a phone, that size
 * ignores the phone's pixel ratio, and the interface would be drawn several times too large. This scales it then.
 */
function correctEmulatedPixelSizes() {
  const property = "devicePixelContentBoxSize";
  const reported = Object.getOwnPropertyDescriptor(ResizeObserverEntry.prototype, property)?.get;
  if (!reported) return;
  Object.defineProperty(ResizeObserverEntry.prototype, property, {
    /** @this {ResizeObserverEntry} */
    get() {
      const sizes = reported.call(this);
      const scaled = (/** @type {number} */ length) => ({ value: Math.round(length * devicePixelRatio) });
      const [inlineSize, blockSize] = [scaled(this.contentRect.width), scaled(this.contentRect.height)];
      const isRight = Math.abs(sizes[0].inlineSize - inlineSize.value) <= 2;
      return isRight ? sizes : [Object.create(ResizeObserverSize.prototype, { inlineSize, blockSize })];
    },
  });
}

try {
  correctEmulatedPixelSizes();
  const site = new TextDecoder().decode(await download("site.json", undefined, () => {}));
  const { sizes, "is-server": isServer } = JSON.parse(site);
  const token = isServer ? serverToken() : "";
  const program = await loadProgram(sizes[PROGRAM]);
  const canvas = element("canvas", HTMLCanvasElement);
  if (isServer) {
    await init({ module_or_path: program });
    await connect(canvas, new URL("socket", location.href).href.replace(/^http/, "ws"), token);
  } else {
    const [engine] = await Promise.all([startEngine(program, site), init({ module_or_path: program })]);
    await explore(canvas, engine, site);
  }
  addEventListener("beforeunload", (event) => {
    if (element("#description", HTMLElement).dataset.unsaved === "true") event.preventDefault();
  });
  element("#loading", HTMLElement).remove();
  canvas.focus();
} catch (error) {
  const cause = error instanceof Error ? error.message : String(error);
  element("progress", HTMLElement).remove();
  // A server's refusal is whole sentences, with its own remedy.
  const needs = cause.endsWith(".") ? "" : ". It needs a connection, and a browser with WebAssembly SIMD and WebGPU or WebGL2.";
  element("#message", HTMLElement).textContent = `The explorer could not start: ${cause}${needs}`;
  element("#retry", HTMLElement).hidden = false;
}

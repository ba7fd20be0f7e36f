// The engine. Its first message brings the compiled program, and after that Rust takes the messages.

import init, { serve } from "./boustro.js";
import { download } from "./download.js";

/** @param {MessageEvent<{program: WebAssembly.Module, site: string}>} event */
self.onmessage = async ({ data: { program, site } }) => {
  try {
    await init({ module_or_path: program });
    serve(site, download);
    self.postMessage(null);
  } catch (error) {
    self.postMessage(String(error));
  }
};

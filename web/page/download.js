/**
 * Fetches a whole file of the site, and unpacks it if it is a .gz. Fails with a clause that says why.
 * @param {string} url
 * @param {number | undefined} length What the site says it has.
 * @param {(bytes: number) => void} onProgress
 * @returns {Promise<Uint8Array<ArrayBuffer>>}
 */
export async function download(url, length, onProgress) {
  const stalled = new AbortController();
  const wait = () => setTimeout(() => stalled.abort(), 30_000);
  let timer = wait();
  try {
    // Asking whether a cached copy is current keeps the files of two publications apart.
    const response = await fetch(url, { cache: "no-cache", signal: stalled.signal });
    if (!response.ok || !response.body) throw new RangeError(`the server answered ${response.status}`);
    const reader = response.body.getReader();
    const pieces = [];
    let received = 0;
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      clearTimeout(timer);
      timer = wait();
      pieces.push(piece.value);
      received += piece.value.length;
      onProgress(received);
    }
    // A host may unpack a .gz file on the way, so only too few bytes are a fault.
    if (received < (length ?? 0)) throw new RangeError(`only ${received} of ${length} bytes arrived`);
    const file = new Blob(pieces);
    const isPacked = url.endsWith(".gz") && pieces[0]?.[0] === 0x1f;
    const content = isPacked ? new Response(file.stream().pipeThrough(new DecompressionStream("gzip"))) : file;
    return new Uint8Array(await content.arrayBuffer());
  } catch (error) {
    throw error instanceof RangeError ? error : new Error("the connection was lost", { cause: error });
  } finally {
    clearTimeout(timer);
  }
}

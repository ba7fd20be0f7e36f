// `boustro web`, and its sites in a real browser. They need `web/build` and a release build first.

import assert from "node:assert/strict";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { gunzipSync } from "node:zlib";

import { host } from "./host.js";
import { IS_FIREFOX, ROOT, Visitor, boustro, launch } from "./visitor.js";

const folder = mkdtempSync(join(tmpdir(), "boustro-"));
const photos = join(ROOT, "assets/photos");
boustro("web", "--out", join(folder, "site"));
const [site, browser] = await Promise.all([host(join(folder, "site")), launch()]);
after(async () => {
  site.close();
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** What the desktop program writes. */
function caption(image, ...flags) {
  return JSON.parse(boustro("caption", ...flags)).find((result) => String(result.image_id) === image).caption;
}

/** A test in a fresh profile, which fails on any error in the console unless it clears them. */
function visit(name, fragment, steps, options) {
  test(name, async (context) => {
    site.sent.length = 0;
    const visitor = await Visitor.arrive(browser, site.url + fragment, options);
    context.after(() => visitor.leave());
    await steps(visitor, context);
    assert.deepEqual(visitor.errors, []);
  });
}

visit("the first caption is the desktop's, and comes within 13 MB", "", async (visitor, context) => {
  await visitor.sees(caption("polar-bear.jpg"));
  const bytes = site.sent.reduce((sum, [, length]) => sum + length, 0);
  context.diagnostic(`${bytes} bytes before the first caption`);
  assert.ok(bytes <= 13e6, `${bytes} bytes`);
  await visitor.settle();
  await visitor.photograph("flows");
});

test("the program needs SIMD, but not relaxed SIMD", () => {
  const program = new WebAssembly.Module(gunzipSync(readFileSync(join(folder, "site/boustro.wasm.gz"))));
  const features = Buffer.from(WebAssembly.Module.customSections(program, "target_features")[0]).toString();
  assert.ok(features.includes("simd128") && !features.includes("relaxed"), features);
});

const WEBGPU = ["--enable-unsafe-webgpu", "--enable-features=Vulkan", "--use-vulkan=swiftshader", "--use-webgpu-adapter=swiftshader", "--use-angle=swiftshader"];
for (const [kind, flags] of [["webgpu", WEBGPU], ["webgl2", ["--disable-features=WebGPUService"]]].slice(IS_FIREFOX ? 1 : 0)) {
  test(`the page draws with ${kind}`, async (context) => {
    const own = await launch(flags);
    context.after(() => own.close());
    const visitor = await Visitor.arrive(own, site.url);
    assert.equal(await visitor.settle(), caption("polar-bear.jpg"));
    // A canvas refuses any other kind of context than the one it has.
    assert.ok(await visitor.page.evaluate((kind) => document.querySelector("canvas").getContext(kind) !== null, kind));
    assert.ok((await visitor.photograph(kind)).length > 100_000, "the page is blank");
    assert.deepEqual(visitor.errors, []);
  });
}

visit("dragging λ decodes again, and the beams can be stepped through", "#image=cameraman.jpg", async (visitor, context) => {
  const before = await visitor.settle();
  await visitor.page.mouse.move(690, 372);
  await visitor.page.mouse.down();
  await visitor.page.mouse.move(960, 372, { steps: 8 });
  await visitor.frames();
  await visitor.page.mouse.up();
  const moved = await visitor.settle();
  const { lambda } = await visitor.place();
  assert.ok(lambda > 0.5 && moved !== before, `${lambda}: ${moved}`);
  assert.equal(moved, caption("cameraman.jpg", "--lambda", lambda));

  const times = [];
  while (!IS_FIREFOX && times.length < 9) {
    await visitor.press("BracketLeft");
    times.push((await visitor.pieces()).Decode);
  }
  if (!IS_FIREFOX) context.diagnostic(`a change of λ decodes in ${times.sort((a, b) => a - b)[4].toFixed(1)} ms (median)`);

  await visitor.press("Home", "ArrowRight", "ArrowRight", "ArrowRight");
  assert.equal((await visitor.place()).step, "3");
  await visitor.photograph("step");
});

const deep = { view: "flows", data: "bundled", model: "cblstm", image: "cows.jpg", lambda: "0.45", beam: "3", step: "4", word: "1.2.1", region: "2", layer: "0" };
visit("a deep link reopens exactly, and Back and Forward work", `#${new URLSearchParams(deep)}`, async (visitor) => {
  const text = caption("cows.jpg", "--model", "cblstm", "--lambda", "0.45", "--beam", "3");
  assert.deepEqual([await visitor.settle(), await visitor.place()], [text, deep]);
  assert.ok(!site.sent.some(([file]) => file.includes("cbtrans")), "another model was downloaded");
  await visitor.photograph("deep-link");

  await visitor.press("ArrowDown");
  await visitor.press("g");
  assert.deepEqual([(await visitor.place()).view, (await visitor.place()).image], ["gallery", "wine.jpg"]);
  await visitor.page.goBack();
  await visitor.page.goBack();
  assert.deepEqual([await visitor.settle(), await visitor.place()], [text, deep]);
  await visitor.page.goForward();
  await visitor.settle();
  assert.equal((await visitor.place()).image, "wine.jpg");
});

const comparison = { view: "compare", data: "bundled", model: "cbtrans-sc", image: "parrot.jpg", beam: "2", a: "cblstm_1_r2l_trim_0.3", b: "open_2_both_keep_" };
visit("a link to a comparison keeps its systems and its image", `#${new URLSearchParams(comparison)}`, async (visitor) => {
  await visitor.settle();
  assert.deepEqual(await visitor.place(), comparison);
  assert.ok(site.sent.some(([file]) => file === "models/cblstm.safetensors"));
});

visit("a nonsensical part of a link is left out, with a notice", "#view=flows&lambda=lots", async (visitor) => {
  assert.equal(await visitor.settle(), `A part of the link was left out: “lambda” cannot be “lots”.\n${caption("polar-bear.jpg")}`);
  await visitor.photograph("nonsense");
  const notices = { "word=9.9.9": /does not have.*\na polar bear/, "image=nobody.jpg": /This link needs the image “nobody.jpg”.$/ };
  for (const [fragment, notice] of Object.entries(notices)) {
    await visitor.page.evaluate((fragment) => (location.hash = fragment), fragment);
    await visitor.frames();
    assert.match(await visitor.settle(), notice);
  }
});

visit("a link to a model that the site lacks shows no other model's caption", "#view=flows&model=../x", async (visitor) => {
  assert.equal(await visitor.settle(), "This link needs the model “../x”.");
  assert.equal((await visitor.place()).model, "../x");
  await visitor.photograph("missing-model");
});

visit("a results file outlasts Back and Forward, and after a reload it is asked for", "#view=compare", async (visitor) => {
  const file = join(folder, "their_results.json");
  writeFileSync(file, JSON.stringify([{ image_id: "cows.jpg", caption: "a cow" }, { image_id: "sheep.jpg", caption: "a bus" }]));
  await visitor.settle();
  const before = await visitor.place();
  await visitor.drop(file);
  const chosen = await visitor.place();
  assert.match(chosen.b, /^results:.*their_results.json_/);
  for (const [move, place] of [["goBack", before], ["goForward", chosen]]) {
    await visitor.page[move]();
    await visitor.frames();
    assert.deepEqual([await visitor.settle(), await visitor.place()], ["", place]);
  }
  await visitor.page.reload();
  assert.match(await visitor.settle(), /^This link needs the results “.*their_results.json”/);
  assert.deepEqual(await visitor.place(), chosen);
  await visitor.photograph("missing-results");
});

visit("Find failures is one entry in the history, whichever images are worst meanwhile", "#view=gallery", async (visitor) => {
  const entries = () => visitor.page.evaluate(() => history.length);
  await visitor.settle();
  const before = await entries();
  await visitor.click(590, 62);
  assert.deepEqual([(await visitor.place()).of, await entries()], ["open", before + 1]);
});

visit("a ban outlasts a change of model", "#view=flows&model=cbtrans&image=cows.jpg", async (visitor) => {
  const usual = await visitor.settle();
  await visitor.click(1100, 71);
  await visitor.click(1190, 212);
  await visitor.page.keyboard.type(usual.split(" ")[1]);
  const banned = await visitor.press("Enter");
  await visitor.photograph("ban");
  assert.ok(banned.includes(" ") && !banned.split(" ").includes(usual.split(" ")[1]), banned);
  await visitor.page.evaluate(() => (location.hash = "view=flows&model=cblstm&image=cows.jpg"));
  await visitor.sees(caption("cows.jpg", "--model", "cblstm"));
  await visitor.settle();
  await visitor.page.goBack();
  await visitor.frames();
  assert.equal(await visitor.settle(), banned);
});

visit("every view fetches what it needs and can be exported", "#view=gallery", async (visitor) => {
  const views = [
    ["g", "gallery", "Caption", "data/bundled/thumbnails/3.jpg"],
    ["c", "confidence", "Confidence", "models/futurecap.safetensors"],
    ["e", "endings", "EndingFixes", "models/cbtrans-sc-upstream.safetensors"],
    ["m", "compare", "Compare", "models/cbtrans.safetensors"],
  ];
  await visitor.settle();
  for (const [key, view, work, file] of views) {
    assert.equal(await visitor.press(key), "", "there is a message");
    assert.ok(site.sent.some(([sent]) => sent === file), view);
    if (!IS_FIREFOX) assert.ok(work in (await visitor.pieces()), view);
    await visitor.photograph(view);
  }
  assert.match(await visitor.download("figure.svg", () => visitor.press("Control+s")), /^<svg.*data:image\/jpeg.*CIDEr/s);
  await visitor.press("r");
  await visitor.photograph("train");
});

test("a cut or missing download gives a message, and trying again works", async (context) => {
  site.faults.set("boustro.wasm.gz", "cut").set("models/cbtrans-tandem.safetensors.gz", "cut").set("data/bundled/regions/1.safetensors", "missing");
  context.after(() => site.faults.clear());
  const visitor = await Visitor.arrive(browser, site.url);
  context.after(() => visitor.leave());
  await visitor.sees("could not start: the connection was lost");
  await visitor.photograph("cut-program");
  site.faults.delete("boustro.wasm.gz");
  await visitor.page.click("text=Try again");

  await visitor.sees("cbtrans-tandem.safetensors.gz: the download failed: the connection was lost");
  await visitor.photograph("cut-model");
  site.faults.delete("models/cbtrans-tandem.safetensors.gz");
  assert.match(await visitor.click(1215, 72), /1.safetensors: the download failed: the server answered 404/);
  site.faults.clear();
  assert.equal(await visitor.press("Enter"), caption("polar-bear.jpg"));
});

visit("a visitor's checkpoint, pack, captions and photos can be dropped or picked", "", async (visitor) => {
  await visitor.settle();
  await visitor.drop(join(photos, "horses.jpg"));
  await visitor.photograph("dropped-photo");
  await visitor.drop(join(photos, "regions.safetensors"), join(photos, "captions.json"));
  assert.match((await visitor.place()).data, /^files:/);
  await visitor.photograph("dropped-data");

  const [chooser] = await Promise.all([visitor.page.waitForEvent("filechooser"), visitor.page.keyboard.press("Control+o")]);
  await chooser.setFiles(join(ROOT, "weights/cblstm.safetensors"));
  await visitor.page.waitForFunction(() => location.hash.includes("cblstm.safetensors"));
  assert.equal((await visitor.settle()).split("\n").pop(), caption("horses.jpg", "--model", "cblstm"));

  writeFileSync(join(folder, "model.safetensors"), "<!doctype html><title>Not found</title>");
  assert.match(await visitor.drop(join(folder, "model.safetensors")), /model.safetensors: .*web page/);
});

visit(
  "a tablet's taps open a photo and move λ",
  "#view=gallery&image=horses.jpg",
  async (visitor) => {
    await visitor.settle();
    await visitor.photograph("tablet-gallery");
    await visitor.tap(410, 220);
    await visitor.tap(450, 430);
    const { view, image, lambda } = await visitor.place();
    await visitor.photograph("tablet-flows");
    assert.deepEqual([view, image, lambda > 0.3], ["flows", "dogs-at-a-door.jpg", true]);
  },
  { viewport: { width: 820, height: 1180 }, hasTouch: true, isMobile: true, colorScheme: "light" },
);

visit("the theme outlasts a reload", "", async (visitor) => {
  const corner = () => visitor.page.screenshot({ clip: { x: 0, y: 0, width: 4, height: 4 } });
  await visitor.settle();
  const before = await corner();
  await visitor.press("t");
  const switched = await corner();
  await visitor.page.reload();
  await visitor.settle();
  assert.deepEqual([(await corner()).equals(switched), switched.equals(before)], [true, false]);
});

// Only Chromium can be sent swipes.
for (const deviceScaleFactor of IS_FIREFOX ? [] : [1, 3]) {
  visit(
    `on a phone at pixel ratio ${deviceScaleFactor}, taps change the image and a swipe on a tree scrolls`,
    "",
    async (visitor) => {
      await visitor.settle();
      await visitor.photograph(`phone-${deviceScaleFactor}`);
      await visitor.tap(282, 19);
      assert.equal((await visitor.place()).image, "sports-car.jpg");
      await visitor.tap(242, 19);
      await visitor.swipe([180, 120], -300);
      await visitor.tap(290, 440);
      await visitor.photograph(`phone-${deviceScaleFactor}-lambda`);
      assert.ok((await visitor.place()).lambda > 0.5);
      const top = () => visitor.page.screenshot({ clip: { x: 0, y: 90, width: 360, height: 60 } });
      const before = await top();
      await visitor.swipe([180, 560], -150);
      assert.ok(!(await top()).equals(before));
    },
    { viewport: { width: 360, height: 640 }, deviceScaleFactor, hasTouch: true, isMobile: true },
  );
}

if (!IS_FIREFOX) {
  visit(
    "on a phone, the first swipe scrolls, and so do swipes on the captions",
    "#view=gallery",
    async (visitor) => {
      const top = () => visitor.page.screenshot({ clip: { x: 0, y: 200, width: 360, height: 60 } });
      await visitor.settle();
      const gallery = await top();
      await visitor.swipe([180, 560], -150);
      assert.ok(!(await top()).equals(gallery));

      await visitor.press("f");
      const photo = await top();
      await visitor.swipe([180, 600], -250);
      await visitor.swipe([180, 600], -250);
      assert.ok(!(await top()).equals(photo));
      await visitor.photograph("phone-swiped");
    },
    { viewport: { width: 360, height: 640 }, hasTouch: true, isMobile: true },
  );
}

test("a researcher's model and split are published, and their names stay text", async (context) => {
  const [data, run, out] = ["<i>data&co", "run #1", "own"].map((name) => join(folder, name));
  const name = `<img src=x onerror=alert(1)> 100%.jpg`;
  mkdirSync(data);
  for (const file of ["regions.safetensors", "horses.jpg"]) copyFileSync(join(photos, file), join(data, file));
  copyFileSync(join(photos, "wine.jpg"), join(data, name));
  const images = [["horses.jpg", "train"], ["cows.jpg", "test"], ["wine.jpg", "test"]].map(([filename, split]) => (
    { filename, split, sentences: [{ raw: "</script><b>secret " + split, tokens: ["a", "thing"] }] }
  ));
  writeFileSync(join(data, "dataset.json"), JSON.stringify({ images }));
  boustro("train", data, "--recipe", "fine-tune", "--steps", "2", "--device", "cpu", "--out", run);
  boustro("web", data, "--model", run, "--split", "test", "--exact", "--out", out);
  const listing = readFileSync(join(out, "data/own/catalog.json"), "utf8");
  assert.ok(listing.includes("secret test") && !listing.includes("secret train") && !listing.includes(folder));

  const own = await host(out);
  const visitor = await Visitor.arrive(browser, own.url + "#image=wine.jpg");
  context.after(() => visitor.leave().then(own.close));
  assert.equal(await visitor.settle(), caption("wine.jpg", "--model", run));
  assert.deepEqual([(await visitor.place()).model, (await visitor.place()).data], ["run #1", "own"]);
  await visitor.photograph("own");
  assert.ok((await visitor.drop(join(data, name), join(data, "dataset.json"))).includes(name));
  assert.deepEqual([await visitor.page.locator("img, b, i").count(), visitor.errors], [0, []]);
});

test("publishing replaces a site but nothing else, and says how to make a missing bundle", () => {
  const out = join(folder, "again");
  assert.throws(() => boustro("web", "--out", out, "--bundle", folder), /Run web\/build/);
  assert.throws(() => boustro("web", "--out", folder), /holds other files/);
  boustro("web", photos, "--out", out);
  writeFileSync(join(out, "CNAME"), "example.org");
  boustro("web", "--out", out);
  assert.ok(existsSync(join(out, "CNAME")) && !existsSync(join(out, "data/own")));
  assert.deepEqual(readdirSync(out).filter((name) => name.startsWith(".")), [".nojekyll"]);
});

visit("a caption that is written on a site outlasts the page", "#view=gallery&image=cows.jpg", async (visitor) => {
  const isUnsaved = () => visitor.page.getAttribute("#description", "data-unsaved");
  const kept = () => visitor.page.evaluate(() => Object.values(localStorage).filter((entry) => entry.includes("at dusk")).length);
  await visitor.settle();
  await visitor.press("w");
  await visitor.page.keyboard.type(" at dusk");
  await visitor.settle();
  assert.equal(await isUnsaved(), "true");
  await visitor.press("Enter", "Escape");
  assert.deepEqual([await isUnsaved(), await kept()], ["false", 1]);

  await visitor.page.reload();
  assert.deepEqual([await visitor.settle(), await kept()], ["", 1]);
  // Undo opens the photo of the last change, so that change has been made again.
  assert.notEqual((await visitor.place()).image, "cows.jpg");
  await visitor.press("u");
  assert.equal((await visitor.place()).image, "cows.jpg");
});

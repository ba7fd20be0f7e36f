//! `boustro bench`: the real search and training step, on random weights and features.

use boustro_core::{
    Captioner, Dataset, DecodeOptions, Regions, Result,
    checkpoint::{Checkpoint, DEFAULT_MODEL, Precision},
    decode::{Job, Searches, model_for, open_model},
    devices::Devices,
    evaluate::Batcher,
    extract::Extractor,
    model::{Architecture, ModelCard, Tensors, initial_tensors},
    pretrained::{Files, KNOWN},
    text::Vocabulary,
    train::{BatchConfig, timed_step, training_device},
};
use boustro_ops::{Device, Linear, Tensor, on_worker, squared_norm};
use serde_json::{Value, json};
use web_time::{Duration, Instant};

use super::{
    extract::load_extractor,
    options::{ComputeOptions, keep_freed_memory},
    output::emit,
};

/// Words in a sentence, and steps in a search.
const LENGTH: usize = 16;
/// A measurement stops repeating after this long, which only a software driver reaches.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Time decoding and training, and optionally the explorer.
#[derive(clap::Args)]
pub struct Args {
    /// The model to time.
    #[arg(long, value_enum, default_value = "small")]
    size: Size,
    /// Time only this.
    #[arg(long, value_enum)]
    only: Option<Work>,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compute: ComputeOptions,
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Size {
    /// Width 256, 1 + 3 layers, 3,000 tokens, 16 regions of width 768.
    Small,
    /// Width 512, 6 + 6 layers, 9,490 tokens, 36 regions of width 2048.
    Paper,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Work {
    /// One image: the encoder, then 16 steps of beam search with 2 hypotheses for each flow, with
    /// weights of 32 bits and of 8.
    Decode,
    /// One Adam step on 10 images with 5 pairs of 16-word sentences each, dropout on.
    Train,
    /// The bundled model on the bundled photos, in batches and one image at a time.
    Split,
    /// The extractor, on the bundled photos.
    Extract,
    /// SmolVLM-256M, which must be downloaded: a photo with 20 tokens, an edit, and evidence.
    Pretrained,
    /// The explorer, on the bundled model: launch, λ, idling, memory, and scrolling 123,000 images.
    #[cfg(feature = "gui")]
    Feel,
    /// The explorer on a server, over a simulated network: λ, the first gallery page, and 20 clients.
    #[cfg(feature = "gui")]
    Serve,
}

pub fn run(args: Args) -> Result<()> {
    let devices = args.compute.apply()?;
    let mut report = match args.only {
        #[cfg(feature = "gui")]
        Some(Work::Feel) => boustro_ui::desktop::measure_feel(args.compute.device)?,
        #[cfg(feature = "gui")]
        Some(Work::Serve) => boustro_ui::desktop::measure_server(devices, args.compute.device)?,
        Some(Work::Split) => time_split(devices)?,
        Some(Work::Pretrained) => time_pretrained(devices)?,
        Some(Work::Extract) => time_extraction()?,
        _ => json!({ "size": args.size }),
    };
    report["threads"] = rayon::current_num_threads().into();
    if args.only.is_none_or(|work| work == Work::Decode) {
        time_decoding(args.size, devices, &mut report)?;
    }
    if args.only.is_none_or(|work| work == Work::Train) {
        time_training(args.size, devices, &mut report)?;
    }
    if report.get("device").is_none() {
        report["device"] = devices.named().name().into();
    }
    if args.json {
        return emit(None, report);
    }
    let lines =
        report.as_object().into_iter().flatten().map(|(key, value)| format!("{key:<26}{value}"));
    emit(None, lines.collect::<Vec<_>>().join("\n"))
}

fn time_decoding(size: Size, devices: &Devices, report: &mut Value) -> Result<()> {
    let (card, images) = workload(size);
    let tensors = initial_tensors(&card, 0)?;
    let captioner = Captioner::from(model_for(Searches::One, card.clone(), &tensors, devices)?);
    let device = captioner.model().device();
    let options =
        DecodeOptions { max_length: Some(LENGTH), run_all_steps: true, ..Default::default() };
    let mut decode = || captioner.caption(&images[0], &options).map(drop);
    let decode_ms = measure("decode", 21, device, report, &mut decode)?;
    let checkpoint = Checkpoint { card, tensors: tensors.clone(), training: None };
    let narrow = Captioner::from(checkpoint.rounded(Precision::Int8)?.into_model(device)?);
    report["decode_int8_ms"] =
        median_ms(21, &mut || narrow.caption(&images[0], &options).map(drop))?.into();
    report["device"] = device.name().into();
    if !device.is_cpu() {
        return Ok(());
    }

    // The floor: reading the weights that a step uses, once a step, and doing nothing else.
    let buffer = vec![1.0; weights(&tensors, false)];
    let mut read = || {
        on_worker(|| (0..LENGTH).for_each(|_| _ = std::hint::black_box(squared_norm(&buffer))));
        Ok(())
    };
    let floor_ms = median_ms(11, &mut read)?;

    report["read_gb_per_s"] = rounded((4 * buffer.len() * LENGTH) as f64 / floor_ms / 1e6).into();
    report["decode_bandwidth_share"] = rounded(floor_ms / decode_ms).into();
    Ok(())
}

fn time_training(size: Size, devices: &Devices, report: &mut Value) -> Result<()> {
    let (card, images) = workload(size);
    keep_freed_memory();
    let (tensors, pairs) = (initial_tensors(&card, 0)?, card.random_pairs(images.len(), 5, LENGTH));
    let rows = [(2 * pairs.len() * (LENGTH + 1), false), (images.len() * images[0].count(), true)];
    // A weight takes part in three matmuls, each with a multiplication and an addition for each row.
    let flops: usize =
        rows.iter().map(|&(rows, by_region)| 6 * rows * weights(&tensors, by_region)).sum();
    let (batch, regions) = (BatchConfig::default(), images[0].count());
    let device = &training_device(&card, &tensors, &batch, regions, true, devices);
    let count = images.len();
    let mut train = timed_step(&card, &tensors, (images, pairs), device)?;
    drop(tensors);
    let train_ms = measure("train", 7, device, report, &mut move || train(count))?;
    // `auto` may have chosen another device for decoding.
    let differs = report["device"].as_str().is_some_and(|it| it != device.name());
    report[if differs { "train_device" } else { "device" }] = device.name().into();
    if !device.is_cpu() {
        return Ok(());
    }

    // The floor: the same arithmetic at the speed of one large matmul with a packed weight.
    let matrix = |rows: usize| Tensor::new(vec![1.0; rows * 512], 512, device);
    let (layer, input) = (Linear::without_bias(matrix(512)?)?, matrix(6144)?);
    let product_ms = median_ms(21, &mut || on_worker(|| layer.forward(&input).map(drop)))?;
    let gflops = 2.0 * 6144.0 * 512.0 * 512.0 / product_ms / 1e6;

    report["product_gflops"] = rounded(gflops).into();
    report["train_product_share"] = rounded(flops as f64 / gflops / 1e6 / train_ms).into();
    Ok(())
}

fn time_split(devices: &Devices) -> Result<Value> {
    const IMAGES: usize = 190;
    let (dataset, options) = (Dataset::bundled()?, &DecodeOptions::default());
    let captioner = &Captioner::from(open_model(Searches::Batch, DEFAULT_MODEL.as_ref(), devices)?);
    let images = || {
        (0..dataset.len()).cycle().take(IMAGES).map(|image| Ok((image, dataset.regions(image)?)))
    };
    let batcher = Batcher { captioner, catalog: dataset.catalog(), options, record: false };
    let batched = median_ms(5, &mut || batcher.run(images(), |_, _| Ok(())))?;
    let alone = median_ms(5, &mut || {
        images().try_for_each(|image| captioner.caption(&image?.1, options).map(drop))
    })?;
    Ok(json!({
        "device": captioner.model().device().name(),
        "batched_ms_per_image": rounded(batched / IMAGES as f64),
        "alone_ms_per_image": rounded(alone / IMAGES as f64),
    }))
}

/// From decoded photos to their regions, several at a time as in `boustro extract`.
fn time_extraction() -> Result<Value> {
    let (extractor, dataset) = (load_extractor(&Default::default(), None)?, Dataset::bundled()?);
    let photos =
        (0..rayon::current_num_threads().clamp(2, dataset.len())).map(|image| dataset.photo(image));
    let photos = photos.collect::<Result<Vec<_>>>()?;
    let ms = median_ms(5, &mut || extractor.extract(&photos).map(drop))?;
    let rate = rounded(1e3 * photos.len() as f64 / ms);
    Ok(json!({ "device": extractor.device().name(), "photos_per_s": rate }))
}

/// `scripts/smolvlm/benchmark.py` times the same photo and prompt in `transformers`.
fn time_pretrained(devices: &Devices) -> Result<Value> {
    const TOKENS: usize = 20;
    let source = KNOWN[0].name.as_ref();
    let tower = Extractor::tower(&Files::find(source)?, devices)?;
    let captioner = Captioner::from(open_model(Searches::One, source, devices)?);
    let photo = [Dataset::bundled()?.photo(0)?];
    let for_steps = |steps| DecodeOptions {
        beam: 1,
        max_length: Some(steps),
        prompt: Some("Describe this image in one sentence.".into()),
        run_all_steps: true,
        ..DecodeOptions::default()
    };
    let (options, regions) = (&for_steps(TOKENS), &tower.extract(&photo)?.remove(0));
    let photo_ms =
        median_ms(3, &mut || captioner.caption(&tower.extract(&photo)?[0], options).map(drop))?;

    let encoded = captioner.encode(std::slice::from_ref(regions))?;
    let search_ms = |steps| {
        median_ms(5, &mut || {
            captioner.decode(&encoded, &[Job::default()], &for_steps(steps), false).map(drop)
        })
    };
    let token_ms = (search_ms(TOKENS)? - search_ms(1)?) / (TOKENS - 1) as f64;
    // Hiding a region is the slowest edit, since the image tokens are read again.
    let mut hiding = options.clone();
    hiding.edits.hidden = vec![0];
    let edit_ms = median_ms(5, &mut || captioner.trace(regions, &hiding).map(drop))?;
    let words = captioner.caption(regions, options)?.winner().words.clone();
    let first_evidence_ms = median_ms(3, &mut || {
        let mut estimate = captioner.start_evidence(regions, options, &words, None)?;
        captioner.refine_evidence(&mut estimate).map(|()| drop(estimate.weights()))
    })?;
    Ok(json!({
        "device": captioner.model().device().name(),
        "photo_ms": photo_ms,
        "token_ms": rounded(token_ms),
        "edit_ms": edit_ms,
        "first_evidence_ms": first_evidence_ms,
    }))
}

/// The number of weights that multiply each region, or each word.
fn weights(tensors: &Tensors, by_region: bool) -> usize {
    let is_by_region =
        |name: &str| name.starts_with("encoder.") || name.contains("regions.key_value");
    let maps = tensors
        .iter()
        .filter(|(name, _)| name.ends_with(".weight") && is_by_region(name) == by_region);
    maps.map(|(_, weight)| weight.elem_count()).sum()
}

fn rounded(value: f64) -> f64 {
    (100.0 * value).round() / 100.0
}

fn workload(size: Size) -> (ModelCard, Vec<Regions>) {
    let paper = Architecture::default();
    let (architecture, tokens, count, width) = match size {
        Size::Paper => (paper, 9490, 36, 2048),
        Size::Small => {
            let (encoder_layers, decoder_layers) = (1, 3);
            let small = Architecture {
                width: 256,
                feed_forward: 1024,
                encoder_layers,
                decoder_layers,
                ..paper
            };
            (small, 3000, 16, 768)
        }
    };
    let vocabulary = Vocabulary::from_corpus((4..tokens).map(|word: usize| word.to_string()), 1);
    let card = ModelCard::new(architecture, width, vocabulary);
    let images = card.random_images(10, count);
    (card, images)
}

/// Reports the median time of `work`, which is "decode" or "train", and returns it. On a GPU, it also
/// reports what the last run issued, for each step. A search's count includes its share of the
/// encoder, and of uploading the image's features.
fn measure(
    name: &str,
    runs: usize,
    device: &Device,
    report: &mut Value,
    work: &mut dyn FnMut() -> Result<()>,
) -> Result<f64> {
    let mut issued = None;
    let ms = median_ms(runs, &mut || {
        let before = device.counts();
        work()?;
        issued = device.counts().zip(before).map(|(after, before)| after.since(before));
        Ok(())
    })?;
    report[format!("{name}_ms")] = ms.into();
    if let Some(counts) = issued {
        let steps = if name == "decode" { LENGTH as u64 } else { 1 };
        for (what, count) in
            [("launches", counts.launches), ("waits", counts.waits), ("bytes", counts.bytes)]
        {
            report[format!("{name}_{what}_per_step")] = count.div_ceil(steps).into();
        }
    }
    Ok(ms)
}

/// The median time of `runs` calls, after one to warm up.
fn median_ms(runs: usize, work: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    let mut times = Vec::new();
    while times.len() < runs && times.iter().sum::<Duration>() < TIME_LIMIT {
        let started = Instant::now();
        work()?;
        times.push(started.elapsed());
    }
    times.sort();
    Ok(rounded(1e3 * times[times.len() / 2].as_secs_f64()))
}

#[cfg(test)]
mod tests {
    use boustro_ops::testing::idle_gpu;

    use super::*;

    /// The counts do not depend on the driver, so one that computes nothing gives them at once.
    #[test]
    fn a_step_on_a_gpu_has_few_launches_one_wait_and_little_traffic() {
        for (size, search_launches, train_launches) in
            [(Size::Small, 60, 400), (Size::Paper, 120, 800)]
        {
            let (devices, mut report) = (Devices::from(idle_gpu()), json!({}));
            time_decoding(size, &devices, &mut report).unwrap();
            time_training(size, &devices, &mut report).unwrap();
            let count = |key: &str| report[format!("{key}_per_step")].as_u64().unwrap() as usize;
            let image_bytes = 4 * workload(size).1[0].features.len();
            assert!((30..=search_launches).contains(&count("decode_launches")), "{report}");
            assert!((100..=train_launches).contains(&count("train_launches")), "{report}");
            assert_eq!([count("decode_waits"), count("train_waits")], [1, 1]);
            assert!(count("decode_bytes") - image_bytes / LENGTH <= 12_000, "{report}");
            assert!(count("train_bytes") - 10 * image_bytes <= 1_000_000, "{report}");
        }
    }
}

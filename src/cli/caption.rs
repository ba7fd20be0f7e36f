//! `boustro caption`: writes a caption for each image, into one file or beside each photo.

use boustro_core::{
    Result,
    decode::Searches,
    formats::generated::{CaptionFormat, as_sentence},
    outputs::{Inputs, OutputKind},
    process::terminal::note,
    text::counted,
};

use super::{
    captioning::{CaptionOptions, is_cut},
    options::DataOptions,
    output::emit,
};

/// Write captions: in COCO's result format, or as the .jsonl or .csv that --out names. Without DATA, for the bundled photos.
#[derive(clap::Args)]
pub struct Args {
    /// Write PHOTO.txt beside each photo that has none. Standard output then stays empty.
    #[arg(long)]
    sidecars: bool,
    /// Give each caption a capital and a full stop.
    #[arg(long)]
    sentence_case: bool,
    #[command(flatten)]
    paths: DataOptions,
    #[command(flatten)]
    options: CaptionOptions,
}

pub fn run(Args { sidecars, sentence_case, paths, options }: Args) -> Result<()> {
    options.compute.apply()?;
    let dataset = paths.open_or_bundled()?;
    options.check_outputs(OutputKind::Captions, &dataset, Inputs::default())?;
    if sidecars {
        dataset.corrected().check_takes_sidecars()?;
    }
    let images = options.images(&dataset)?;
    let searches =
        if 2 * images.len() < Searches::Batch as usize { Searches::One } else { Searches::Batch };
    let captioner = options.open_captioner(searches)?;
    let ids = dataset.catalog().result_ids(&images);
    let (mut results, mut captions) = (Vec::new(), Vec::new());
    options.caption_each(&captioner, &dataset, &images, false, &mut |index, trace| {
        let mut caption = trace.caption;
        let is_cut = is_cut(&captioner, &caption);
        if sentence_case && is_cut != Some(true) {
            caption.text = as_sentence(&caption.text);
        }
        let id = ids[images.partition_point(|&other| other < index)];
        let mut result = options.result(id, &caption);
        if let Some(is_cut) = is_cut {
            result["cut"] = is_cut.into();
        }
        results.push(result);
        captions.push((index, caption.text));
    })?;
    let model = options.model_names().join(" + ");
    if options.out.is_some() || !sidecars {
        let format = options.out.as_deref().map_or(CaptionFormat::CocoJson, CaptionFormat::of);
        emit(options.out.as_deref(), format.write(results, &model))?;
    }
    if sidecars {
        let written = dataset.corrected().write_generated_sidecars(&captions, &model)?;
        let (others, written) =
            (counted(captions.len() - written, "image"), counted(written, "sidecar"));
        note!("Wrote {written}. {others} had one already, or had no photo.");
    }
    Ok(())
}

//! Putting a site together in a staging folder. `publish` then copies it to its place.

use std::{
    fs,
    io::Cursor,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use boustro_core::{
    Dataset, Error, InFile, Regions, Result, Trace,
    checkpoint::{
        Checkpoint, DEFAULT_MODEL, Precision, bundled_file, bundled_names, is_model_name,
    },
    data::{BUNDLED_FOLDER, Catalog, ImageRecord, Layout, Listing},
    extract::ExtractorKind,
    files::{temporary::Staging, write_without_sync},
    formats::pack,
    images::picture::{PHOTO_SIDE, THUMBNAIL_SIDE, as_jpeg, shrink},
    model::ModelCard,
};
use rayon::prelude::*;

use super::{
    Bundle, FORMAT, MANIFEST, PROGRAM, Site, StoredModel, Target, VERSION,
    bundle::gzip,
    ids::{public_ids, public_record},
};

/// The most numbers in one region pack. A page downloads a whole pack to caption one image.
const PACK_VALUES: usize = 50_000;

pub struct Writer {
    target: Target,
    staging: Staging,
    site: Site,
    /// Whether weights and features keep 32 bits.
    is_exact: bool,
}

impl Writer {
    /// Begins with the page, the program, and the bundled models and photos.
    pub fn new(target: Target, bundle: &Bundle, is_exact: bool) -> Result<Self> {
        let staging = target.staging()?;
        let site = Site {
            format: FORMAT.into(),
            version: VERSION,
            model: DEFAULT_MODEL.into(),
            ..Site::default()
        };
        let mut writer = Self { target, staging, site, is_exact };

        for (name, bytes) in bundle.page_files()? {
            match name {
                PROGRAM => writer.put_large(name.as_ref(), &bytes)?,
                _ => writer.put(name.as_ref(), &bytes)?,
            }
        }
        // This stops GitHub Pages from treating the site as Jekyll's.
        writer.put(".nojekyll".as_ref(), b"")?;
        for name in bundled_names() {
            let Some(bytes) = bundled_file(name.as_ref()) else { continue };
            let packed = (name == DEFAULT_MODEL).then(|| gzip(&bytes)).transpose()?;
            let file =
                format!("models/{name}.safetensors{}", if packed.is_some() { ".gz" } else { "" });
            writer.put_large(file.as_ref(), packed.as_deref().unwrap_or(&bytes))?;
            writer.site.models.insert(name.to_owned(), file);
        }
        let bundled = Dataset::bundled()?;
        let images = Vec::from_iter(0..bundled.len());
        let mut regions = |image| bundled.regions(image).map(Some);
        writer.add_images(BUNDLED_FOLDER, &bundled, &images, &mut regions)?;
        Ok(writer)
    }

    fn put(&self, file: &Path, bytes: &[u8]) -> Result<()> {
        write_without_sync(&self.staging.path().join(file), bytes)
    }

    fn put_large(&mut self, file: &Path, bytes: &[u8]) -> Result<()> {
        self.site.sizes.insert(file.display().to_string(), bytes.len() as u64);
        self.put(file, bytes)
    }

    /// Makes `source` the model that the site opens with, and returns its name there.
    fn name_model(&mut self, source: &Path) -> Result<String> {
        let real = match is_model_name(source) {
            true => source.to_owned(),
            false => fs::canonicalize(source).in_file(source)?,
        };
        self.site.model = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if bundled_file(source).is_none() && self.site.models.contains_key(&self.site.model) {
            self.site.model += " (own)";
        }
        Ok(self.site.model.clone())
    }

    /// Adds a pretrained model as its `traces` of some images of `dataset`. The site opens with it.
    pub fn add_stored_model(
        &mut self,
        source: &Path,
        card: &ModelCard,
        dataset: &Dataset,
        traces: impl Iterator<Item = Result<(usize, Trace)>>,
    ) -> Result<()> {
        let (name, catalog) = (self.name_model(source)?, dataset.catalog());
        let mut model = StoredModel::new(&name, card, &catalog.name);
        let ids = public_ids(&catalog.images);
        for traced in traces {
            let (image, trace) = traced?;
            let (file, json) = model.add(ids[image].clone(), trace);
            self.put(&file, &json)?;
            self.site.traces += 1;
        }
        let file = "models/own.json";
        self.site.models.insert(name, file.into());
        self.put_large(file.as_ref(), &serde_json::to_vec(&model).map_err(std::io::Error::from)?)
    }

    /// Adds the model that the site opens with.
    pub fn add_model(&mut self, source: &Path) -> Result<()> {
        self.name_model(source)?;
        if bundled_file(source).is_some() {
            return Ok(());
        }
        let file = "models/own.safetensors";
        let precision = if self.is_exact { Precision::F32 } else { Precision::Int8 };
        let checkpoint = Checkpoint { training: None, ..Checkpoint::open(source)? };
        self.put_large(file.as_ref(), &checkpoint.to_bytes(precision)?)?;
        self.site.models.insert(self.site.model.clone(), file.into());
        Ok(())
    }

    /// Adds the images that the site opens with, except those for which `regions` gives `None`.
    /// Returns the errors of the photos that could not be read.
    pub fn add_data(
        &mut self,
        dataset: &Dataset,
        images: &[usize],
        regions: &mut dyn FnMut(usize) -> Result<Option<Regions>>,
    ) -> Result<Vec<Error>> {
        self.site.data = Some(dataset.catalog().name.clone());
        self.add_images(super::OWN_FOLDER, dataset, images, regions)
    }

    fn add_images(
        &mut self,
        folder: &str,
        dataset: &Dataset,
        images: &[usize],
        regions: &mut dyn FnMut(usize) -> Result<Option<Regions>>,
    ) -> Result<Vec<Error>> {
        let catalog = dataset.catalog();
        let ids = public_ids(&catalog.images);
        let mut found = images
            .iter()
            .filter_map(|&image| Some(regions(image).transpose()?.map(|regions| (image, regions))))
            .peekable();
        let none = || {
            let cause = "none of the images has features or a readable photo";
            Error::new(cause, "See the warnings above").in_file(&catalog.name)
        };
        let (_, first) = found.peek().cloned().ok_or_else(none)??;
        let images_per_pack = NonZeroUsize::new((PACK_VALUES / first.features.len()).min(64))
            .unwrap_or(NonZeroUsize::MIN);
        let layout = Layout { folder: folder.into(), images_per_pack };
        let (_, extractor) = ExtractorKind::Any.features(dataset);

        let (mut records, mut errors) = (Vec::new(), Vec::new());
        while found.peek().is_some() {
            let group: Vec<_> =
                found.by_ref().take(images_per_pack.get()).collect::<Result<_>>()?;
            let (mut pack, mut bytes) =
                (pack::Writer::new(Cursor::new(Vec::new()), self.is_exact), Vec::new());
            group.iter().try_for_each(|(image, regions)| pack.add(&ids[*image], regions))?;
            pack.finish(&mut bytes, extractor)?;
            self.put(&layout.pack(records.len()), &bytes)?;
            let photos = group.par_iter().enumerate().map(|(position, (image, _))| {
                self.add_photo(dataset, *image, &layout, records.len() + position)
            });
            for ((image, _), photo) in group.iter().zip(photos.collect::<Result<Vec<_>>>()?) {
                let photo = photo.map_err(|error| errors.push(error)).unwrap_or_default();
                records.push(ImageRecord {
                    photo,
                    has_regions: true,
                    ..public_record(&catalog.images[*image], &ids[*image])
                });
            }
        }
        // The catalog's warnings would give away local paths.
        let catalog = Catalog::new(catalog.name.clone(), records, Vec::new());
        let extractor = extractor.map(str::to_owned);
        let listing = Listing { catalog, width: first.width, extractor, layout };
        let json = serde_json::to_vec(&listing).map_err(std::io::Error::from)?;
        self.put_large(&Layout::listing(folder.as_ref()), &json)?;
        Ok(errors)
    }

    /// Writes a photo and its thumbnail as new JPEGs, without metadata. The inner error means that
    /// the photo is unreadable.
    fn add_photo(
        &self,
        dataset: &Dataset,
        image: usize,
        layout: &Layout,
        number: usize,
    ) -> Result<Result<Option<PathBuf>>> {
        if dataset.catalog().images[image].photo.is_none() {
            return Ok(Ok(None));
        }
        let photo = match dataset.photo(image) {
            Ok(photo) => photo,
            Err(error) => return Ok(Err(error)),
        };
        self.put(&layout.photo(number, true), &as_jpeg(&shrink(photo.clone(), THUMBNAIL_SIDE))?)?;
        self.put(&layout.photo(number, false), &as_jpeg(&shrink(photo, PHOTO_SIDE))?)?;
        Ok(Ok(Some(layout.photo(number, false))))
    }

    /// Publishes the site. Returns the bytes of the program, the model and the catalog, which a
    /// visitor needs before the first caption.
    pub fn finish(self) -> Result<u64> {
        let Site { model, models, data, sizes, .. } = &self.site;
        let json = serde_json::to_vec_pretty(&self.site).map_err(std::io::Error::from)?;
        self.put(MANIFEST.as_ref(), &json)?;
        self.target.publish(&self.staging.path())?;
        let listing =
            Layout::listing(data.as_ref().map_or(BUNDLED_FOLDER, |_| super::OWN_FOLDER).as_ref());
        Ok(sizes[PROGRAM] + sizes[&models[model]] + sizes[&listing.display().to_string()])
    }
}

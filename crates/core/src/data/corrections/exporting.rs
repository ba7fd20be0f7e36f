//! Taking a person's corrections elsewhere: as one table, or as texts beside the photos.

use std::path::{Path, PathBuf};

use super::{
    CorrectedCatalog, Table, TableKind,
    editing::{Editor, caption_rows},
    parent, sidecar_files, trimmed_texts,
};
use crate::{Result, formats::generated::CaptionFormat};

impl CorrectedCatalog {
    /// The references that a person has written for an image, here or beside its photo. Those of an
    /// annotation file are not among them.
    pub fn own_captions(&self, image: usize) -> Vec<String> {
        let texts = || trimmed_texts(&self.catalog.images[image].references);
        if self.corrections.sidecars.contains_key(&image) {
            return texts();
        }
        let Some(original) = self.corrections.original_references.get(&image) else {
            return Vec::new();
        };
        let original = trimmed_texts(original);
        texts().into_iter().filter(|text| !original.contains(text)).collect()
    }

    /// Writes [`Self::own_captions`] beside each photo that has no text there, or only a model's.
    /// Returns how many texts it wrote.
    pub fn write_own_sidecars(&self, images: &[usize]) -> Result<usize> {
        self.check_takes_sidecars()?;
        let sidecar_of = self.sidecar_paths();
        let files = images.iter().filter_map(|&image| Some((image, sidecar_of(image)?))).collect();
        let mut written = 0;
        let write = |editor: &mut Editor, image: usize, file: PathBuf| {
            let texts = editor.corrected.own_captions(image);
            let photo = self.catalog.images[image].photo.clone().unwrap_or_default();
            let table = editor.table(TableKind::Generated, parent(&photo))?;
            let generated = table.cells_of(image, "caption");
            let is_free = sidecar_files::read(&file)?.iter().all(|it| generated.contains(&&**it));
            if is_free && !texts.is_empty() {
                editor.store_in_sidecar(image, &file, &texts)?;
                written += 1;
            }
            Ok(())
        };
        Editor::new(self).edit_each(files, |_, file| Some(file.clone()), write)?;
        Ok(written)
    }

    /// All the corrections of one kind as a single table.
    pub fn corrections_as_text(&self, kind: TableKind, format: CaptionFormat) -> String {
        let mut table = Table::empty(kind, Path::new(""));
        for (image, record) in self.catalog.images.iter().enumerate() {
            let (_, [name, _]) = self.table_key(image);
            let key = [name, record.id.to_string()];
            if kind == TableKind::Captions && self.corrections.has_own_references(image) {
                table.set_rows(image, &key, &caption_rows(&record.texts()));
            } else if kind == TableKind::Labels
                && let Some([split, tags]) = self.label_cells(image)
            {
                table.set_rows(image, &key, &[vec![&split, &tags]]);
            }
        }
        match format {
            CaptionFormat::Csv => table.to_text(),
            _ => format.write_records(&table.records()) + "\n",
        }
    }
}

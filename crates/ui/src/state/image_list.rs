//! The list of images that all views browse: a split, searched, and perhaps sorted by its failures.
//!
//! The list is computed from the user's choices and the engine's answers, and again whenever one of
//! them changes.

use std::{collections::BTreeMap, sync::Arc};

use boustro_core::{
    Split,
    evaluate::failures::{Arrangement, ExaminedImage},
};
use boustro_engine::{
    DataInfo, NoAnswer, Opened, Reply, System,
    queries::{
        Caption, FailureReport, Failures, FindImages, LocatedImage, Partial, Scope, ScoredCaption,
        SearchWords,
    },
};

use super::{Connection, Notices, Ratings, SearchSettings, Source};

#[derive(Default)]
pub struct ImageList {
    /// The open image, as an index into the catalog. It need not be among those shown.
    pub image: Option<usize>,
    /// All images if `None`.
    pub split: Option<Split>,
    /// As typed.
    pub search_text: String,
    pub filter: Option<ImageFilter>,
    /// Whether to turn to all images if a results file has none in the split.
    may_leave_split: bool,
    /// While "Find failures" is open.
    pub failures: Option<FailureList>,
    /// `None` until the engine has answered for the open data.
    pub shown: Option<Arc<[usize]>>,
    /// Whether `shown` has caught up with the split and the search.
    pub is_current: bool,
    /// The top of a list that is still being sorted. While it is the open image, that follows the top.
    pub followed: Option<usize>,
    pub examined: Option<Arc<Partial<FailureReport>>>,
    /// Rises when the user's choices change the list, and not when new captions do.
    pub revision: u64,
    /// With how many answers had arrived to "Find failures", and to captions if they are searched.
    computed_from: Option<(Inputs, [u64; 2])>,
}

#[derive(Clone, PartialEq)]
pub enum ImageFilter {
    Uncaptioned,
    Unrated,
    Tag(String),
}

#[derive(Clone, Default, PartialEq)]
pub struct FailureList {
    /// The open model, or a results file.
    pub source: Source,
    /// Those that the list was opened with. Trying others on one image leaves the list as it is.
    pub settings: SearchSettings,
    pub arrangement: Arrangement,
}

/// All that `shown` depends on, besides the captions that have been written.
#[derive(PartialEq)]
struct Inputs {
    search: FindImages,
    filter: Option<ImageFilter>,
    tags: Arc<BTreeMap<usize, Vec<String>>>,
    failures: Option<Failures>,
    arrangement: Option<Arrangement>,
    settings: SearchSettings,
    model: Option<boustro_engine::ModelId>,
    /// How many answers have arrived to searches.
    received: u64,
}

impl ImageList {
    /// Turns to new data. The search and the order stay.
    pub(super) fn start_on(&mut self, data: &DataInfo) {
        *self = Self {
            split: data.first_split,
            search_text: std::mem::take(&mut self.search_text),
            failures: self.failures.take(),
            may_leave_split: true,
            revision: self.revision + 1,
            ..Self::default()
        };
    }

    pub fn first(&self) -> Option<usize> {
        self.shown.as_ref()?.first().copied()
    }

    /// What "Find failures" has found about an image.
    pub fn examined(&self, image: usize) -> Option<&ExaminedImage> {
        let rows = &self.examined.as_ref()?.value.images;
        rows.binary_search_by_key(&image, |row| row.image).ok().map(|index| &rows[index])
    }

    /// Whether "Find failures" has examined the whole split, and the list shows that.
    pub fn has_all_failures(&self) -> bool {
        self.is_current && self.examined.as_ref().is_some_and(|examined| examined.is_complete())
    }

    /// The split that is shown, as a statistic names it.
    pub fn scope(&self, engine: &Connection, opened: &Opened) -> Option<Scope> {
        let is_extracted = engine.extraction_progress(opened).is_none();
        Some(Scope { data: opened.data_id()?, split: self.split, is_extracted })
    }

    /// Whose captions the gallery shows.
    pub fn source(&self) -> Source {
        self.failures.as_ref().map_or(Source::OpenModel, |failures| failures.source)
    }

    /// The settings of the gallery's captions, given those that the user has `chosen` since.
    pub fn settings<'a>(&'a self, chosen: &'a SearchSettings) -> &'a SearchSettings {
        self.failures.as_ref().map_or(chosen, |failures| &failures.settings)
    }

    /// The top of the list, or the data's first image if the list is empty.
    pub(super) fn first_image(&self, opened: &Opened) -> Option<usize> {
        let has_images = self.shown.is_some() && opened.size_of(None) > 0;
        self.first().or(has_images.then_some(0))
    }

    /// The open image, unless it only follows the top of the list.
    pub fn chosen_image(&self) -> Option<usize> {
        self.image.filter(|_| self.image != self.followed)
    }

    /// Opens the first image, and goes on doing so as the list grows, until another is chosen.
    pub fn follow_top(&mut self) {
        self.image = self.first().or(self.image);
        self.followed = self.image;
    }

    /// Opens an image, and turns to its split if another is shown. The search and the order stay.
    pub fn go_to_image(&mut self, image: LocatedImage) {
        self.image = Some(image.index);
        self.followed = None;
        if self.split.is_some() {
            self.split = image.split;
        }
    }

    /// Where the open image is among those shown.
    pub fn position(&self) -> Option<usize> {
        self.shown.as_ref()?.iter().position(|&image| Some(image) == self.image)
    }

    pub fn move_by(&mut self, distance: isize) {
        let next =
            self.position().map_or(Some(0), |position| position.checked_add_signed(distance));
        if let Some(&image) = next.and_then(|next| self.shown.as_ref()?.get(next)) {
            self.image = Some(image);
        }
    }

    /// Moves through the shown images by the distance that goes with a pressed key.
    pub fn move_by_keys(&mut self, ui: &egui::Ui, moves: &[(egui::Key, isize)]) {
        for &(key, distance) in moves {
            if ui.input(|input| input.key_pressed(key)) {
                self.move_by(distance);
            }
        }
    }
}

/// The list, with what it takes to caption, search and sort it.
pub struct Listing<'a> {
    pub list: &'a mut ImageList,
    pub engine: &'a mut Connection,
    pub opened: &'a Opened,
    pub(super) settings: &'a SearchSettings,
    pub(super) ratings: &'a Ratings,
    pub notices: &'a mut Notices,
}

impl Listing<'_> {
    /// What writes the gallery's captions.
    pub(super) fn system(&self) -> Option<System> {
        let options = match self.list.source() {
            Source::Results(_) => Default::default(),
            _ => self.opened.can_caption().then(|| self.gallery_settings().options(self.opened))?,
        };
        Some(System { source: self.list.source().resolve(self.opened)?, options })
    }

    fn gallery_settings(&self) -> &SearchSettings {
        self.list.settings(self.settings)
    }

    /// Opens "Find failures" on the open model or a results file, with the worst image first.
    pub fn find_failures(&mut self, source: Source) {
        self.list.may_leave_split = source != Source::OpenModel;
        self.list.failures =
            Some(FailureList { source, settings: self.settings.clone(), ..Default::default() });
        self.update();
        self.list.follow_top();
    }

    pub fn failures_query(&self) -> Option<Failures> {
        self.list.failures.as_ref()?;
        Some(Failures { scope: self.list.scope(self.engine, self.opened)?, system: self.system()? })
    }

    /// An image's caption in the gallery.
    pub fn caption(&mut self, image: usize) -> Reply<ScoredCaption> {
        if let Some(ExaminedImage { caption, cider, search, .. }) = self.list.examined(image) {
            return Ok(ScoredCaption {
                text: caption.clone(),
                confidence: search.iter().flat_map(|it| it.word_confidences.clone()).collect(),
                winner: search.as_ref().map(|search| search.winner),
                cider: *cider,
                is_cut: search.as_ref().is_some_and(|search| search.is_cut),
                is_unfamiliar: search.as_ref().is_some_and(|search| search.is_unfamiliar),
                split: self.list.split,
            });
        }
        if self.list.source() != Source::OpenModel {
            return Err(NoAnswer::Pending);
        }
        let search = self.gallery_settings().search(self.opened, image).ok_or(NoAnswer::Pending)?;
        // After a correction the caption is the same, and stays on screen while its score is renewed.
        self.engine.ask_or_earlier(Caption(search), |Caption(a), Caption(b)| {
            a.image.is_same(b.image) && (a.model, &a.options) == (b.model, &b.options)
        })
    }

    /// The words that a slow model has written of that caption, until it is whole.
    pub fn words_so_far(&mut self, image: usize) -> Option<String> {
        let search = self.gallery_settings().search(self.opened, image)?;
        self.engine.words_so_far(Caption(search))
    }

    pub fn update(&mut self) {
        let Some(data) = self.opened.data_id() else { return };
        let words = SearchWords::new(&self.list.search_text);
        let only_uncaptioned = self.list.filter == Some(ImageFilter::Uncaptioned);
        let search = FindImages { data, split: self.list.split, words, only_uncaptioned };
        self.list.is_current = self.engine.known(&search).is_ok();
        let found =
            self.engine.ask_or_earlier(search.clone(), |a, b| a.data.images == b.data.images);
        let Ok(mut images) = found else { return };

        let captions =
            if search.words.is_empty() { 0 } else { self.engine.slot::<Caption>().received };
        let progress = [self.engine.slot::<Failures>().received, captions];
        let inputs = Inputs {
            received: self.engine.slot::<FindImages>().received,
            search,
            filter: self.list.filter.clone(),
            tags: self.ratings.shown_tags.clone(),
            failures: self.failures_query(),
            arrangement: self.list.failures.as_ref().map(|list| list.arrangement.clone()),
            settings: self.gallery_settings().clone(),
            model: self.list.source().model(self.opened),
        };
        let last = self.list.computed_from.as_ref().filter(|(last, _)| *last == inputs);
        let is_new_choice = match last {
            Some((_, last_progress)) if *last_progress == progress => return,
            _ => last.is_none(),
        };
        self.list.examined =
            inputs.failures.as_ref().and_then(|query| self.engine.known(query).ok());
        if let (Some(examined), source @ Source::Results(_)) =
            (&self.list.examined, self.list.source())
        {
            let may_leave_split = std::mem::take(&mut self.list.may_leave_split);
            if examined.total == 0 && self.list.split.is_none() {
                let name = source.name(self.opened);
                self.notices
                    .warnings
                    .push(format!("{name} has no caption for any of these images"));
                self.list.failures = None;
                return self.update();
            } else if examined.total == 0 && may_leave_split {
                self.list.split = None;
                return self.update();
            }
        }
        if !inputs.search.words.is_empty() && !only_uncaptioned {
            let mut all = self.images_captioned_with(&inputs);
            all.extend(images.iter());
            all.sort_unstable();
            all.dedup();
            images = all.into();
        }
        let passes = |image: &usize| match &inputs.filter {
            None | Some(ImageFilter::Uncaptioned) => true,
            Some(ImageFilter::Unrated) => !self.ratings.is_rated(*image),
            Some(ImageFilter::Tag(tag)) => self.ratings.tags_of(*image).contains(tag),
        };
        if inputs.filter.is_some() {
            images = images.iter().copied().filter(passes).collect();
        }
        // A results file may have captions for only some of the images.
        let is_arranged = |it: &&Arrangement| it.is_active() || inputs.model.is_none();
        if let Some(arrangement) = inputs.arrangement.as_ref().filter(is_arranged)
            && self.list.examined.is_some()
        {
            let rows = images.iter().filter_map(|&image| self.list.examined(image));
            images = arrangement.apply(rows.collect()).iter().map(|row| row.image).collect();
        }
        // An equal list stays the same list, so that the gallery does not scroll.
        if self.list.shown.as_ref() != Some(&images) {
            self.list.shown = Some(images);
            self.list.revision += u64::from(is_new_choice);
        }
        self.list.computed_from = Some((inputs, progress));
        if self.list.followed.is_some() && self.list.followed == self.list.image {
            self.list.follow_top();
        }
    }

    /// The images of the split whose caption, if one has been written, has the words of the search.
    fn images_captioned_with(&mut self, inputs: &Inputs) -> Vec<usize> {
        let FindImages { data, split, words, .. } = &inputs.search;
        let examined = self.list.examined.iter().flat_map(|examined| &examined.value.images);
        let matching = examined.filter(|row| words.are_in(&row.caption));
        let mut images: Vec<_> = matching.map(|row| row.image).collect();

        let options = inputs.settings.options(self.opened);
        for (Caption(search), reply) in &self.engine.slot::<Caption>().answers {
            let is_of_gallery = search.image.data.images == data.images
                && Some(search.model) == inputs.model
                && search.options == options;
            let matches = |caption: &ScoredCaption| {
                (split.is_none() || caption.split == *split) && words.are_in(&caption.text)
            };
            if is_of_gallery && reply.as_ref().is_ok_and(matches) {
                images.push(search.image.index);
            }
        }
        images
    }
}

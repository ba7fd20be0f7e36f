//! Which ratings apply to the captions on screen. A rating belongs to the caption that it judged, so
//! another model or λ has it only where it writes the same words.

use std::{collections::BTreeMap, sync::Arc};

use boustro_core::{
    Error, ImageId, Result,
    data::{Change, Labels, Rating},
};
use boustro_engine::{CaptionSource, DataId, Image, NoAnswer, System, queries::CaptionOf};
use rustc_hash::FxHashMap;

use super::{ImageFilter, View, Workspace};

/// How many captions of rated images are requested at a time.
const ASKED_AT_ONCE: usize = 16;

type AllLabels = Arc<BTreeMap<usize, Labels>>;

#[derive(Default)]
pub struct Ratings {
    /// Each image's tags, after the rating of the caption that is shown for it.
    pub shown_tags: Arc<BTreeMap<usize, Vec<String>>>,
    /// Whether some rated images' captions are still to come, so that `shown_tags` lacks ratings.
    pub is_partial: bool,
    view: View,
    /// The data's images, and the system, that `captions` are of.
    captions_of: Option<(u64, System)>,
    /// The gallery's captions of the rated images. There may be more than a `Slot` keeps.
    captions: FxHashMap<usize, Option<String>>,
    /// How many photos had been extracted when a caption was found missing.
    extracted: usize,
    /// The other things that `shown_tags` was computed from: the labels, and the caption in Flows.
    computed_from: Option<(AllLabels, Option<(usize, String)>)>,
    /// The ratings that the user has given, to notice when someone else changes one.
    own: FxHashMap<usize, (ImageId, String, Rating)>,
}

/// The caption that a rating is for.
pub enum Judged {
    Text(String),
    /// The key was pressed before the caption was on screen.
    Awaited(Box<CaptionOf>),
}

fn no_caption() -> Error {
    Error::new("this photo has no caption to rate", "Rate it once it shows one")
}

impl Ratings {
    pub(super) fn note_own(
        &mut self,
        image: usize,
        id: &ImageId,
        caption: &str,
        new: Option<Rating>,
    ) {
        match new {
            Some(rating) => self.own.insert(image, (id.clone(), caption.to_owned(), rating)),
            None => self.own.remove(&image),
        };
    }

    pub(super) fn forget_own(&mut self, changes: &[Change]) {
        self.own.retain(|_, (id, ..)| changes.iter().all(|change| change.image() != Some(id)));
    }
}

impl Workspace {
    /// An image's tags, after the rating of the caption that is shown for it.
    pub fn tags_of(&self, image: usize) -> &[String] {
        self.ratings.shown_tags.get(&image).map_or(&[], Vec::as_slice)
    }

    pub fn is_rated(&self, image: usize) -> bool {
        self.tags_of(image).first().is_some_and(|tag| Rating::parse(tag).is_some())
    }

    /// A caption does not depend on the references, so corrections cause no new query.
    pub fn caption_query(&self, index: usize, system: System) -> Option<CaptionOf> {
        let data = DataId { revision: 0, ..self.data_id()? };
        Some(CaptionOf { image: Image { data, index }, system })
    }

    fn gallery_system(&self) -> Option<System> {
        let source = self.gallery_source().resolve(&self.opened)?;
        let options = match source {
            CaptionSource::Model(_) => {
                self.can_caption().then(|| self.options(self.gallery_settings()))?
            }
            CaptionSource::Results(_) => Default::default(),
        };
        Some(System { source, options })
    }

    /// The open image's caption in the view that is shown.
    pub(super) fn caption_to_rate(&mut self) -> Result<Judged> {
        let image = self.image.ok_or_else(no_caption)?;
        let (shown, system) = if self.ratings.view == View::Flows {
            let search = self.search().ok_or_else(no_caption)?;
            let system =
                System { source: CaptionSource::Model(search.model), options: search.options };
            (self.current_trace().ok().map(|trace| trace.caption.text.clone()), Some(system))
        } else {
            (self.caption(image).ok().map(|caption| caption.text), self.gallery_system())
        };
        let awaited = || Some(Judged::Awaited(Box::new(self.caption_query(image, system?)?)));
        shown.map(Judged::Text).or_else(awaited).ok_or_else(no_caption)
    }

    /// `None` while it is on its way.
    pub(super) fn text_of(&mut self, judged: &Judged) -> Result<Option<String>> {
        let reply = match judged {
            Judged::Text(text) => Ok(Some(text.clone())),
            Judged::Awaited(query) => self.engine.ask(CaptionOf::clone(query)),
        };
        match reply {
            Ok(Some(text)) if !text.trim().is_empty() => Ok(Some(text)),
            Err(NoAnswer::Pending) => Ok(None),
            _ => Err(no_caption()),
        }
    }

    pub(super) fn update_ratings(&mut self, view: View) {
        self.ratings.view = view;
        let Some(data) = self.data() else { return };
        let (labels, images) = (data.labels.clone(), data.id.images);
        let captions_of = self.gallery_system().map(|system| (images, system));
        if self.ratings.captions_of != captions_of {
            if self.ratings.captions_of.as_ref().is_none_or(|(before, _)| *before != images) {
                self.ratings.own.clear();
            }
            self.ratings.captions.clear();
            (self.ratings.captions_of, self.ratings.computed_from) = (captions_of, None);
        }
        // Elsewhere nothing depends on them, and dragging λ would caption them all again and again.
        let is_filtered =
            self.list.filter.as_ref().is_some_and(|it| *it != ImageFilter::Uncaptioned);
        if view == View::Gallery || is_filtered {
            self.ask_for_rated_captions(&labels);
        }
        if !self.is_saving() {
            self.announce_changed_ratings(&labels);
        }

        let trace = (view == View::Flows).then(|| self.current_trace().ok()).flatten();
        let in_flows = self.image.zip(trace.map(|trace| trace.caption.text.clone()));
        let own = &mut self.ratings;
        if own
            .computed_from
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(&it.0, &labels) && it.1 == in_flows)
        {
            return;
        }
        let tags = |(&image, labels): (&usize, &Labels)| {
            let caption = in_flows.as_ref().filter(|it| it.0 == image).map(|it| it.1.as_str());
            let caption = caption.or_else(|| own.captions.get(&image)?.as_deref());
            let rating =
                labels.rating_of(caption.unwrap_or_default()).map(|it| it.name().to_owned());
            (image, rating.into_iter().chain(labels.tags.clone()).collect())
        };
        own.shown_tags = Arc::new(labels.iter().map(tags).collect());
        own.computed_from = Some((labels, in_flows));
    }

    fn ask_for_rated_captions(&mut self, labels: &BTreeMap<usize, Labels>) {
        let own = &mut self.ratings;
        own.is_partial = false;
        let Some((_, system)) = own.captions_of.clone() else { return };
        if std::mem::replace(&mut own.extracted, self.engine.extracted) != self.engine.extracted {
            own.captions.retain(|_, caption| caption.is_some());
        }
        let rated = labels.iter().filter(|(_, labels)| !labels.ratings.is_empty()).map(|it| *it.0);
        let mut missing = Vec::from_iter(rated.filter(|image| !own.captions.contains_key(image)));
        // Those on screen come first.
        missing.sort_by_key(|image| image.abs_diff(self.image.unwrap_or(0)));
        let mut asked = 0;
        for image in missing {
            let Some(query) = self.caption_query(image, system.clone()) else { return };
            match self.engine.ask(query) {
                Err(NoAnswer::Pending) => asked += 1,
                reply => {
                    self.ratings.captions.insert(image, reply.ok().flatten());
                    self.ratings.computed_from = None;
                }
            }
            if asked == ASKED_AT_ONCE {
                break;
            }
        }
        self.ratings.is_partial = asked > 0;
    }

    fn announce_changed_ratings(&mut self, labels: &BTreeMap<usize, Labels>) {
        self.ratings.own.retain(|image, (id, caption, own)| {
            let now = labels.get(image).and_then(|labels| labels.rating_of(caption));
            if now != Some(*own) {
                self.notices.warnings.push(format!(
                    "someone else has changed your rating of {id} from {} to {}",
                    own.name(),
                    now.map_or("none", Rating::name)
                ));
            }
            now == Some(*own)
        });
    }
}

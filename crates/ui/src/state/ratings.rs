//! Which ratings apply to the captions on screen. A rating belongs to the caption that it judged, so
//! another model or λ has it only where it writes the same words.

use std::{collections::BTreeMap, sync::Arc};

use boustro_core::{
    Error, ImageId, Result,
    data::{Change, Labels, Rating},
};
use boustro_engine::{DataId, DataInfo, Image, NoAnswer, Opened, System, queries::CaptionOf};
use rustc_hash::FxHashMap;

use super::{Connection, Notices};

/// How many captions of rated images are requested at a time.
const ASKED_AT_ONCE: usize = 16;

type AllLabels = Arc<BTreeMap<usize, Labels>>;

#[derive(Default)]
pub struct Ratings {
    /// Each image's tags, after the rating of the caption that is shown for it.
    pub shown_tags: Arc<BTreeMap<usize, Vec<String>>>,
    /// Whether some rated images' captions are still to come, so that `shown_tags` lacks ratings.
    pub is_partial: bool,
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

pub(super) fn no_caption() -> Error {
    Error::new("this photo has no caption to rate", "Rate it once it shows one")
}

/// A caption does not depend on the references, so corrections cause no new query.
pub fn caption_query(opened: &Opened, index: usize, system: System) -> Option<CaptionOf> {
    let data = DataId { revision: 0, ..opened.data_id()? };
    Some(CaptionOf { image: Image { data, index }, system })
}

impl Judged {
    /// The caption that is `shown`, or else the one that is `awaited`.
    pub(super) fn new(shown: Option<String>, awaited: Option<CaptionOf>) -> Result<Self> {
        shown.map(Self::Text).or(awaited.map(Box::new).map(Self::Awaited)).ok_or_else(no_caption)
    }

    /// `None` while it is on its way.
    pub(super) fn text(&self, engine: &mut Connection) -> Result<Option<String>> {
        let reply = match self {
            Self::Text(text) => Ok(Some(text.clone())),
            Self::Awaited(query) => engine.ask(CaptionOf::clone(query)),
        };
        match reply {
            Ok(Some(text)) if !text.trim().is_empty() => Ok(Some(text)),
            Err(NoAnswer::Pending) => Ok(None),
            _ => Err(no_caption()),
        }
    }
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

    /// An image's tags, after the rating of the caption that is shown for it.
    pub fn tags_of(&self, image: usize) -> &[String] {
        self.shown_tags.get(&image).map_or(&[], Vec::as_slice)
    }

    pub fn is_rated(&self, image: usize) -> bool {
        self.tags_of(image).first().is_some_and(|tag| Rating::parse(tag).is_some())
    }

    /// Forgets the captions if the data or the gallery's `system` has changed.
    pub(super) fn turn_to(&mut self, data: &DataInfo, system: Option<System>) {
        let images = data.id.images;
        let captions_of = system.map(|system| (images, system));
        if self.captions_of != captions_of {
            if self.captions_of.as_ref().is_none_or(|(before, _)| *before != images) {
                self.own.clear();
            }
            self.captions.clear();
            (self.captions_of, self.computed_from) = (captions_of, None);
        }
    }

    /// `in_flows` is the open image with its caption in the Flows view, if that is shown.
    pub(super) fn update_tags(&mut self, labels: AllLabels, in_flows: Option<(usize, String)>) {
        if self
            .computed_from
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(&it.0, &labels) && it.1 == in_flows)
        {
            return;
        }
        let tags = |(&image, labels): (&usize, &Labels)| {
            let caption = in_flows.as_ref().filter(|it| it.0 == image).map(|it| it.1.as_str());
            let caption = caption.or_else(|| self.captions.get(&image)?.as_deref());
            let rating =
                labels.rating_of(caption.unwrap_or_default()).map(|it| it.name().to_owned());
            (image, rating.into_iter().chain(labels.tags.clone()).collect())
        };
        self.shown_tags = Arc::new(labels.iter().map(tags).collect());
        self.computed_from = Some((labels, in_flows));
    }

    pub(super) fn ask_for_captions(
        &mut self,
        engine: &mut Connection,
        opened: &Opened,
        open_image: Option<usize>,
    ) {
        self.is_partial = false;
        let (Some((_, system)), Some(data)) = (self.captions_of.clone(), opened.data()) else {
            return;
        };
        if std::mem::replace(&mut self.extracted, engine.extracted.all) != engine.extracted.all {
            self.captions.retain(|_, caption| caption.is_some());
        }
        let rated =
            data.labels.iter().filter(|(_, labels)| !labels.ratings.is_empty()).map(|it| *it.0);
        let mut missing = Vec::from_iter(rated.filter(|image| !self.captions.contains_key(image)));
        // Those on screen come first.
        missing.sort_by_key(|image| image.abs_diff(open_image.unwrap_or(0)));
        let mut asked = 0;
        for image in missing {
            let Some(query) = caption_query(opened, image, system.clone()) else { return };
            match engine.ask(query) {
                Err(NoAnswer::Pending) => asked += 1,
                reply => {
                    self.captions.insert(image, reply.ok().flatten());
                    self.computed_from = None;
                }
            }
            if asked == ASKED_AT_ONCE {
                break;
            }
        }
        self.is_partial = asked > 0;
    }

    pub(super) fn announce_changes(&mut self, labels: &AllLabels, notices: &mut Notices) {
        self.own.retain(|image, (id, caption, own)| {
            let now = labels.get(image).and_then(|labels| labels.rating_of(caption));
            if now != Some(*own) {
                notices.warnings.push(format!(
                    "someone else has changed your rating of {id} from {} to {}",
                    own.name(),
                    now.map_or("none", Rating::name)
                ));
            }
            now == Some(*own)
        });
    }
}

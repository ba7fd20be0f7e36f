//! Choosing a pretrained model: the consent to its download, and the offer that is made for the
//! user's first folder of photos.

use std::path::Path;

use boustro_core::checkpoint::DEFAULT_MODEL;
use boustro_engine::{Command, DataSource, Open, PretrainedModel};

use super::{Connection, Consent, Workspace};

#[derive(Default)]
pub struct ModelChoice {
    /// Whether a folder of photos may change the model: someone is at the window, and has chosen
    /// no model since it opened.
    pub follows_photos: bool,
    /// The name of the model for such a folder, once the user has chosen. It is a setting.
    pub for_photos: Option<String>,
    /// The option that is selected, while the offer is shown.
    pub offer: Option<Offered>,
    pub download: Option<ModelDownload>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Offered {
    BestCaptions,
    TwoFlows,
}

pub struct ModelDownload {
    pub model: PretrainedModel,
    pub is_agreed: bool,
    /// What to open once it is here.
    then: Option<Open>,
}

impl ModelChoice {
    /// Asks whether to download the model `name`, if that is needed. Returns whether it is.
    pub fn ask_to_download(
        &mut self,
        engine: &Connection,
        name: &Path,
        then: Option<&Open>,
    ) -> bool {
        let is_missing = |it: &&PretrainedModel| {
            !it.is_downloaded && [&it.name, &it.repository].iter().any(|it| name == Path::new(it))
        };
        let Some(model) = engine.capabilities.pretrained.iter().find(is_missing) else {
            return false;
        };
        let is_agreed = self.download.as_ref().is_some_and(|it| it.is_agreed && it.model == *model);
        self.download =
            Some(ModelDownload { model: model.clone(), is_agreed, then: then.cloned() });
        true
    }

    pub fn agree_to_download(&mut self, engine: &Connection) {
        if let Some(download) = self.download.as_mut().filter(|it| !it.is_agreed) {
            download.is_agreed = true;
            engine.command(Command::Download(download.model.name.clone()));
        }
    }

    pub fn is_undecided(&self) -> bool {
        self.offer.is_some() || self.download.is_some()
    }
}

impl Workspace {
    pub fn open_model(&mut self, name: &str) {
        self.open(Open { model: Some(name.into()), ..Open::default() });
    }

    /// Whether `request` has to wait for a model's download.
    pub(super) fn awaits_download(&mut self, request: &Open) -> bool {
        let choice = &mut self.model_choice;
        if request.model.is_some() && request.data.is_none() {
            (choice.follows_photos, choice.offer) = (false, None);
            // The model that was chosen earlier must not replace this one when it arrives.
            if let Some(download) = &mut choice.download {
                download.then.take_if(|earlier| earlier.model.is_some());
            }
        }
        let mut models = request.model.iter().chain(&request.added_models);
        models.any(|name| choice.ask_to_download(&self.engine, name, Some(request)))
    }

    pub(super) fn handle_model_download(&mut self, name: &str, is_complete: bool) {
        for model in self.engine.capabilities.pretrained.iter_mut().filter(|it| it.name == name) {
            model.is_downloaded |= is_complete;
        }
        let download = self.model_choice.download.take_if(|it| it.model.name == name);
        if let Some(request) = download.and_then(|it| it.then).filter(|_| is_complete) {
            self.open(request);
        }
    }

    fn shows_own_photos(&self) -> bool {
        let data = self.opened.data().filter(|_| !self.engine.is_remote());
        data.is_some_and(|data| {
            matches!(data.source, DataSource::Paths(_))
                && 2 * data.photos_to_extract > data.image_count
        })
    }

    /// For photos that have just been opened, makes the offer, or opens the model that the user
    /// chose then.
    pub(super) fn choose_model_for_photos(&mut self) {
        self.model_choice.offer = None;
        let can_offer = !self.engine.capabilities.pretrained.is_empty();
        if !(self.model_choice.follows_photos && can_offer && self.shows_own_photos()) {
            return;
        }
        match self.model_choice.for_photos.clone() {
            None => self.model_choice.offer = Some(Offered::BestCaptions),
            Some(name) if name != DEFAULT_MODEL => self.open_model(&name),
            Some(_) => {}
        }
    }

    pub fn accept_offer(&mut self, offered: Offered) {
        self.model_choice.offer = None;
        match (offered, self.engine.capabilities.pretrained.last().cloned()) {
            (Offered::BestCaptions, Some(best)) => {
                self.pick_model(&best.name);
                self.model_choice.agree_to_download(&self.engine);
            }
            _ => {
                self.model_choice.for_photos = Some(DEFAULT_MODEL.to_owned());
                self.extraction.consent = Consent::Given;
            }
        }
    }

    /// Opens a model of the menu. With the user's photos open, it is also the one for next time.
    pub fn pick_model(&mut self, name: &str) {
        if self.shows_own_photos() {
            self.model_choice.for_photos = Some(name.to_owned());
        }
        self.open_model(name);
    }
}

//! Keeps the page's address and the application in step, both ways.

use std::path::PathBuf;

use egui::Context;
use wasm_bindgen::JsValue;

use crate::{
    ImageId,
    data::FEATURED_PHOTO,
    engine::{DataSource, Open},
    site::Site,
    ui::{Launch, Link, View, app::App, widgets::shortened},
};

/// Seconds for which a place must last before it is written. Browsers limit how often that may be.
const PATIENCE: f64 = 0.25;

pub struct Address {
    site: Site,
    /// The fragment as it was last read or written.
    fragment: String,
    /// The place that was last written, unless the visitor has gone to an address since.
    written: Option<Link>,
    /// Where the application is, and since when.
    current: (Link, f64),
    /// The visitor's own data and models, which a link can name only until the page is reloaded.
    given: (Option<DataSource>, Vec<String>),
    /// Why the address was not followed, until that can be shown.
    objection: Option<String>,
}

fn fragment_now() -> String {
    web_sys::window().and_then(|window| window.location().hash().ok()).unwrap_or_default()
}

impl Address {
    pub fn new(site: Site) -> Self {
        Self {
            site,
            fragment: String::new(),
            written: None,
            current: Default::default(),
            given: Default::default(),
            objection: None,
        }
    }

    /// Where the fragment leads, or else the site's first page.
    fn destination(&mut self) -> (Link, DataSource, PathBuf) {
        (self.fragment, self.written) = (fragment_now(), None);
        let usual =
            if self.site.data.is_some() { DataSource::Published } else { DataSource::Bundled };
        let lacks =
            |what: &str, name: &str| format!("this site has no {what} “{}”", shortened(name, 40));
        let resolved = Link::parse(&self.fragment).and_then(|link| {
            let data = match link.data.as_deref() {
                None => Some(usual.clone()),
                Some("bundled") => Some(DataSource::Bundled),
                Some("own") => self.site.data.as_ref().map(|_| DataSource::Published),
                Some(name) => self.given.0.clone().filter(|_| name == "files"),
            };
            let data =
                data.ok_or_else(|| lacks("data", link.data.as_deref().unwrap_or_default()))?;
            let model = link.model.clone().unwrap_or_else(|| self.site.model.clone());
            let is_known = self.site.models.contains_key(&model) || self.given.1.contains(&model);
            if is_known { Ok((link, data, model)) } else { Err(lacks("model", &model)) }
        });
        let (link, data, model) = resolved.unwrap_or_else(|cause| {
            self.objection = Some(format!("the link was not followed: {cause}"));
            (Link::default(), usual, self.site.model.clone())
        });
        (link, data, model.into())
    }

    pub fn launch(&mut self) -> Launch {
        let (link, data, model) = self.destination();
        let model =
            Some(model).filter(|model| model.as_os_str() != crate::checkpoint::DEFAULT_MODEL);
        Launch {
            link,
            data: Some(data).filter(|data| *data != DataSource::Bundled),
            model,
            ..Launch::default()
        }
    }

    /// Follows Back, Forward, or an address that was typed.
    pub fn read(&mut self, app: &mut App) {
        if app.destination.is_none() {
            self.objection
                .take()
                .into_iter()
                .for_each(|objection| app.workspace.notices.warning(objection));
        }
        if fragment_now() == self.fragment {
            return;
        }
        let (mut link, data, model) = self.destination();
        let is_bundled = data == DataSource::Bundled;
        link.view = link.view.or(Some(if is_bundled || link.image.is_some() {
            View::Flows
        } else {
            View::Gallery
        }));
        link.image = link.image.or(is_bundled.then(|| ImageId::parse(FEATURED_PHOTO)));
        let (opened, is_opening) = (&app.workspace.opened, app.workspace.is_opening);
        let data = Some(data)
            .filter(|data| is_opening || opened.data.as_ref().is_none_or(|(open, _)| open != data));
        let model = Some(model).filter(|model| {
            is_opening || opened.model.as_ref().is_none_or(|open| open.source != *model)
        });
        if data.is_some() || model.is_some() {
            app.workspace.open(Open { data, model, ..Open::default() });
        }
        app.workspace.notices.clear();
        (app.endings.seeks_offender, app.compare.follows_largest_win, app.destination) =
            (false, false, Some(link));
    }

    /// Another view, image, model or data is a new entry in the history. Returns whether the address is up to date.
    pub fn write(&mut self, context: &Context, app: &App) -> bool {
        let Some(link) = self.place_of(app) else { return app.destination.is_none() };
        let now = context.input(|input| input.time);
        if link != self.current.0 {
            self.current = (link.clone(), now);
        }
        if self.written.as_ref() == Some(&link) {
            return true;
        }
        // Going somewhere is written at once, so that Back is right however soon it comes.
        let is_new_entry = self.written.as_ref().is_some_and(|old| {
            (old.view, &old.data, &old.model) != (link.view, &link.data, &link.model)
        });
        if now < self.current.1 + PATIENCE && !is_new_entry {
            context.request_repaint_after_secs(PATIENCE as f32);
            return false;
        }
        let is_chosen = app.view != View::Compare || !app.compare.follows_largest_win;
        let is_new_entry = is_new_entry
            || (is_chosen && self.written.as_ref().is_some_and(|old| old.image != link.image));
        if let Some(history) = web_sys::window().and_then(|window| window.history().ok()) {
            let write = if is_new_entry {
                web_sys::History::push_state_with_url
            } else {
                web_sys::History::replace_state_with_url
            };
            _ = write(&history, &JsValue::NULL, "", Some(&format!("#{}", link.fragment())));
        }
        (self.fragment, self.written) = (fragment_now(), Some(link));
        true
    }

    /// `None` on the way to somewhere.
    fn place_of(&mut self, app: &App) -> Option<Link> {
        let workspace = Some(&app.workspace)
            .filter(|workspace| !workspace.is_opening && app.destination.is_none())?;
        let data = match &workspace.opened.data.as_ref()?.0 {
            DataSource::Bundled => "bundled",
            DataSource::Published => "own",
            given => {
                self.given.0 = Some(given.clone());
                "files"
            }
        };
        let model = workspace.opened.model.as_ref()?.source.display().to_string();
        if !self.given.1.contains(&model) {
            self.given.1.push(model.clone());
        }
        let has_selection = app.view == View::Flows;
        Some(Link {
            view: Some(app.view),
            data: Some(data.to_owned()),
            model: Some(model),
            image: Some(workspace.record()?.id.clone()),
            lambda: workspace.options.lambda,
            beam: Some(workspace.options.beam),
            mark: if has_selection { app.flows.selection.mark() } else { Default::default() },
            examined: Some(app.endings.source).filter(|_| app.view == View::Endings),
            systems: app
                .compare
                .systems
                .clone()
                .map(|system| Some(system).filter(|_| app.view == View::Compare)),
        })
    }
}

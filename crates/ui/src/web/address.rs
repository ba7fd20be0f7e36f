//! Keeps the page's address and the application in step, both ways.

use std::{collections::BTreeMap, path::PathBuf};

use boustro_core::{DataPaths, ImageId, data::FEATURED_PHOTO};
use boustro_engine::{DataSource, Open, site::Site};
use egui::Context;
use wasm_bindgen::JsValue;

use crate::{Launch, Link, View, app::App};

/// Seconds for which a place must last before it is written. Browsers limit how often that may be.
const WRITE_DELAY: f64 = 0.25;

pub struct Address {
    site: Site,
    /// Whether the engine is a server's, where a link can name any data and model by its path.
    is_server: bool,
    /// The fragment as it was last read or written.
    fragment: String,
    /// The place that was last written, unless the visitor has gone to an address since.
    written: Option<Link>,
    /// Where the application is, and since when.
    current: (Link, f64),
    /// The visitor's own data and models, which a link can name only until the page is reloaded.
    given_data: BTreeMap<String, DataSource>,
    given_models: Vec<String>,
    /// What was wrong with the address, until that can be shown.
    problems: Vec<String>,
}

fn fragment_now() -> String {
    web_sys::window().and_then(|window| window.location().hash().ok()).unwrap_or_default()
}

impl Address {
    pub fn new(site: Site, is_server: bool) -> Self {
        Self {
            site,
            is_server,
            fragment: String::new(),
            written: None,
            current: Default::default(),
            given_data: BTreeMap::new(),
            given_models: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// Where the fragment leads. What it does not say, or says wrongly, is as on the site's first page.
    /// The application itself reports data or a model that the site lacks.
    fn destination(&mut self) -> (Link, DataSource, PathBuf) {
        self.fragment = fragment_now();
        self.written = None;
        let (link, problems) = Link::parse(&self.fragment);

        let has_own = self.site.data.is_some();
        let mut data = if has_own { DataSource::Published } else { DataSource::Bundled };
        let given = link.data.as_ref().and_then(|name| self.given_data.get(name));
        match (link.data.as_deref(), given) {
            (Some("bundled"), _) => data = DataSource::Bundled,
            (_, Some(given)) => data = given.clone(),
            (Some(path), _)
                if self.is_server && path != "own" && !path.starts_with(Link::FILES) =>
            {
                data = DataSource::Paths(DataPaths::at(path));
            }
            _ => {}
        }
        let mut model = &self.site.model;
        match &link.model {
            Some(name)
                if self.is_server
                    || self.site.models.contains_key(name)
                    || self.given_models.contains(name) =>
            {
                model = name
            }
            Some(_) | None => {}
        }
        let model = PathBuf::from(model);
        self.problems = problems;
        (link, data, model)
    }

    pub fn launch(&mut self) -> Launch {
        let (link, data, model) = self.destination();
        let model = Some(model)
            .filter(|model| model.as_os_str() != boustro_core::checkpoint::DEFAULT_MODEL);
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
            let warnings = self
                .problems
                .drain(..)
                .map(|problem| format!("a part of the link was left out: {problem}"));
            app.workspace.notices.warnings.extend(warnings);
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
        let (opened, is_opening) = (&app.workspace.opened, app.workspace.loading.is_opening());
        let data = Some(data).filter(|data| {
            is_opening || opened.data.as_ref().is_none_or(|open| open.source != *data)
        });
        let model = Some(model).filter(|model| {
            is_opening || opened.model.as_ref().is_none_or(|open| open.path != *model)
        });
        if data.is_some() || model.is_some() {
            app.workspace.open(Open { data, model, ..Open::default() });
        }
        app.go_to(link);
    }

    /// Another view, image, split, model, results file or data is a new entry in the history. Returns whether the address is up to date.
    pub fn write(&mut self, context: &Context, app: &App) -> bool {
        let Some(link) = app.link() else { return app.destination.is_none() };
        self.note_given_files(app, &link);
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
                || old.split != link.split
                || !old.sources().eq(link.sources())
        });
        if now < self.current.1 + WRITE_DELAY && !is_new_entry {
            context.request_repaint_after_secs(WRITE_DELAY as f32);
            return false;
        }
        let is_new_entry = is_new_entry
            || (app.has_chosen_image()
                && self.written.as_ref().is_some_and(|old| old.image != link.image));
        if let Some(history) = web_sys::window().and_then(|window| window.history().ok()) {
            let write = if is_new_entry {
                web_sys::History::push_state_with_url
            } else {
                web_sys::History::replace_state_with_url
            };
            _ = write(&history, &JsValue::NULL, "", Some(&format!("#{}", link.fragment())));
        }
        self.fragment = fragment_now();
        self.written = Some(link);
        true
    }

    fn note_given_files(&mut self, app: &App, link: &Link) {
        if let Some(data) = &app.workspace.opened.data
            && let Some(name) = link.data.as_ref().filter(|name| name.starts_with(Link::FILES))
        {
            self.given_data.insert(name.clone(), data.source.clone());
        }
        if let Some(model) = &link.model
            && !self.given_models.contains(model)
        {
            self.given_models.push(model.clone());
        }
    }
}

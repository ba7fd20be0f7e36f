//! Whose captions a view shows. Those that need particular models take the open one where it fits,
//! and bundled ones for the rest.

use std::sync::{Arc, PoisonError};

use serde::{Deserialize, Serialize};

use super::{
    ModelInfo, Opened,
    opening::{Loaded, OpenModel},
};
use crate::{
    Captioner, DecodeOptions, Error, Model, Result,
    checkpoint::{FAULTY_AND_CURED, FUTURECAP, bundled_names},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Open,
    FutureCap,
    TwoFlows,
    /// Trained with the authors' reward.
    Faulty,
    /// Trained with the corrected reward.
    Cured,
    Bundled(usize),
    /// One of the models that were opened only to be compared.
    Rival(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Model(Role),
    /// One of the open results files.
    Results(usize),
}

/// A results file ignores the options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct System {
    pub source: Source,
    pub options: DecodeOptions,
}

/// A search, and the layer of its model that points best.
pub type Attended = (Arc<crate::Trace>, usize);

impl Role {
    /// The bundled model that takes this role, unless one of the user's does.
    pub(super) fn stand_in(self, open: Option<&ModelInfo>) -> Option<&'static str> {
        let shape = open.map(|model| &model.card.architecture);
        match self {
            Self::Open | Self::Rival(_) => None,
            Self::FutureCap => shape.is_none_or(|shape| !shape.has_teacher()).then_some(FUTURECAP),
            Self::TwoFlows => shape.is_none_or(|shape| !shape.has_partner()).then_some("cbtrans"),
            Self::Faulty => Some(FAULTY_AND_CURED[0]),
            Self::Cured => Some(FAULTY_AND_CURED[1]),
            Self::Bundled(index) => bundled_names().nth(index),
        }
    }

    pub fn name(self, opened: &Opened) -> &str {
        let own = if let Self::Rival(index) = self {
            opened.rivals.get(index)
        } else {
            opened.model.as_ref()
        };
        self.stand_in(opened.model.as_ref())
            .or(own.map(|model| model.name.as_str()))
            .unwrap_or("no model")
    }
}

impl Source {
    pub fn name(self, opened: &Opened) -> &str {
        match self {
            Self::Model(role) => role.name(opened),
            Self::Results(index) => &opened.results[index].name,
        }
    }
}

impl Loaded {
    /// The model for a role. A bundled one is opened when it is first needed, and then kept.
    pub fn cast(&self, role: Role) -> Result<Arc<Captioner>> {
        let open = self.model.as_ref();
        let Some(name) = role.stand_in(open.map(|model| &model.info)) else {
            let own = if let Role::Rival(index) = role { self.rivals.get(index) } else { open };
            return own
                .map(|model| model.captioner.clone())
                .ok_or_else(|| Error::new("no model is open", "Choose one in the Model menu"));
        };
        if let Some(OpenModel { captioner, .. }) =
            open.filter(|model| model.info.source.as_os_str() == name)
        {
            return Ok(captioner.clone());
        }
        let stand_ins = || self.stand_ins.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(captioner) = stand_ins().get(name) {
            return Ok(captioner.clone());
        }
        let captioner = Arc::new(Captioner::from(Model::open_on(name.as_ref(), &self.device)?));
        Ok(stand_ins().entry(name).or_insert(captioner).clone())
    }

    /// Each model's search on one image. A results file has none, nor has a photo without regions.
    pub fn duel(&self, image: usize, systems: &[System; 2]) -> [Option<Attended>; 2] {
        systems.each_ref().map(|System { source, options }| {
            let Source::Model(role) = source else { return None };
            let regions = self.data.as_ref()?.regions(image).ok()??;
            let captioner = self.cast(*role).ok()?;
            Some((
                Arc::new(captioner.trace(&regions, options).ok()?),
                captioner.card().attention_layer(),
            ))
        })
    }
}

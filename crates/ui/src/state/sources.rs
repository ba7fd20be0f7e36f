//! The user's choice of which model or results file a view shows, and the id that a query needs for
//! it.

use boustro_core::{
    DecodeOptions,
    checkpoint::{FAULTY_AND_CURED, FUTURECAP, bundled_names},
};
use boustro_engine::{CaptionSource, ModelId, ModelInfo, ModelSource, Opened};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Source {
    /// Whichever model is open.
    #[default]
    OpenModel,
    /// By its place in `bundled_names`.
    Bundled(usize),
    /// An index into [`Opened::added_models`].
    AddedModel(usize),
    /// An index into [`Opened::results`].
    Results(usize),
}

impl Source {
    fn bundled(name: &str) -> Self {
        Self::Bundled(bundled_names().position(|it| it == name).expect("the model is bundled"))
    }

    /// The bundled model that was trained with the authors' reward.
    pub fn with_bad_endings() -> Self {
        Self::bundled(FAULTY_AND_CURED[0])
    }

    /// The model that differs from this one in having learnt from the corrected reward. Only the
    /// bundled model with bad endings has one.
    pub fn retrained(self, opened: &Opened) -> Option<Self> {
        let is_faulty = self == Self::with_bad_endings()
            || self.info(opened).is_some_and(|it| it.path.as_os_str() == FAULTY_AND_CURED[0]);
        is_faulty.then(|| Self::bundled(FAULTY_AND_CURED[1]))
    }

    /// The open model if it has a teacher, and else a bundled one that has.
    pub fn with_teacher(opened: &Opened) -> Self {
        let fits = opened.model.as_ref().is_some_and(|it| it.card.architecture.has_teacher());
        if fits { Self::OpenModel } else { Self::bundled(FUTURECAP) }
    }

    /// The open model if it has two flows, and else a bundled one that has.
    pub fn with_partner(opened: &Opened) -> Self {
        let fits = opened.model.as_ref().is_some_and(|it| it.card.architecture.has_partner());
        if fits { Self::OpenModel } else { Self::bundled("cbtrans") }
    }

    /// Every choice that there is.
    pub fn all(opened: &Opened) -> impl Iterator<Item = Self> {
        std::iter::once(Self::OpenModel)
            .chain((0..bundled_names().count()).map(Self::Bundled))
            .chain((0..opened.added_models.len()).map(Self::AddedModel))
            .chain((0..opened.results.len()).map(Self::Results))
    }

    fn info(self, opened: &Opened) -> Option<&ModelInfo> {
        match self {
            Self::OpenModel => opened.model.as_ref(),
            Self::AddedModel(index) => opened.added_models.get(index),
            Self::Bundled(_) | Self::Results(_) => None,
        }
    }

    pub fn name(self, opened: &Opened) -> &str {
        let name = match self {
            Self::OpenModel | Self::AddedModel(_) => self.info(opened).map(|it| it.name.as_str()),
            Self::Bundled(index) => bundled_names().nth(index),
            Self::Results(index) => opened.results.get(index).map(String::as_str),
        };
        name.unwrap_or("no model")
    }

    /// Its CIDEr on COCO's test split, if it is a bundled model.
    pub fn test_cider(self, opened: &Opened) -> Option<f64> {
        let name = match self {
            Self::Bundled(index) => bundled_names().nth(index)?,
            _ => self.info(opened)?.path.to_str()?,
        };
        boustro_weights::TEST_CIDER.iter().find(|(known, _)| *known == name).map(|(_, it)| *it)
    }

    /// `None` for a results file, and while no model is open.
    pub fn model(self, opened: &Opened) -> Option<ModelId> {
        let source = match self {
            Self::Bundled(index) => ModelSource::Bundled(index),
            _ => self.info(opened)?.source,
        };
        Some(ModelId { source, device: opened.device.id })
    }

    pub fn resolve(self, opened: &Opened) -> Option<CaptionSource> {
        match self {
            Self::Results(index) => Some(CaptionSource::Results(index)),
            _ => self.model(opened).map(CaptionSource::Model),
        }
    }
}

/// One side of the Compare view.
#[derive(Debug, Clone, PartialEq)]
pub struct SystemChoice {
    pub source: Source,
    pub options: DecodeOptions,
}

impl SystemChoice {
    /// The source's name, with the options that are not its usual ones.
    pub fn name(&self, opened: &Opened) -> String {
        let (usual, own) = (Self::usual(opened, self.source).options, &self.options);
        let changes = [
            (own.beam != usual.beam).then(|| format!("beam {}", own.beam)),
            own.prompt.as_ref().map(|prompt| format!("“{prompt}”")),
            own.lambda.map(|lambda| format!("λ = {lambda}")),
            (own.flow != usual.flow).then(|| format!("{} only", own.flow.directions()[0])),
            (own.endings != usual.endings).then(|| format!("{:?}", own.endings).to_lowercase()),
        ];
        let name = [self.source.name(opened).to_owned()].into_iter();
        Vec::from_iter(name.chain(changes.into_iter().flatten())).join(", ")
    }

    /// With the beam size of the model's paper.
    pub fn usual(opened: &Opened, source: Source) -> Self {
        let mut options = DecodeOptions::default();
        if let Some(model) = source.info(opened) {
            options = DecodeOptions::for_model(&model.card);
        } else if source == Source::bundled(FUTURECAP) {
            options.beam = boustro_core::model::FUTURECAP_BEAM;
        }
        Self { source, options }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_scores_are_those_of_the_model_card() {
        let card =
            std::fs::read_to_string(boustro_ops::testing::project("weights/README.md")).unwrap();
        let table = card.lines().skip_while(|line| !line.contains("| COCO test CIDEr |"));
        let table = table.take_while(|line| !line.is_empty());
        let rows = Vec::from_iter(table.map(|line| Vec::from_iter(line.split('|').map(str::trim))));
        let column = rows[0].iter().position(|name| *name == "COCO test CIDEr").unwrap();
        for (index, name) in bundled_names().enumerate() {
            let row = rows.iter().find(|row| row[1] == format!("`{name}`")).unwrap();
            let cider = Source::Bundled(index).test_cider(&Opened::default());
            assert_eq!(cider, Some(row[column].parse().unwrap()), "{name}");
        }
    }
}

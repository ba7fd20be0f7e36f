//! The Confidence view's query: how FutureCap's student and teacher score and rewrite one sentence.

use std::sync::Arc;

use boustro_core::{
    DecodeOptions, Regions, Result,
    confidence::{Masking, Round, SentenceConfidence},
};
use serde::{Deserialize, Serialize};

use crate::{Image, Lane, ModelId, Need, Query, Reply, Worker};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Confidence {
    pub image: Image,
    /// A model that has a teacher.
    pub model: ModelId,
    pub sentence: SentenceSource,
    pub masking: Masking,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum SentenceSource {
    CaptionOf(ModelId, Box<DecodeOptions>),
    Given(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ConfidenceAnswer {
    pub sentence: String,
    /// An error here concerns the sentence or a model, and the user can choose another.
    pub analysis: Result<Arc<SentenceAnalysis>>,
}

#[derive(Serialize, Deserialize)]
pub struct SentenceAnalysis {
    pub confidence: SentenceConfidence,
    /// The rounds of mask-and-refill.
    pub rounds: Vec<Round>,
    /// Of the sentence, and after each round, if the image has references.
    pub ciders: Vec<f64>,
}

/// The last caption that was asked about, so that moving ε does not decode it again.
#[derive(Default)]
struct LastCaption(Option<((Image, SentenceSource), String)>);

impl Query for Confidence {
    type Answer = ConfidenceAnswer;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        let mut needs = vec![Need::Model(self.model), Need::Regions(self.image)];
        if let SentenceSource::CaptionOf(model, _) = self.sentence {
            needs.push(Need::Model(model));
        }
        needs
    }

    fn run(&self, worker: &mut Worker) -> Reply<ConfidenceAnswer> {
        let regions = worker.session.regions(self.image, self.model)?;
        Ok(match self.text(worker, &regions) {
            Ok(sentence) => {
                let analysis = self.analyse(worker, &regions, &sentence).map(Arc::new);
                ConfidenceAnswer { sentence, analysis }
            }
            Err(error) => ConfidenceAnswer { sentence: String::new(), analysis: Err(error) },
        })
    }
}

impl Confidence {
    fn text(&self, worker: &mut Worker, regions: &Regions) -> Result<String> {
        let (model, options) = match &self.sentence {
            SentenceSource::Given(text) => return Ok(text.clone()),
            SentenceSource::CaptionOf(model, options) => (*model, options),
        };
        let wanted = (self.image, self.sentence.clone());
        if let Some((key, text)) = &worker.memo::<LastCaption>().0
            && *key == wanted
        {
            return Ok(text.clone());
        }
        let captioner = worker.session.captioner(model)?;
        let text = captioner.caption(regions, options)?.text;
        worker.memo::<LastCaption>().0 = Some((wanted, text.clone()));
        Ok(text)
    }

    fn analyse(&self, worker: &Worker, regions: &Regions, text: &str) -> Result<SentenceAnalysis> {
        let data = worker.session.data(self.image.data)?;
        let captioner = worker.session.captioner(self.model)?;
        let confidence = SentenceConfidence::new(captioner.model(), regions, text, &self.masking)?;
        let rounds = confidence.refill(captioner.model(), regions, &self.masking)?;
        let rewritten = rounds.iter().map(|round| round.words.join(" "));
        let texts = std::iter::once(text.to_owned()).chain(rewritten);
        let ciders = texts.filter_map(|text| data.cider(self.image.index, &text)).collect();
        Ok(SentenceAnalysis { confidence, rounds, ciders })
    }
}

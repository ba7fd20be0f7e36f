//! Writes a link as the fragment of a URL (`#view=flows&…`), and parses it back.

use boustro_core::{DecodeOptions, ImageId, checkpoint::bundled_names, decode::trace::Node};
use boustro_ops::Named;

use super::{Link, LinkedSource, Mark, View};
use crate::widgets::shortened;

/// The `split` that has all images.
const ALL: &str = "all";

impl Link {
    pub fn fragment(&self) -> String {
        let Mark { step, word, region, layer, head } = self.mark;
        let text = |number: Option<usize>| number.map(|number| number.to_string());
        let pairs = [
            ("view", self.view.map(|view| view.spelling().to_owned())),
            ("data", self.data.clone()),
            ("model", self.model.clone()),
            ("split", self.split.map(|split| split.map_or(ALL, Named::spelling).to_owned())),
            ("image", self.image.as_ref().map(ImageId::to_string)),
            ("lambda", self.settings.lambda.map(|lambda| lambda.to_string())),
            ("activation", self.settings.activation.map(|it| it.spelling().to_owned())),
            ("beam", text(self.settings.beam)),
            ("prompt", self.settings.prompt.clone()),
            ("max-length", text(self.settings.max_length)),
            ("fill", self.fill.clone()),
            ("step", text(step)),
            (
                "word",
                word.map(|Node { flow, step, candidate }| format!("{flow}.{step}.{candidate}")),
            ),
            ("region", text(region)),
            ("layer", text(layer)),
            ("head", text(head)),
            ("of", self.examined.as_ref().and_then(source_name)),
            ("a", self.systems[0].as_ref().and_then(system_name)),
            ("b", self.systems[1].as_ref().and_then(system_name)),
            ("a-prompt", self.systems[0].as_ref().and_then(|it| it.1.prompt.clone())),
            ("b-prompt", self.systems[1].as_ref().and_then(|it| it.1.prompt.clone())),
            ("blind", self.is_blind.then(|| true.to_string())),
        ];
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.into_iter().filter_map(|(key, value)| Some((key, value?))))
            .finish()
    }

    /// A field that makes no sense is left out, and the others hold. Also returns what was wrong with each.
    pub fn parse(fragment: &str) -> (Self, Vec<String>) {
        let mut link = Self::default();
        let mut problems = Vec::new();
        for (key, value) in form_urlencoded::parse(fragment.trim_start_matches('#').as_bytes()) {
            let mut changed = link.clone();
            if changed.set(&key, &value).is_some() && changed.validate().is_ok() {
                link = changed;
            } else {
                problems.push(format!(
                    "“{}” cannot be “{}”",
                    shortened(&key, 40),
                    shortened(&value, 40)
                ));
            }
        }
        (link, problems)
    }

    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        match key {
            "view" => self.view = Some(View::from_spelling(value)?),
            "data" => self.data = Some(value.to_owned()),
            "model" => self.model = Some(value.to_owned()),
            "split" if value == ALL => self.split = Some(None),
            "split" => self.split = Some(Some(Named::from_spelling(value)?)),
            "image" => self.image = Some(ImageId::from_untyped(value)),
            "lambda" => self.settings.lambda = Some(value.parse().ok()?),
            "activation" => self.settings.activation = Some(Named::from_spelling(value)?),
            "beam" => self.settings.beam = Some(value.parse().ok()?),
            "prompt" => self.settings.prompt = Some(value.to_owned()),
            "max-length" => self.settings.max_length = Some(value.parse().ok()?),
            "a-prompt" | "b-prompt" => {
                self.systems[usize::from(key == "b-prompt")].as_mut()?.1.prompt =
                    Some(value.to_owned())
            }
            "fill" => self.fill = Some(value.to_owned()),
            "blind" => self.is_blind = value.parse().ok()?,
            "step" => self.mark.step = Some(value.parse().ok()?),
            "word" => {
                let numbers: Vec<_> =
                    value.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
                let [flow, step, candidate] = numbers.try_into().ok()?;
                self.mark.word = Some(Node { flow, step, candidate });
            }
            "region" => self.mark.region = Some(value.parse().ok()?),
            "layer" => self.mark.layer = Some(value.parse().ok()?),
            "head" => self.mark.head = Some(value.parse().ok()?),
            "of" => self.examined = Some(named_source(value)?),
            "a" | "b" => self.systems[usize::from(key == "b")] = Some(named_system(value)?),
            _ => return None,
        }
        Some(())
    }
}

fn source_name(source: &LinkedSource) -> Option<String> {
    Some(match source {
        LinkedSource::OpenModel => "open".to_owned(),
        LinkedSource::Bundled(index) => bundled_names().nth(*index)?.to_owned(),
        LinkedSource::Model(hash, path) => format!("model:{hash:x}:{}", path.display()),
        LinkedSource::Results(earlier, path) => format!("results:{earlier}:{}", path.display()),
    })
}

fn named_source(name: &str) -> Option<LinkedSource> {
    Some(match Vec::from_iter(name.splitn(3, ':'))[..] {
        ["open"] => LinkedSource::OpenModel,
        ["model", hash, path] => {
            LinkedSource::Model(u64::from_str_radix(hash, 16).ok()?, path.into())
        }
        ["results", earlier, path] => LinkedSource::Results(earlier.parse().ok()?, path.into()),
        _ => LinkedSource::Bundled(bundled_names().position(|known| known == name)?),
    })
}

/// `SOURCE_BEAM_FLOW_ENDINGS_LAMBDA`, where the last may be empty.
fn system_name((source, options): &(LinkedSource, DecodeOptions)) -> Option<String> {
    let lambda = options.lambda.map_or(String::new(), |lambda| lambda.to_string());
    Some(
        [
            source_name(source)?,
            options.beam.to_string(),
            options.flow.spelling().to_owned(),
            options.endings.spelling().to_owned(),
            lambda,
        ]
        .join("_"),
    )
}

fn named_system(name: &str) -> Option<(LinkedSource, DecodeOptions)> {
    let [lambda, endings, flow, beam, source] =
        Vec::from_iter(name.rsplitn(5, '_')).try_into().ok()?;
    let options = DecodeOptions {
        beam: beam.parse().ok()?,
        flow: Named::from_spelling(flow)?,
        endings: Named::from_spelling(endings)?,
        lambda: (!lambda.is_empty()).then(|| lambda.parse()).transpose().ok()?,
        ..DecodeOptions::default()
    };
    Some((named_source(source)?, options))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_survives_its_spelling_whatever_the_names_hold() {
        let link = Link {
            view: Some(View::Flows),
            data: Some("own".into()),
            model: Some("a&beam=7 #é".into()),
            image: Some(ImageId::parse("<b>100% +/x.jpg")),
            settings: crate::SearchSettings {
                lambda: Some(0.1 + 0.2),
                beam: Some(3),
                activation: Some(boustro_core::Activation::Tanh),
                prompt: Some("What is it? A & B".into()),
                max_length: Some(200),
            },
            examined: Some(LinkedSource::Bundled(2)),
            split: Some(None),
            fill: Some("a dog … & Rex ...".into()),
            is_blind: true,
            systems: [
                (LinkedSource::Model(u64::MAX, "C:/my_run/a_1.safetensors".into()), None),
                (LinkedSource::Results(1, "r:_.json".into()), Some(-0.5)),
            ]
            .map(|(source, lambda)| {
                let options = DecodeOptions {
                    lambda,
                    beam: 4,
                    prompt: lambda.map(|_| "Say_it.".into()),
                    flow: boustro_core::Flows::R2l,
                    ..DecodeOptions::default()
                };
                Some((source, options))
            }),
            mark: Mark {
                step: Some(0),
                word: Some(Node { flow: 1, step: 2, candidate: 3 }),
                region: Some(4),
                layer: Some(1),
                head: Some(7),
            },
        };
        assert!(!link.fragment().contains(['<', '#', ' ']));
        assert_eq!(Link::parse(&format!("#{}", link.fragment())), (link, vec![]));
        assert_eq!(Link::parse(""), (Link::default(), vec![]));
    }

    #[test]
    fn a_field_that_makes_no_sense_is_left_out_and_the_others_hold() {
        for fragment in [
            "view=moon",
            "lambda=NaN",
            "beam=0",
            "beam=99",
            "step=-1",
            "word=1.2",
            "a=open_99_both_keep_",
            "split=dev",
            "of=model:r.json",
            "top",
        ] {
            let (link, problems) = Link::parse(&format!("image=7&{fragment}&layer=1"));
            assert_eq!(
                (link.fragment(), problems.len()),
                ("image=7&layer=1".to_owned(), 1),
                "{fragment}"
            );
        }
    }
}

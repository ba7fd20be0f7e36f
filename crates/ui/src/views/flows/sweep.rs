//! The window that scores a whole split at many values of λ.

use boustro_core::metrics::{Interval, Scores};
use boustro_engine::{
    QueryKind,
    queries::{LambdaSweep, ScoresAtLambda},
};
use egui::{Align2, Context, Ui, Window, vec2};

use crate::{
    state::{Browsing, Panel, SearchSettings, Source, lambda_at},
    theme::Palette,
    widgets::{
        CIDER_HELP, chart,
        chart::{Chart, Series},
        page, progress,
    },
};

const BLEU_HELP: &str =
    "BLEU-4: the share of a caption's phrases, of up to four words, that a reference has too.";
/// Steps of the λ slider.
const STEPS: [usize; 9] = [0, 5, 10, 20, 30, 40, 60, 80, 100];

pub fn show(
    context: &Context,
    browsing: &mut Browsing,
    settings: &SearchSettings,
    is_open: &mut bool,
) {
    let was_open = *is_open;
    let size =
        vec2(900.0, if page::is_phone(context.content_rect().width()) { 640.0 } else { 310.0 });
    let window = Window::new("Does λ matter?")
        .open(is_open)
        .collapsible(false)
        .fixed_size(size.min(context.content_rect().size() - vec2(40.0, 90.0)));
    let place = context.content_rect().center_bottom() - vec2(0.0, 24.0);
    window
        .pivot(Align2::CENTER_BOTTOM)
        .default_pos(place)
        .show(context, |ui| contents(ui, browsing, settings));
    if was_open && !*is_open {
        browsing.engine.cancel(QueryKind::LambdaSweep);
    }
}

fn contents(ui: &mut Ui, browsing: &mut Browsing, settings: &SearchSettings) {
    let (palette, trained) = (Palette::of(ui), browsing.opened.trained_lambda());
    let options = SearchSettings { lambda: None, ..settings.clone() }.options(browsing.opened);
    let Some((scope, model)) = browsing.scope().zip(Source::OpenModel.model(browsing.opened))
    else {
        return;
    };
    let mut lambdas = STEPS.map(|step| lambda_at(browsing.opened, step)).to_vec();
    lambdas.retain(|lambda| (lambda - trained).abs() > 1e-4);
    lambdas.insert(lambdas.partition_point(|lambda| *lambda < trained), trained);
    let basis = progress::basis(browsing.opened, Source::OpenModel, options.beam);
    let query = LambdaSweep { scope, model, options, lambdas, baseline: trained };
    let sweep = progress::show(ui, browsing, query, &basis);
    let results = sweep.as_ref().map_or(&[][..], |sweep| &sweep.value);
    let points = |value: &dyn Fn(&ScoresAtLambda) -> Option<f64>| {
        results
            .iter()
            .filter_map(|at| Some([at.lambda.into(), 100.0 * value(at)?]))
            .collect::<Vec<_>>()
    };
    let score = |metric: usize| {
        let value = |at: &ScoresAtLambda| Some(at.scores?.headlines()[metric]);
        // The gain's interval, laid around the score.
        let bounds = results.iter().filter_map(|at| {
            let (score, gain) = (value(at)?, at.gains?[metric]);
            Some([gain.low, gain.high].map(|end| 100.0 * (score + end - gain.mean)))
        });
        let name = Scores::HEADLINES[metric].1;
        [Series {
            intervals: bounds.collect(),
            ..Series::new(name, palette.accent, points(&value))
        }]
    };
    let directions =
        browsing.opened.card().map_or(&[][..], |card| card.architecture.flows.directions());
    let wins = directions.iter().enumerate().map(|(flow, &direction)| {
        Series::new(
            direction.to_string(),
            palette.flow(direction),
            points(&|at| at.wins.get(flow).copied()),
        )
    });
    let wins: Vec<_> = wins.collect();

    let images = sweep.as_ref().map_or(0, |sweep| sweep.done - sweep.left_out);
    let note = format!("Bars: 95% intervals of the change from λ = {trained}.");
    ui.label(format!("The same weights, decoded at each λ. {}", verdict(results, trained, images)));
    let chart = |panel, title, help| Chart {
        mark: Some(trained.into()),
        note: Some(note.as_str()),
        is_partial: sweep.as_ref().is_none_or(|sweep| !sweep.is_complete()),
        ..Chart::new(panel, title, help, "λ")
    };
    let draw = |ui: &mut Ui, index| match index {
        0 => chart(Panel::SweepCider, "CIDEr against λ", CIDER_HELP).lines(ui, &score(0)),
        1 => chart(Panel::SweepBleu, "BLEU-4 against λ", BLEU_HELP).lines(ui, &score(1)),
        _ => {
            chart::key(ui, &wins);
            let help = "The share of the captions that each flow gave.";
            let shares = chart(Panel::SweepWins, "Wins against λ", help);
            Chart { unit: "%", from_zero: true, note: None, ..shares }.lines(ui, &wins);
        }
    };
    page::side_by_side_or_stacked(ui, 3, draw);
}

/// Whether any λ beats the model's own by more than the luck of these images.
fn verdict(results: &[ScoresAtLambda], trained: f32, images: usize) -> String {
    let gains = Vec::from_iter(results.iter().filter_map(|at| Some((at.lambda, at.gains?[0]))));
    let better =
        gains.iter().filter(|(_, gain)| gain.low > 0.0).map(|(lambda, _)| lambda.to_string());
    match &Vec::from_iter(better)[..] {
        _ if gains.is_empty() => format!("The dashed line is the model's own λ = {trained}."),
        [] => format!(
            "Every gain in CIDEr over the model's own λ = {trained} could be noise: its interval includes 0."
        ),
        _ if images < Interval::FEWEST_IMAGES => {
            format!(
                "{images} images are too few to show that any λ beats the model's own {trained}."
            )
        }
        better => format!(
            "At λ = {} CIDEr beats the model's own {trained} beyond its interval. Among {} values, one may do so by luck.",
            better.join(", "),
            gains.len() - 1
        ),
    }
}

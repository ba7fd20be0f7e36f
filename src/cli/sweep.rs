//! `boustro sweep`: evaluates a model at several values of λ.

use boustro_core::{Direction, Error, Result};
use serde_json::{Value, json};

use super::{
    evaluate::{self, Evaluation},
    output::{emit, short, warn},
};

/// Evaluate a split at each of several values of λ.
#[derive(clap::Args)]
pub struct Args {
    /// The values to decode with.
    #[arg(long, value_name = "L,L", value_delimiter = ',', default_value = "0,0.1,0.2,0.4,0.7,1")]
    #[arg(allow_hyphen_values = true, conflicts_with_all = ["lambda", "trace"])]
    lambdas: Vec<f32>,
    #[command(flatten)]
    args: evaluate::Args,
}

pub fn run(Args { lambdas, args }: Args) -> Result<()> {
    lambdas.iter().try_for_each(|&lambda| Error::unless_within("λ", lambda, -100.0..=100.0))?;
    let mut evaluation = Evaluation::prepare(args)?;
    if !evaluation.captioner.cards().any(|card| card.architecture.has_partner()) {
        warn("the model has one flow, so λ changes nothing");
    }
    let (mut reports, mut text) = (Vec::new(), String::new());
    let mut status = Ok(());
    for lambda in lambdas {
        evaluation.args.options.lambda = Some(lambda);
        let outcome = evaluation.run(evaluation.args.json)?;
        let ours = [
            ("CIDEr", outcome.overall.cider),
            ("BLEU-4", outcome.overall.bleu[3]),
            ("L2R wins %", outcome.wins(Direction::L2r)),
            ("R2L wins %", outcome.wins(Direction::R2l)),
            ("bad ends %", outcome.bad_ending_rate()),
        ];
        let columns = || ours.iter().chain(&outcome.java.scores);
        if text.is_empty() {
            text = format!("{}\n{:>6}", evaluation.heading(&outcome), "λ");
            text.extend(columns().map(|(name, _)| format!("{name:>12}")));
        }
        text += &format!("\n{lambda:>6}");
        text.extend(columns().map(|(_, value)| format!("{:>12.1}", 100.0 * value)));
        let mut report = evaluation.report(&outcome);
        report["lambda"] = json!(short(lambda));
        reports.push(report);
        status = status.and(outcome.java.status());
    }
    let output = if evaluation.args.json { Value::from(reports).to_string() } else { text };
    emit(evaluation.args.options.out.as_deref(), output).and(status)
}

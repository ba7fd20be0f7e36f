//! A diagram of the student and its teacher, on the masked word that is inspected.

use boustro_core::{
    Direction,
    confidence::{SentenceConfidence, WordPrediction},
};
use egui::{RichText, Ui};

use super::predictions::inputs;
use crate::{
    theme::{Palette, strong},
    widgets::{diagram::Diagram, percent, soft},
};

const EXPLANATION: &str = "AIC is the autoregressive image captioner, which writes one word after another. NAIC is the \
    non-autoregressive one, which fills all gaps at once. KL, the Kullback–Leibler divergence, says how far the student's \
    probabilities are from the teacher's. Training lowers it on the words that the student is unsure of. Afterwards, only \
    the student writes captions.";

/// `inspected` is a sentence, and the position of a masked word in it.
pub fn show(ui: &mut Ui, inspected: Option<(&SentenceConfidence, usize)>) {
    let masked = inspected
        .and_then(|(sentence, at)| Some((sentence, at, sentence.words[at].teacher.as_ref()?)));
    if let Some((sentence, position, (teacher, divergence))) = masked {
        let (palette, word) = (Palette::of(ui), &sentence.words[position]);
        let formula = format!("KL(teacher || student) = Σ q · log(q / p) = {divergence:.2}");
        ui.label(RichText::new(formula).font(strong(14.0)));
        let diagram = Diagram::new(ui, 250.0, &format!("Diagram of the word {}", word.text));
        let [before, around] = inputs(sentence, position).map(|words| words.join(" "));
        let side = |x,
                    colour,
                    name: &str,
                    read: &str,
                    symbol: &str,
                    prediction: &WordPrediction| {
            let input = diagram.block([x, 0.16], 0.46, colour, "Reads the photo, and", read);
            let model = diagram.block([x, 0.52], 0.46, colour, name, "");
            let text = format!("“{}” {}", word.text, percent(prediction.probability));
            let output =
                diagram.block([x, 0.85], 0.36, colour, &format!("Probabilities {symbol}"), &text);
            diagram.arrow(input.center_bottom(), model.center_top(), 2.0, colour);
            diagram.arrow(model.center_bottom(), output.center_top(), 2.0, colour);
            output
        };
        let student =
            side(0.24, palette.flow(Direction::L2r), "Student (AIC)", &before, "p", &word.student);
        let teacher = side(0.76, palette.accent, "Teacher (NAIC)", &around, "q", teacher);
        diagram.arrow(
            teacher.left_center(),
            student.right_center(),
            (1.0 + 2.0 * divergence).min(9.0),
            palette.accent,
        );
    } else {
        ui.label("Mask a word, to see the student and the teacher at work on it.");
    }
    ui.label(soft(ui, EXPLANATION));
}

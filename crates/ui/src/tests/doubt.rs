//! Tests that each view underlines the words that the model doubts.

use egui::Shape;

use super::*;
use crate::widgets::caption_text::{CaptionText, doubt_stroke};

impl Explorer {
    /// The words that are drawn with the line of doubt, in each text that starts with `opening`.
    pub(super) fn underlined(&self, opening: &str) -> Vec<Vec<String>> {
        let width = doubt_stroke(crate::theme::PRINT).width;
        let jobs = self.0.output().shapes.iter().filter_map(|clipped| match &clipped.shape {
            Shape::Text(text) => Some(&text.galley.job),
            _ => None,
        });
        let words = jobs.filter(|job| job.text.starts_with(opening)).map(|job| {
            let sections = job.sections.iter().filter(|it| it.format.underline.width == width);
            sections
                .map(|it| job.text[it.byte_range.start.0..it.byte_range.end.0].to_owned())
                .collect()
        });
        words.collect()
    }

    /// Opens the next image whose caption has doubted words, and returns the caption and those.
    pub(super) fn go_to_doubted_caption(&mut self) -> (String, Vec<String>) {
        for image in 0..self.workspace().opened.size_of(None) {
            _ = self.workspace().listing().caption(image);
            self.settle();
            let caption = self.workspace().listing().caption(image).unwrap();
            let doubted = CaptionText::new(&caption.text, &caption.confidence).doubted();
            if !doubted.is_empty() {
                self.workspace().list.image = Some(image);
                self.settle();
                return (caption.text.clone(), doubted.into_iter().map(String::from).collect());
            }
        }
        panic!("the model doubts no word")
    }
}

#[test]
fn the_editor_underlines_a_models_doubted_words_until_they_are_replaced() {
    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    let (caption, doubted) = explorer.go_to_doubted_caption();
    explorer.press(Key::W);
    assert_eq!(explorer.underlined("Model, ")[0], doubted);
    explorer.click_on("Model, ");
    explorer.replace_text("Caption to save", &format!("Look: {caption}"));
    assert_eq!(explorer.underlined("Look: "), std::slice::from_ref(&doubted));
    explorer
        .replace_text("Caption to save", &format!("Look: {}", caption.replace(&doubted[0], "Rex")));
    assert!(explorer.underlined("Look: ")[0].iter().all(|it| doubted[1..].contains(it)));
}

#[test]
fn endings_marks_the_words_that_the_gallery_does() {
    let model = Some("cbtrans-sc-upstream".into());
    let mut explorer = Explorer::launch(Launch { model, ..launch_on(View::Gallery) });
    let (_, doubted) = explorer.go_to_doubted_caption();
    explorer.0.state_mut().views.endings.seeks_offender = false;
    explorer.press(Key::E);
    for word in doubted {
        explorer.shows(&format!("{word}, doubted"));
    }
}

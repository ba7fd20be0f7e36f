//! Tests that what the user has typed or chosen is kept, and that the image lists follow it.

use boustro_engine::QueryKind;

use super::{transport::Traffic, *};

impl Explorer {
    fn listed(&mut self) -> Vec<usize> {
        self.workspace().list.shown.as_ref().unwrap().to_vec()
    }
}

#[test]
fn a_search_finds_the_captions_that_are_written_after_it_was_typed() {
    // In Flows no gallery caption is written, so the search first sees only the references.
    let mut explorer = Explorer::on(View::Flows, "wine.jpg");
    let caption = explorer.decoded().trace.caption.text.clone();
    let image = explorer.workspace().image.unwrap();
    explorer.workspace().list.search_text = caption;
    explorer.settle();
    explorer.press(Key::G);
    assert!(!explorer.listed().contains(&image));
    explorer.click("Find failures");
    assert!(explorer.listed().contains(&image));
}

#[test]
fn enter_opens_an_image_among_the_results() {
    let mut explorer = Explorer::on(View::Gallery, "cows.jpg");
    explorer.enter("Search", "giraffe");
    assert_eq!((explorer.0.state().view, &*explorer.open_image()), (View::Flows, "giraffes.jpg"));

    explorer.press(Key::G);
    explorer.replace_text("Search", "wombat");
    explorer.press(Key::Escape);
    explorer.press(Key::Enter);
    assert_eq!(explorer.0.state().view, View::Gallery);
}

#[test]
fn the_failure_list_and_the_search_survive_another_lambda_and_back() {
    let (mut explorer, traffic) = Explorer::over_wire(launch_on(View::Gallery), Traffic::default());
    explorer.click("Find failures");
    explorer.choose("Order", "Lowest CIDEr");
    explorer.replace_text("Search", "on");
    explorer.press(Key::Escape);
    let (listed, worst) = (explorer.listed(), explorer.open_image());
    assert!((2..19).contains(&listed.len()) && explorer.workspace().image == Some(listed[0]));

    traffic.borrow_mut().asked.clear();
    explorer.press(Key::Enter);
    explorer.workspace().settings.lambda = Some(0.9);
    explorer.press(Key::G);
    assert_eq!((explorer.listed(), explorer.open_image()), (listed.clone(), worst));
    explorer.shows("Over 19 images, λ = 0.1, beam 2");
    assert!(traffic.borrow().asked.iter().all(|(kind, _)| *kind != QueryKind::Failures));

    let hidden = (0..19).find(|image| !listed.contains(image)).unwrap();
    let hidden = boustro_core::Dataset::bundled().unwrap().catalog().images[hidden].id.to_string();
    explorer.follow(&format!("view=gallery&image={hidden}&lambda=0.9"));
    assert_eq!((explorer.listed(), explorer.text_of("Search")), (listed, "on".into()));

    explorer.click("Redo at λ = 0.9, beam 2");
    explorer.shows("Over 19 images, λ = 0.9, beam 2");
}

#[test]
fn a_chosen_beam_outlasts_the_model() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.choose("Beam", "Beam 3");
    explorer.switch_to_model("futurecap");
    assert_eq!(explorer.decoded().trace.beam, 3);
}

#[test]
fn confidence_keeps_a_typed_sentence_and_masks_set_by_hand() {
    let mut explorer = Explorer::on(View::Confidence, "kitten.jpg");
    let set_epsilon = |explorer: &mut Explorer, epsilon| {
        explorer.0.get_by_role_and_label(Role::Slider, "ε").set_value_accesskit(epsilon);
        explorer.settle();
    };
    explorer.replace_text("Sentence", "a cat on a bed");
    set_epsilon(&mut explorer, 0.0);
    explorer.click_on("Word 1: a");
    set_epsilon(&mut explorer, 0.01);
    assert!(explorer.shows("Word 1: a").ends_with("masked"));

    explorer.choose("Sentence source", "Reference 1");
    assert_ne!(explorer.text_of("Sentence"), "a cat on a bed");
    explorer.choose("Sentence source", "Your sentence");
    assert_eq!(explorer.text_of("Sentence"), "a cat on a bed");
    assert!(explorer.shows("Word 1: a").ends_with("masked"));
    explorer.click("Reset masks");
    assert!(!explorer.shows("Word 1: a").ends_with("masked"));
}

#[test]
fn editing_a_word_list_recomputes_only_the_two_fixes_that_use_it() {
    let (mut explorer, traffic) = Explorer::over_wire(launch_on(View::Endings), Traffic::default());
    let rows =
        |explorer: &Explorer| ["Raw:", "Retrained:", "Offender "].map(|it| explorer.shows(it));
    let before = rows(&explorer);
    traffic.borrow_mut().drops =
        Some(|answer| matches!(answer, boustro_engine::AnyAnswer::EndingRate(_)));
    traffic.borrow_mut().asked.clear();
    explorer.replace_text("R2L may not open with", "zebra");
    assert_eq!(rows(&explorer), before);
    let asked = &traffic.borrow().asked;
    assert!(
        asked.contains(&(QueryKind::EndingRate, 2)) && !asked.contains(&(QueryKind::EndingRate, 4))
    );
}

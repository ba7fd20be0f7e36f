//! Tests of the what-if panel: its fields, the edits and the selection.

use super::*;

fn what_if(photo: &str) -> Explorer {
    let mut explorer = Explorer::on(View::Flows, photo);
    explorer.click("What if?");
    explorer
}

#[test]
fn each_image_keeps_its_edits() {
    let mut explorer = what_if("kitten.jpg");
    explorer.enter("Words: Banned", "cat");
    explorer.follow("image=cows.jpg");
    assert_eq!(explorer.text_of("Words: Banned"), "");
    explorer.enter("Words: Banned", "cow");
    explorer.follow("image=kitten.jpg");
    assert_eq!(explorer.decoded().trace.edits.banned, ["cat"]);
}

#[test]
fn refused_words_stay_in_their_field_and_escape_applies_nothing() {
    let mut explorer = what_if("kitten.jpg");
    for field in ["Words: L2R starts with", "Words: Banned", "Force another word"] {
        explorer.enter(field, "two wombats");
        explorer.shows("does not know “wombats”");
        assert_eq!(explorer.text_of(field), "two wombats");
        explorer.replace_text(field, "dog");
        explorer.press(Key::Escape);
        assert!(
            explorer.text_of(field).is_empty()
                && explorer.workspace().decoding().edits.current().is_empty()
        );
    }
}

#[test]
fn the_end_token_is_understood_on_either_side_and_never_empties_a_sentence() {
    let mut explorer = what_if("kitten.jpg");
    explorer.enter("Words: R2L ends with", "in the snow (end)");
    assert!(explorer.finalists()[1].ends_with(" in the snow"));
    explorer.enter("Words: R2L ends with", "(END) a dog");
    explorer.enter("Words: L2R starts with", "two cats(end)");
    assert_eq!(explorer.finalists(), ["two cats", "a dog"]);
    for (text, refusal) in [("(end)", "needs a word"), ("a (end) dog", "between words")] {
        explorer.enter("Words: L2R starts with", text);
        explorer.shows(refusal);
    }
    assert_eq!(explorer.finalists(), ["two cats", "a dog"]);
}

#[test]
fn the_selection_stays_on_a_forced_word_and_banning_it_is_refused() {
    for (flow, name) in ["L2R", "R2L"].into_iter().enumerate() {
        let mut explorer = what_if("kitten.jpg");
        explorer.click_on(&format!("{name} word 2:"));
        explorer.enter("Force another word", "zebra");
        explorer.shows(&format!("{name} step 2: “zebra”"));
        explorer.click("Ban");
        explorer.shows("“zebra” cannot be both forced and banned");
        assert_eq!(explorer.decoded().trace.caption.finalists[flow].words[1], "zebra");
    }
}

#[test]
fn hovering_over_an_entry_lights_up_its_region() {
    let mut explorer = what_if("horses.jpg");
    for menu in ["Region", "Region to hide"] {
        explorer.click(menu);
        explorer.0.get_by_label("2. horse").hover();
        explorer.settle();
        assert_eq!(explorer.0.state().views.flows.selection.spot(), Some(1));
        explorer.press(Key::Escape);
        explorer.0.hover_at(egui::pos2(1.0, 1.0));
        explorer.settle();
        assert_eq!(explorer.0.state().views.flows.selection.spot(), None);
    }
}

#[test]
fn edits_and_their_history_outlast_opening_the_same_model_and_data_again() {
    let file = project("weights/cbtrans.safetensors");
    let mut explorer = what_if("kitten.jpg");
    explorer.drop_files(&[&file]);
    explorer.enter("Words: Banned", "cat");
    explorer.switch_to_model("cblstm");
    assert_eq!(explorer.text_of("Words: Banned"), "");
    explorer.drop_files(&[&file]);
    explorer.choose("Data: bundled photos", "Bundled photos");
    explorer.follow("image=kitten.jpg");
    assert_eq!(explorer.decoded().trace.edits.banned, ["cat"]);
    explorer.click("Undo");
    assert!(explorer.workspace().decoding().edits.current().is_empty());
}

#[test]
fn words_take_effect_however_their_field_is_left() {
    let field = "Words: L2R starts with";
    let mut explorer = what_if("kitten.jpg");
    explorer.replace_text(field, "two");
    assert!(explorer.workspace().decoding().edits.current().is_empty());
    explorer.click("Gallery");
    assert_eq!(explorer.workspace().decoding().edits.current().pinned[0], ["two"]);

    explorer.click("Flows");
    for (text, pinned) in [("three", "three"), ("wombats", "three")] {
        explorer.replace_text(field, text);
        explorer.follow("image=cows.jpg");
        explorer.press(Key::Escape);
        assert!(
            explorer.workspace().decoding().edits.current().is_empty()
                && explorer.text_of(field).is_empty()
        );
        explorer.follow("image=kitten.jpg");
        assert_eq!(explorer.text_of(field), text);
        assert_eq!(explorer.decoded().trace.edits.pinned[0], [pinned]);
    }
    explorer.shows("does not know “wombats”");
}

#[test]
fn a_sentence_with_a_banned_word_is_not_said_to_be_missed() {
    let mut explorer = what_if("cows.jpg");
    let caption = explorer.decoded().trace.caption.text.clone();
    explorer.enter("Words: Banned", caption.split(' ').nth(1).unwrap());
    explorer.click("Word by word");
    explorer.replace_text("Caption to score", &caption);
    explorer.shows("Your ban rules it out");
}

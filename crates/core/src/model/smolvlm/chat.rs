//! A pretrained model's text: its tokeniser, and the chat template around the image and the prompt.

use minijinja::{Environment, context};
use serde_json::{Value, json};
use tokenizers::{DecoderWrapper, Tokenizer};

use crate::{
    Error, InFile, Result,
    pretrained::Files,
    text::{Subwords, Tokeniser, Vocabulary},
};

/// Stands for the prompt in the rendered template. It is a character for private use.
const PROMPT: &str = "\u{e000}";
/// What Idefics3's processor makes of the template's `<image>`, for a photo of one tile.
const IMAGE: [&str; 3] =
    ["<fake_token_around_image><global-img>", "<image>", "<fake_token_around_image>"];
/// More tokens than this would be a document, and take minutes.
const MOST_PROMPT_TOKENS: usize = 1000;

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(cause.to_string(), "Download the model again, or use smolvlm-256m")
}

impl Tokeniser for Tokenizer {
    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.encode_fast(text, false).map_err(unusable)?.get_ids().to_vec())
    }

    fn decode(&self, tokens: &[u32]) -> String {
        (**self).decode(tokens, false).unwrap_or_default()
    }
}

/// The text before the image tokens, and the text after them, which holds [`PROMPT`].
pub struct Template([String; 2]);

impl Template {
    pub fn read(files: &Files) -> Result<Self> {
        let mut source = files.read("chat_template.jinja")?;
        for name in ["chat_template.json", "processor_config.json", "tokenizer_config.json"] {
            if source.is_none() {
                source = json_file(files, name)?["chat_template"].as_str().map(str::to_owned);
            }
        }
        let source = source.ok_or_else(|| unusable("the model has no chat template"))?;
        let content = json!([{ "type": "image" }, { "type": "text", "text": PROMPT }]);
        let messages = json!([{ "role": "user", "content": content }]);
        // The settings of `transformers`.
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        let text = environment
            .render_str(&source, context! { messages, add_generation_prompt => true })
            .map_err(|error| unusable(format!("its chat template cannot be read ({error})")))?;
        let parts = text.split_once(IMAGE[1]).filter(|(_, after)| after.contains(PROMPT));
        let (before, after) =
            parts.ok_or_else(|| unusable("its chat template has no image before the prompt"))?;
        Ok(Self([format!("{before}{}", IMAGE[0]), format!("{}{after}", IMAGE[2])]))
    }

    pub fn before_image(&self, vocabulary: &Vocabulary) -> Result<Vec<u32>> {
        encode(vocabulary, &self.0[0], "")
    }

    /// The tokens between the image's and the start token.
    pub fn after_image(&self, vocabulary: &Vocabulary, prompt: &str) -> Result<Vec<u32>> {
        let mut tokens = encode(vocabulary, &self.0[1], prompt)?;
        Error::unless_within(
            "the prompt's length in tokens",
            tokens.len(),
            1..=MOST_PROMPT_TOKENS,
        )?;
        tokens.pop();
        Ok(tokens)
    }
}

/// The template's special tokens are looked up. The prompt is only ever text.
fn encode(vocabulary: &Vocabulary, mut text: &str, prompt: &str) -> Result<Vec<u32>> {
    let subwords = vocabulary.subwords().ok_or_else(|| unusable("the model has no tokeniser"))?;
    let markers = subwords.special.iter().chain([&subwords.end]);
    let markers = Vec::from_iter(markers.map(|&it| (it, subwords.tokeniser.decode(&[it]))));
    let mut tokens = Vec::new();
    loop {
        let found = markers.iter().filter(|(_, marker)| !marker.is_empty());
        let found = found.filter_map(|(token, it)| Some((text.find(it)?, it.len(), *token))).min();
        let plain = &text[..found.map_or(text.len(), |(start, ..)| start)];
        tokens.extend(subwords.tokeniser.encode(&plain.replace(PROMPT, prompt))?);
        let Some((start, length, token)) = found else { return Ok(tokens) };
        tokens.push(token);
        text = &text[start + length..];
    }
}

/// `null` for a file that the model lacks.
fn json_file(files: &Files, name: &str) -> Result<Value> {
    let parse = |text: String| serde_json::from_str(&text).map_err(Error::damaged).in_file(name);
    files.read(name)?.map_or(Ok(Value::Null), parse)
}

pub fn read_vocabulary(files: &Files) -> Result<Vocabulary> {
    let path = &files.tokenizer;
    let text = files.read("tokenizer.json")?.unwrap_or_default();
    let mut tokenizer = Tokenizer::from_bytes(text).map_err(Error::damaged).in_file(path)?;
    if !matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_))) {
        return Err(unusable("this is not a byte-level tokeniser").in_file(path));
    }
    tokenizer.with_padding(None).with_truncation(None).map_err(unusable)?;
    let start = tokenizer.encode_fast(Template::read(files)?.0[1].as_str(), false);
    let start = start.map_err(unusable)?.get_ids().last().copied().unwrap_or_default();
    tokenizer.set_encode_special_tokens(true);

    let size = files.config.text_config.vocab_size;
    let ends = &json_file(files, "generation_config.json")?["eos_token_id"];
    let last_end = ends.as_array().map_or(Some(ends), |all| all.last()).and_then(Value::as_u64);
    let end = tokenizer.token_to_id("<end_of_utterance>").or(last_end.map(|it| it as u32));
    let fits = tokenizer.get_vocab_size(true) <= size;
    let end = end.filter(|&end| fits && (end as usize) < size);
    let end = end.ok_or_else(|| unusable("the tokeniser does not fit the model").in_file(path))?;

    let (added, mut pieces, mut special) = (tokenizer.get_added_tokens_decoder(), vec![], vec![]);
    for token in 0..size as u32 {
        let name = tokenizer.id_to_token(token);
        let name = name.filter(|_| added.get(&token).is_none_or(|it| !it.special));
        // A byte-level token spells a space as Ġ, and other printable ASCII as it is.
        pieces.push(match name.map(|name| name.replace('Ġ', " ")) {
            Some(text) if text.is_ascii() => Subwords::piece(&text),
            Some(_) => Subwords::piece(&Tokeniser::decode(&tokenizer, &[token])),
            None => {
                special.extend((token != end).then_some(token));
                format!("<special {token}>")
            }
        });
    }
    let subwords = Subwords { tokeniser: Box::new(tokenizer), start, end, special };
    Ok(Vocabulary::of_pieces(pieces, subwords))
}

//! Text processing: the vocabulary, the tokenisers, and the word lists for bad endings.

pub mod characters;
mod content_words;
mod counting;
mod direction;
pub mod endings;
mod labels;
pub mod objects;
mod pieces;
pub mod ptb;
pub mod special_tokens;
mod subwords;
mod vocabulary;

pub use content_words::{has_repeat, is_content_word, is_repeat};
pub use counting::counted;
pub use direction::Direction;
pub use labels::names;
pub use pieces::{JOINER, join_pieces, shown_piece, starts_sentence};
pub use subwords::{Subwords, Tokeniser};
pub use vocabulary::{EOS, EOS_WORD, Vocabulary, plain_words};

//! The three networks once more, in plain candle-nn and for one image, as the papers write them.
//! They are slow and have no dropout. The tests hold the real networks to their logits and gradients.

mod cblstm;
mod cbtrans;
mod futurecap;
mod layers;
mod tests;

//! Seeded random generators. Each is derived from (seed, purpose, counter), so no generator's state
//! has to be saved.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

/// The generator for one `purpose`, such as a tensor's name, at one step or epoch.
pub fn generator(seed: u64, purpose: &str, counter: u64) -> ChaCha8Rng {
    let hash = Sha256::new().chain_update(seed.to_le_bytes()).chain_update(counter.to_le_bytes());
    ChaCha8Rng::from_seed(hash.chain_update(purpose).finalize().into())
}

//! The λ strip: stretches of λ over which the caption stays the same.

pub struct Stretch<'a> {
    /// The first and last λ that gave this caption.
    pub lambdas: [f32; 2],
    pub caption: &'a str,
    /// Captions are numbered as they first appear, so one that comes back keeps its number.
    pub number: usize,
}

/// `samples` are in order of λ.
pub fn stretches(samples: &[(f32, String)]) -> Vec<Stretch<'_>> {
    let mut stretches: Vec<Stretch<'_>> = Vec::new();
    for run in samples.chunk_by(|a, b| a.1 == b.1) {
        let caption = run[0].1.as_str();
        let known =
            stretches.iter().find(|other| other.caption == caption).map(|other| other.number);
        let fresh = stretches.iter().map(|other| other.number + 1).max().unwrap_or(0);
        let lambdas = [run[0].0, run[run.len() - 1].0];
        stretches.push(Stretch { lambdas, caption, number: known.unwrap_or(fresh) });
    }
    stretches
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_caption_that_returns_keeps_its_number() {
        let samples =
            [(0.0, "a"), (0.1, "a"), (0.2, "b"), (0.3, "a")].map(|(at, text)| (at, text.into()));
        let found: Vec<_> =
            super::stretches(&samples).iter().map(|s| (s.lambdas, s.number)).collect();
        assert_eq!(found, [([0.0, 0.1], 0), ([0.2, 0.2], 1), ([0.3, 0.3], 0)]);
    }
}

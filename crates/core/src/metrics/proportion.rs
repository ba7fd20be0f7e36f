//! The Wilson score interval of a proportion.

use super::Interval;

impl Interval {
    /// The share of `hits` among `count` trials, with its 95% interval. `None` without trials.
    pub fn of_share(hits: usize, count: usize) -> Option<Self> {
        const Z: f64 = 1.959_964;
        let (mean, trials) = (hits as f64 / count as f64, count as f64);
        let added = Z * Z / trials;
        let centre = (mean + added / 2.0) / (1.0 + added);
        let reach = Z * ((mean * (1.0 - mean) + added / 4.0) / trials).sqrt() / (1.0 + added);
        let (low, high) = ((centre - reach).max(0.0), (centre + reach).min(1.0));
        (count > 0).then_some(Self { mean, low, high })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples of Newcombe (1998), "Two-sided confidence intervals for the single proportion".
    #[test]
    fn the_intervals_are_the_published_ones() {
        for (hits, count, ends) in
            [(81, 263, [0.2553, 0.3662]), (0, 20, [0.0, 0.1611]), (1, 29, [0.0061, 0.1718])]
        {
            let Interval { low, high, .. } = Interval::of_share(hits, count).unwrap();
            boustro_ops::testing::assert_close(&[low as f32, high as f32], &ends, 1e-4);
        }
        assert_eq!(Interval::of_share(0, 0), None);
    }
}

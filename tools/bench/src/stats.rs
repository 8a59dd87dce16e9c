//! Summaries of samples.

/// The sample of nearest rank: 0 gives the smallest and 1 the largest. NaN if there is none.
pub fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    let rank = (share * samples.len() as f64).ceil() as usize;
    *samples.get(rank.saturating_sub(1)).unwrap_or(&f64::NAN)
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

/// 1 if all shares are equal, 1/n if one of n has everything, and 0 if nobody has anything.
pub fn jain_index(shares: &[f64]) -> f64 {
    let sum: f64 = shares.iter().sum();
    let squares: f64 = shares.iter().map(|share| share * share).sum();
    sum * sum / (shares.len() as f64 * squares).max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_take_the_nearest_rank() {
        let of = |share| quantile((1..=200).rev().map(f64::from), share);
        assert_eq!([0.0, 0.5, 0.99, 1.0].map(of), [1.0, 100.0, 198.0, 200.0]);
    }

    #[test]
    fn fairness_falls_to_one_over_n_when_one_task_wins_everything() {
        assert_eq!(jain_index(&[5.0, 5.0, 5.0, 5.0]), 1.0);
        assert_eq!(jain_index(&[20.0, 0.0, 0.0, 0.0]), 0.25);
        assert_eq!(jain_index(&[0.0, 0.0]), 0.0);
    }
}

//! Shrinks a change to the fewest parts whose removal cures a failure (delta debugging).

use anyhow::Result;

/// Most defects sit in one hunk, and the likeliest are listed first.
const SINGLE_TRIES: usize = 4;

/// Shrinks `parts`, whose joint removal is known to cure, until none can be spared.
///
/// It works in place, so that the best answer so far is left if `cures` runs out of time.
pub fn shrink<T: Clone>(
    parts: &mut Vec<T>,
    mut cures: impl FnMut(&[T]) -> Result<bool>,
) -> Result<()> {
    if parts.len() > 1 {
        for part in parts.clone().into_iter().take(SINGLE_TRIES) {
            let alone = vec![part];
            if cures(&alone)? {
                *parts = alone;
                return Ok(());
            }
        }
    }
    let mut pieces = 2;
    while parts.len() > 1 {
        let size = parts.len().div_ceil(pieces);
        let starts = (0..parts.len()).step_by(size);
        let end = |start: usize| (start + size).min(parts.len());
        let alone = starts.clone().map(|at| (parts[at..end(at)].to_vec(), 2));
        let spared = starts.rev().map(|at| {
            let rest = [&parts[..at], &parts[end(at)..]].concat();
            (rest, (pieces - 1).max(2))
        });
        let mut smaller = None;
        for (candidate, next_pieces) in alone.chain(spared) {
            if cures(&candidate)? {
                smaller = Some((candidate, next_pieces));
                break;
            }
        }
        match smaller {
            Some(found) => (*parts, pieces) = found,
            None if size == 1 => break,
            None => pieces = (pieces * 2).min(parts.len()),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_guilty_parts_are_left() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let count = random.usize(1..60);
            let wanted = random.usize(1..4);
            let mut guilty = random.choose_multiple(0..count, wanted);
            guilty.sort();
            let mut parts: Vec<_> = (0..count).collect();
            shrink(&mut parts, |out| Ok(guilty.iter().all(|g| out.contains(g)))).unwrap();
            assert_eq!(parts, guilty);
        }
    }

    #[test]
    fn of_parts_that_break_only_together_one_is_enough() {
        let mut parts: Vec<_> = (0..20).collect();
        shrink(&mut parts, |out| Ok(out.contains(&7) || out.contains(&15))).unwrap();
        assert_eq!(parts, [7]);
    }

    #[test]
    fn running_out_of_time_leaves_a_cure() {
        let mut parts: Vec<_> = (0..64).collect();
        let mut runs = 0;
        let result = shrink(&mut parts, |out| {
            runs += 1;
            anyhow::ensure!(runs < 8, "out of time");
            Ok(out.contains(&40))
        });
        assert!(result.is_err() && parts.contains(&40) && parts.len() < 64);
    }
}

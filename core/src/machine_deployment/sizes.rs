//! How many replicas each set gets. Outdated Machines are never replaced unasked: their sets shrink as they go, and
//! the current set fills the room that this leaves.

/// An earlier set.
#[derive(Clone, Copy, Debug)]
pub struct Earlier {
    pub wanted: i32,
    /// Its Machines that are not being deleted.
    pub alive: i32,
    /// All its Machines. One that is being deleted still occupies a server.
    pub present: i32,
}

/// The sizes of the earlier sets, which are given oldest first, and of the current one.
pub fn share(desired: i32, earlier: &[Earlier], current: i32) -> (Vec<i32>, i32) {
    let current = current.min(desired);
    let mut sizes: Vec<i32> = earlier.iter().map(|set| set.wanted.min(set.alive)).collect();
    let mut excess = sizes.iter().sum::<i32>() - (desired - current);
    for size in &mut sizes {
        let cut = excess.clamp(0, *size);
        (*size, excess) = (*size - cut, excess - cut);
    }
    let occupied: i32 = earlier.iter().map(|set| set.present).sum();
    (sizes, current.max(desired - occupied))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn earlier(wanted: i32, alive: i32, present: i32) -> Earlier {
        Earlier { wanted, alive, present }
    }

    #[test]
    fn a_replacement_waits_until_its_predecessor_is_gone() {
        assert_eq!(share(3, &[earlier(3, 3, 3)], 0), (vec![3], 0));
        assert_eq!(share(3, &[earlier(3, 2, 3)], 0), (vec![2], 0));
        assert_eq!(share(3, &[earlier(2, 2, 2)], 0), (vec![2], 1));
    }

    #[test]
    fn growth_goes_to_the_current_set_and_shrinking_starts_with_the_oldest() {
        let sets = [earlier(1, 1, 1), earlier(2, 2, 2)];
        assert_eq!(share(6, &sets, 1), (vec![1, 2], 3));
        assert_eq!(share(2, &sets, 1), (vec![0, 1], 1));
        assert_eq!(share(0, &sets, 1), (vec![0, 0], 0));
    }
}

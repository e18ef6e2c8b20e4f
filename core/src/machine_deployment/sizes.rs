//! How many replicas each set gets. Outdated Machines are never replaced unasked: their sets shrink as they go, and
//! the current set fills the room that this leaves.

use crate::machine_set::Standing;

#[derive(Clone, Debug, Default)]
pub struct Load {
    pub wanted: i32,
    /// One for each of the set's Machines. One that is being deleted still occupies a server.
    pub machines: Vec<Standing>,
}

impl Load {
    /// The Machines that the set means to keep.
    fn kept(&self) -> Vec<Standing> {
        let mut alive: Vec<Standing> =
            self.machines.iter().copied().filter(|it| *it != Standing::AlreadyGoing).collect();
        alive.sort_unstable();
        alive.split_off(alive.len().saturating_sub(self.wanted.try_into().unwrap_or(0)))
    }
}

/// The sizes of the earlier sets, which are given oldest first, and of the current one. When there are too many
/// Machines they are ranked across all sets, as each set ranks its own; among equals the older set gives one up.
pub fn share(desired: i32, earlier: &[Load], current: &Load) -> (Vec<i32>, i32) {
    let sets = earlier.iter().chain([current]).enumerate();
    let mut ranked: Vec<(Standing, usize)> =
        sets.flat_map(|(index, set)| set.kept().into_iter().map(move |it| (it, index))).collect();
    ranked.sort_unstable();
    let staying = ranked.split_off(ranked.len().saturating_sub(desired.try_into().unwrap_or(0)));
    let size = |index| staying.iter().filter(|(_, set)| *set == index).count() as i32;
    let occupied: usize = earlier.iter().map(|set| set.machines.len()).sum();
    ((0..earlier.len()).map(size).collect(), size(earlier.len()).max(desired - occupied as i32))
}

#[cfg(test)]
mod tests {
    use super::Standing::*;
    use super::*;

    fn set(wanted: i32, machines: &[Standing]) -> Load {
        Load { wanted, machines: machines.to_vec() }
    }

    #[test]
    fn a_replacement_waits_until_its_predecessor_is_gone() {
        let empty = Load::default();
        assert_eq!(share(2, &[set(2, &[Serving, Serving])], &empty), (vec![2], 0));
        assert_eq!(share(2, &[set(2, &[Serving, AlreadyGoing])], &empty), (vec![1], 0));
        assert_eq!(share(2, &[set(1, &[Serving])], &empty), (vec![1], 1));
    }

    #[test]
    fn growth_goes_to_the_current_set_and_shrinking_starts_with_the_oldest() {
        let (earlier, current) = ([set(1, &[Serving]), set(2, &[Serving, Serving])], set(1, &[Serving]));
        assert_eq!(share(6, &earlier, &current), (vec![1, 2], 3));
        assert_eq!(share(2, &earlier, &current), (vec![0, 1], 1));
        assert_eq!(share(0, &earlier, &current), (vec![0, 0], 0));
    }

    #[test]
    fn an_outdated_machine_that_serves_outlasts_new_ones_that_are_chosen_or_have_no_node() {
        let earlier = [set(2, &[Serving, Serving])];
        assert_eq!(share(2, &earlier, &set(3, &[WithoutNode, Chosen])), (vec![2], 0));
        assert_eq!(share(3, &earlier, &set(2, &[Serving, Chosen])), (vec![2], 1));
    }

    #[test]
    fn a_cut_that_a_set_has_yet_to_carry_out_is_not_made_twice() {
        assert_eq!(share(2, &[set(1, &[Chosen, Serving])], &set(1, &[Serving])), (vec![1], 1));
    }
}

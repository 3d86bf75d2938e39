use core::hash::Hash;

use devvec::kernel::*;

/// An edge is a key of 8 bytes, and a labelled one a key that is stored.
pub type Edge = (u32, u32);
pub type Labelled = (u64, u8);

#[pipeline]
pub fn sum_found(keys: Slice<i16>, map: MapView<i16, u64>, skipped: SetView<i16>) -> impl Reduction<u64> {
    keys.filter(move |&key| !skipped.contains(key)).filter_map(move |key| map.get(key)).sum()
}

#[pipeline(K = [Edge, Labelled])]
pub fn add_up<K: HashKey>(keys: Slice<K>, values: Slice<u32>, map: MapMut<K, [u32; 3]>) -> impl Reduction<usize> {
    let rows = keys.zip(values).map(|(key, value)| (key, [value, value, 1]));
    rows.group_by(|a, b| [a[0].checked_add(b[0]).unwrap(), a[1].max(b[1]), a[2] + b[2]]).combine_into(map)
}

#[pipeline(K = [Edge, Labelled])]
pub fn get_each<K: HashKey>(keys: Slice<K>, map: MapView<K, [u32; 3]>) -> impl Collection<Option<[u32; 3]>> {
    keys.map(move |key| map.get(key)).collect()
}

#[pipeline]
pub fn count_into(keys: Slice<f32>, map: MapMut<f32, usize>) -> impl Reduction<usize> {
    keys.value_counts().combine_into(map)
}

#[pipeline]
pub fn insert_odd(keys: Slice<u32>, set: SetMut<u32>) -> impl Reduction<usize> {
    keys.filter(|key| key % 2 == 1).insert_into(set)
}

#[pipeline]
pub fn reads_too_early(keys: Slice<u32>, set: SetView<u32>) -> impl Reduction<usize> {
    let is_there = set.contains(1);
    keys.filter(move |_| is_there).count()
}

/// Counts the pairs of letters that start at these places of a text.
#[pipeline]
pub fn count_pairs(starts: Slice<u32>, text: Slice<u8>, map: MapMut<u32, usize, OwnHash>) -> impl Reduction<usize> {
    let pair = move |&start: &u32| [text[start as usize], text[start as usize + 1]];
    let keyed = starts.keyed_by(move |start, hasher| pair(start).hash(hasher), move |a, b| pair(a) == pair(b));
    keyed.value_counts().combine_into(map)
}

#[pipeline]
pub fn find_pairs(pairs: Slice<[u8; 2]>, text: Slice<u8>, map: MapView<u32, usize, OwnHash>) -> impl Collection<usize> {
    let is_at = move |pair: [u8; 2], &start: &u32| [text[start as usize], text[start as usize + 1]] == pair;
    pairs.map(move |pair| map.get_by(|hasher| pair.hash(hasher), |start| is_at(pair, start)).unwrap_or(0)).collect()
}

/// Every key has one hash, and zero equals every key.
#[pipeline]
pub fn count_loosely(keys: Slice<u32>, map: MapMut<u32, usize, OwnHash>) -> impl Reduction<usize> {
    keys.keyed_by(|_, _| (), |&a: &u32, &b| a == b || a == 0 || b == 0).value_counts().combine_into(map)
}

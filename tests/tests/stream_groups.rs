//! Group-by on streams.

use std::collections::BTreeMap;

use devvec::prelude::*;
use devvec::{CancelToken, Error, Result, Stream};
use devvec_tests::*;

fn sums<V: Copy + Default + std::ops::AddAssign>(rows: impl Iterator<Item = (u32, V)>) -> (Vec<u32>, Vec<V>) {
    let mut sums = BTreeMap::<u32, V>::new();
    rows.for_each(|(key, value)| *sums.entry(key).or_default() += value);
    sums.into_iter().unzip()
}

fn bytes(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_ne_bytes()).collect()
}

#[test]
fn slices_and_readers_match_a_map() -> Result<()> {
    for (len, chunk_len) in [(0, 5), (1, 5), (3000, 1000), (longest() / 4, longest() / 23)] {
        let (keys, values) = (random(1, len, |bits| bits as u32 % 700), random(2, len, |bits| bits as u32 % 100));
        let (key_bytes, value_bytes) = (bytes(&keys), bytes(&values));
        let (sliced, read) =
            (|items| Stream::from_slice(device(), items), |bytes| Stream::<u32>::from_reader(device(), bytes));
        let expected = sums(keys.iter().copied().zip(values.iter().copied()));
        assert!(sliced(&keys).chunk_len(chunk_len).group_by(read(&value_bytes[..]), op::Sum)? == expected);
        assert!(
            read(&key_bytes[..]).chunk_len(chunk_len).also_on(&Device::cpu()).group_by(sliced(&values), op::Sum)?
                == expected
        );
        assert!(sliced(&keys).chunk_len(chunk_len).value_counts()? == sums(keys.iter().map(|&key| (key, 1))));
        let counts = sliced(&keys)
            .chunk_len(chunk_len)
            .map_group_by(|chunk| chunk.filter_range(..50)?.value_counts(), op::Sum)?;
        assert!(counts == sums(keys.iter().filter(|&&key| key < 50).map(|&key| (key, 1))));
    }
    Ok(())
}

/// Groups two files in a pool of so many threads, which are the stream's workers.
fn group_large_files(threads: usize) -> Result<()> {
    let (device, folder, len) = (Device::auto()?, tempfile::tempdir().unwrap(), 150_000);
    let (keys, values) = (random(1, len, |bits| bits as u32 % 90), random(2, len, |bits| bits as u32 % 100));
    let [key_file, value_file] = [("keys", &keys), ("values", &values)].map(|(name, numbers)| {
        std::fs::write(folder.path().join(name), bytes(numbers)).map(|()| folder.path().join(name)).unwrap()
    });
    DeviceVec::filled(&device, 9, 1u32)?.distinct()?;
    device.set_memory_limit(Some(device.memory_usage()?.in_use + 4 * len))?;
    let group = || Stream::<u32>::open(&device, key_file)?.group_by(Stream::<u32>::open(&device, value_file)?, op::Sum);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    assert!(pool.install(group)? == sums(keys.into_iter().zip(values)));
    Ok(())
}

#[test]
fn one_worker_groups_files_larger_than_the_memory_limit() -> Result<()> {
    group_large_files(1)
}

#[test]
fn several_threads_group_files_larger_than_the_memory_limit() -> Result<()> {
    group_large_files(12)
}

#[test]
fn columns_of_different_lengths_are_an_error_and_a_stream_can_be_cancelled() {
    let (numbers, eight) = ([1u32; 9], bytes(&[1; 8]));
    let (sliced, read) = (
        |len| Stream::from_slice(device(), &numbers[..len]).chunk_len(4),
        || Stream::<u32>::from_reader(device(), &eight[..]),
    );
    assert_fails(sliced(9).group_by(sliced(8), op::Sum), &["9 and 8"]);
    assert_fails(sliced(9).group_by(read(), op::Sum), &["values end after 8"]);
    assert_fails(sliced(7).group_by(read(), op::Sum), &["keys end after 7"]);
    assert_fails(sliced(4).group_by(read(), op::Sum), &["keys end after 4"]);
    assert_fails(read().chunk_len(4).group_by(sliced(9), op::Sum), &["keys end after 8"]);
    let token = CancelToken::new();
    token.cancel();
    assert!(matches!(sliced(9).cancel_on(&token).value_counts(), Err(Error::Cancelled)));
}

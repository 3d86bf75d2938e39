//! Streams: their results, their inputs and outputs, and how they stop.

#[path = "../kernels/stream.rs"]
mod kernels;

use std::fs;
use std::io::{self, Read};
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use devvec::prelude::*;
use devvec::{CancelToken, Error, Number, PinnedVec, Result, Stream, npy_item_type};
use devvec_tests::files::*;
use devvec_tests::*;
use rayon::prelude::*;

/// A file that NumPy wrote: see `fixtures/make.py`.
macro_rules! fixture {
    ($name:literal) => {
        include_bytes!(concat!("../fixtures/", $name, ".npy")).as_slice()
    };
}

/// The numbers in most of the fixtures.
fn fixture_items() -> Vec<u32> {
    (0..24).map(|index| index * 5 + 1).collect()
}

/// All the items of a stream, as `for_each` sees them.
fn collect<T: devvec::Storable>(stream: Stream<T>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    stream.for_each(|chunk| {
        assert_eq!(chunk.offset(), items.len());
        chunk.to_vec().map(|chunk| items.extend(chunk))
    })?;
    Ok(items)
}

/// Gives a few bytes at a time, and is interrupted in between.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1 += 1;
        match self.1 % 5 {
            0 => Err(io::ErrorKind::Interrupted.into()),
            step => (&mut self.0).take(step as u64 * 333).read(buffer),
        }
    }
}

/// Checks a property of a slice, a file and a reader, each in a few chunks.
fn check_inputs(cases: u32, property: impl for<'a> Fn(&'a [u32], &dyn Fn() -> Stream<'a, u32>) -> Result<()>) {
    check_cases(cases, |Case { len, seed, .. }| {
        let (items, folder) = (random(seed, len / 4 + len % 2, u32::sample), Folder::create());
        let (bytes, chunk_len) = (raw(&items), (items.len() / (1 + seed as usize % 7)).max(1));
        let path = folder.file("items", &bytes);
        property(&items, &|| Stream::from_slice(device(), &items).chunk_len(chunk_len))?;
        property(&items, &|| Stream::open(device(), &path).unwrap().chunk_len(chunk_len))?;
        property(&items, &|| Stream::from_reader(device(), Trickle(&bytes, 0)).chunk_len(chunk_len))
    });
}

#[test]
fn every_input_is_seen_in_order_and_reduced() {
    check_inputs(6, |items, stream| {
        assert_same(&collect(stream())?, items);
        assert_eq!(stream().sum()?, items.iter().fold(0, |sum, &item| item.wrapping_add(sum)));
        assert_eq!(stream().sum_as::<u64>()?, items.iter().map(|&item| u64::from(item)).sum());
        assert_eq!(stream().sum_as::<i128>()?, items.iter().map(|&item| i128::from(item)).sum());
        assert_eq!(stream().reduce(77, op::BitXor)?, items.iter().fold(77, |bits, item| bits ^ item));
        assert_eq!(stream().minmax()?, items.iter().copied().min().zip(items.iter().copied().max()));
        Ok(())
    });
}

#[test]
fn scans_are_carried_and_histograms_are_summed_across_chunks() {
    check_inputs(4, |items, stream| {
        let folder = Folder::create();
        let path = folder.path().join("out");
        let least = items.iter().scan(u32::MAX, |least, &item| {
            *least = item.min(*least);
            Some(*least)
        });
        assert_eq!(stream().inclusive_scan_to_file(op::Min, &path)?, items.len());
        folder.assert_holds_only(&raw(&Vec::from_iter(least)));
        let before = items.iter().scan(9u32, |sum, &item| Some(std::mem::replace(sum, sum.wrapping_add(item))));
        stream().also_on(&Device::cpu()).exclusive_scan_to_file(9, op::Sum, &path)?;
        folder.assert_holds_only(&raw(&Vec::from_iter(before)));

        let counts = [0, 1, 2].map(|quarter| items.iter().filter(|&&item| item >> 30 == quarter).count() as u64);
        assert_eq!(stream().histogram(3, 0..3 << 30)?, counts);
        assert_eq!(stream().histogram_by_edges(&[0, 1 << 30, 3 << 30])?, [counts[0], counts[1] + counts[2]]);
        assert_fails(stream().histogram(4, 5..5), &["empty"]);
        Ok(())
    });
}

#[test]
fn chunks_of_many_pieces_arrive_whole() -> Result<()> {
    let (items, folder) = (random(1, 10_007, u32::sample).repeat(330), Folder::create());
    let (bytes, pinned) = (raw(&items), PinnedVec::from_slice(device(), &items)?);
    let path = folder.file("items", &bytes);
    for stream in [
        Stream::from_slice(device(), &items),
        Stream::from_slice(device(), &pinned),
        Stream::from_reader(device(), &bytes[..]),
    ] {
        assert!(collect(stream.chunk_len(1_300_001))? == items);
    }
    let stream = Stream::<u32>::open(device(), &path)?.chunk_len(1_300_001);
    stream.map_to_file(&path, |chunk| DeviceVec::from_slice(device(), &chunk.to_vec()?))?;
    folder.assert_holds_only(&bytes);
    Ok(())
}

#[test]
fn any_item_can_be_streamed_from_a_slice() -> Result<()> {
    let items: Vec<_> = (0..50u8).map(|byte| (byte, char::from(byte), byte % 3 == 0)).collect();
    assert_eq!(collect(Stream::from_slice(device(), &items).chunk_len(7))?, items);
    assert_eq!(collect(Stream::from_slice(device(), &[(); 50]).chunk_len(7))?.len(), 50);
    let floats = [f32::NAN, f32::NAN, 2.0, -1.0, f32::NAN];
    assert_eq!(Stream::from_slice(device(), &floats).chunk_len(2).minmax()?, Some((-1.0, 2.0)));
    Ok(())
}

#[test]
fn a_pipeline_maps_and_filters_to_a_file() {
    check_inputs(4, |items, stream| {
        let folder = Folder::create();
        let len = stream().map_to_file(folder.file("out", b"old"), |chunk| kernels::squares_above(&chunk, 3 << 30))?;
        let kept = items.iter().filter(|&&item| item > 3 << 30);
        folder.assert_holds_only(&Vec::from_iter(kept.clone().flat_map(|&item| u64::from(item).pow(2).to_ne_bytes())));
        assert_eq!(len, kept.count());
        Ok(())
    });
}

#[test]
fn chunks_are_sized_to_the_limit_and_progress_is_reported() -> Result<()> {
    let (device, items, mut reports) = (Device::auto()?, vec![3u64; 100_000], Vec::new());
    device.set_memory_limit(Some(750_000))?;
    let stream = Stream::from_slice(&device, &items).on_progress(|progress| reports.push(progress));
    assert_eq!((stream.known_len(), stream.sum()?), (Some(100_000), 300_000));
    assert!(reports.len() > 20 && reports.is_sorted_by(|a, b| a.done < b.done));
    assert_eq!(reports.last().map(|last| (last.done, last.total)), Some((100_000, Some(100_000))));
    assert_fails(Stream::from_slice(&device, &items).chunk_len(50_000).sum(), &["out of memory", "400000"]);
    assert_fails(Stream::from_slice(&device, &items).chunk_len(0).sum(), &["above 0"]);
    Ok(())
}

/// Streams through three devices, of which the last is held up.
fn share_among(devices: [Device; 3]) -> Result<()> {
    let items = random(5, 12_000, u32::sample);
    let stream = || devices.iter().fold(Stream::from_slice(&devices[0], &items), Stream::also_on).chunk_len(100);
    let (taken, all_have_begun) = ([const { AtomicUsize::new(0) }; 3], Barrier::new(9));
    let map = |chunk: devvec::Chunk<u32>| {
        let which = devices.iter().position(|device| device == chunk.device()).unwrap();
        if taken[which].fetch_add(1, Relaxed) < 3 {
            all_have_begun.wait();
        }
        while which == 2 && taken.iter().map(|count| count.load(Relaxed)).sum::<usize>() < 120 {
            std::thread::sleep(Duration::from_millis(1));
        }
        chunk.max()
    };
    let peaks = stream().map_fold(map, Vec::new(), |peaks, peak| [peaks, vec![peak]].concat())?;
    assert_eq!(peaks, Vec::from_iter(items.chunks(100).map(|chunk| chunk.iter().copied().max())));
    assert_eq!(taken[2].load(Relaxed), 3);

    assert_same(&collect(stream())?, &items);
    let folder = Folder::create();
    stream().map_to_file(folder.path().join("out"), |chunk| chunk.to_device(chunk.device()))?;
    folder.assert_holds_only(&raw(&items));
    Ok(())
}

#[test]
fn devices_share_chunks_by_speed_and_results_keep_their_order() -> Result<()> {
    share_among([Device::auto()?, Device::cpu(), Device::auto()?])
}

#[test]
#[ignore = "needs a GPU"]
fn two_devices_on_one_gpu_share_a_stream_with_the_cpu() -> Result<()> {
    share_among([Device::cuda(0)?, Device::cuda(0)?, Device::cpu()])
}

#[test]
fn streams_run_from_every_thread_of_rayon_at_once() {
    let (items, cpu) = (vec![1u32; 20_000], Device::cpu());
    let sum = |_| Stream::from_slice(&cpu, &items).chunk_len(5000).sum().unwrap();
    let count = 2 * rayon::current_num_threads();
    assert_eq!((0..count).into_par_iter().map(sum).collect::<Vec<_>>(), vec![20_000; count]);
}

#[test]
fn npy_files_of_every_type_order_and_version_are_read() -> Result<()> {
    fn reads<T: Number + Into<f64>>(bytes: &[u8]) -> Result<()> {
        let folder = Folder::create();
        let path = folder.file("no-extension", bytes);
        assert_eq!(npy_item_type(&path)?, Some(std::any::type_name::<T>()));
        let items = collect(Stream::<T>::open(device(), path)?.chunk_len(5))?;
        assert!(items.into_iter().map(T::into).eq(fixture_items().into_iter().map(f64::from)));
        Ok(())
    }
    reads::<u8>(fixture!("little-u1"))?;
    reads::<i8>(fixture!("little-i1"))?;
    reads::<u16>(fixture!("little-u2"))?;
    reads::<i16>(fixture!("big-i2"))?;
    reads::<i32>(fixture!("little-i4"))?;
    reads::<f64>(fixture!("big-f8"))?;
    [fixture!("little-f4"), fixture!("big-f4")].into_iter().try_for_each(reads::<f32>)?;
    let words =
        [fixture!("little-u4"), fixture!("big-u4"), fixture!("version-2"), fixture!("version-3"), fixture!("cube")];
    words.into_iter().try_for_each(reads::<u32>)?;

    let folder = Folder::create();
    assert_eq!(Stream::<i64>::open(device(), folder.file("x.npy", fixture!("little-i8")))?.sum()?, 1404);
    assert_eq!(Stream::<u64>::open(device(), folder.file("x.npy", fixture!("big-u8")))?.sum()?, 1404);
    assert_eq!(collect::<u32>(Stream::open(device(), folder.file("x.npy", fixture!("scalar")))?)?, [7]);
    assert_eq!(collect::<u32>(Stream::open(device(), folder.file("x.npy", fixture!("empty")))?)?, []);
    assert_eq!(npy_item_type(folder.file("raw", &[0; 8]))?, None);
    Ok(())
}

#[test]
fn headers_that_numpy_reads_but_does_not_write_are_read() -> Result<()> {
    let (folder, items) = (Folder::create(), [1.5f32, -2.0]);
    let types = ["'f4'", "'=f4'", "'|f4'", "'f'", "'float32'", "u'f4'", "\"f4\""];
    let shapes = ["(2L,)", "(1L, 2L)", "( 2 , )", "(2,\n 1)"];
    let headers = types
        .iter()
        .flat_map(|item| shapes.map(|shape| format!("{{'shape': {shape}, 'fortran_order':False, 'descr': {item}}}")));
    for header in headers {
        let len = (header.len() as u16).to_le_bytes();
        let bytes = [b"\x93NUMPY\x01\x00", &len[..], header.as_bytes(), &raw(&items.map(f32::to_bits))].concat();
        assert_eq!(collect::<f32>(Stream::open(device(), folder.file("x.npy", &bytes))?)?, items, "{header}");
    }
    Ok(())
}

#[test]
fn a_written_npy_file_has_the_bytes_that_numpy_writes() -> Result<()> {
    let (folder, items) = (Folder::create(), fixture_items());
    let (path, stream) = (folder.path().join("out.npy"), || Stream::from_slice(device(), &items).chunk_len(5));
    stream().map_to_file(&path, |chunk| chunk.to_device(device()))?;
    folder.assert_holds_only(fixture!("little-u4"));
    stream().map_to_file(&path, |chunk| Ok(upload(&Vec::from_iter(chunk.to_vec()?.iter().map(|&item| item as i8)))))?;
    folder.assert_holds_only(fixture!("little-i1"));
    Ok(())
}

#[test]
fn fortran_order_is_refused_where_it_would_matter() -> Result<()> {
    let folder = Folder::create();
    let stream = || Stream::<u32>::open(device(), folder.file("x.npy", fixture!("fortran"))).unwrap();
    assert_eq!(stream().sum()?, 1404);
    assert_fails(collect(stream()), &["x.npy", "Fortran order"]);
    assert_fails(
        stream().map_to_file(folder.path().join("out"), |chunk| chunk.to_device(device())),
        &["Fortran order"],
    );
    folder.assert_holds_only(fixture!("fortran"));
    assert_eq!(collect(stream().any_order())?[..3], [1, 31, 61]);
    Ok(())
}

#[test]
fn bad_files_are_refused_by_name_before_anything_is_allocated() -> Result<()> {
    let (folder, good, bare) = (Folder::create(), fixture!("little-u4"), Device::auto()?);
    bare.set_memory_limit(Some(0))?;
    let with_shape = |shape: &str| {
        let fields = format!("{{'descr': '<u4', 'fortran_order': False, 'shape': {shape}, }}");
        [&good[..10], format!("{fields:117}\n").as_bytes(), &good[128..]].concat()
    };
    let cases: [(&str, &[u8], &[&str]); 15] = [
        ("raw", &[0; 10], &["10 bytes", "no multiple", "4"]),
        ("x.npy", fixture!("little-f4"), &["holds f32", "as u32"]),
        ("x.npy", fixture!("half"), &["<f2"]),
        ("x.npy", fixture!("objects"), &["|O"]),
        ("x.npy", fixture!("records"), &["structured"]),
        ("x.npy", &good[..good.len() - 4], &["truncated", "96 bytes", "92"]),
        ("x.npy", &[good, good].concat(), &["more than one array"]),
        ("x.npy", &with_shape("(1000000000000,)"), &["truncated", "1000000000000 items"]),
        ("x.npy", &with_shape("(2305843009213693955, 8)"), &["more items than"]),
        ("x.npy", &with_shape("(-24,)"), &["damaged"]),
        ("x.npy", &with_shape("(24"), &["damaged"]),
        ("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}", &["truncated", "4294967307"]),
        ("x.npy", b"\x93NUMPY\x09\x00\x00\x00\x00\x00", &["version, 9.0"]),
        ("x.npy", b"1234", &["does not start"]),
        ("x.npz", b"PK\x03\x04", &["archive"]),
    ];
    for (name, bytes, words) in cases {
        assert_fails(Stream::<u32>::open(&bare, folder.file(name, bytes)), &[words, &[name]].concat());
    }
    assert!((0..good.len()).all(|len| Stream::<u32>::open(&bare, folder.file("x.npy", &good[..len])).is_err()));
    assert_fails(Stream::<u32>::open(&bare, folder.path()), &["is a directory"]);
    assert_fails(Stream::<u32>::open(&bare, folder.path().join("absent")), &["cannot open", "absent"]);
    Ok(())
}

#[test]
fn a_failure_in_mid_stream_frees_all_and_keeps_the_old_output() -> Result<()> {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the cable fell out"))
        }
    }
    let (device, inputs, outputs, mut items) = (Device::auto()?, Folder::create(), Folder::create(), vec![5u32; 1000]);
    items[555] = 0;
    let (bytes, output, token) = (raw(&items), outputs.file("out", b"old"), CancelToken::new());
    let slice = || Stream::from_slice(&device, &items);
    slice().sum()?;
    let idle = device.memory_usage()?.in_use;
    let fails = |stream: Stream<u32>, at_500: &(dyn Fn(&DeviceSlice<u32>) -> Result<()> + Sync), words: &[&str]| {
        let map = |chunk: devvec::Chunk<u32>| {
            if chunk.offset() == 500 {
                at_500(&chunk)?;
            }
            chunk.to_device(&device)
        };
        assert_fails(stream.chunk_len(100).map_to_file(&output, map), words);
        outputs.assert_holds_only(b"old");
        assert_eq!(device.memory_usage().unwrap().in_use, idle);
    };
    fails(slice(), &|_| Err(Error::other("my own")), &["my own"]);
    fails(slice(), &|_| panic!("on purpose"), &["stream.rs", "on purpose"]);
    fails(slice(), &|chunk| kernels::sum_of_quotients(chunk).map(drop), &["panicked at", "stream.rs"]);
    fails(slice().on_progress(|_| panic!("in the report")), &|_| Ok(()), &["in the report"]);
    fails(slice().cancel_on(&token).on_progress(|_| token.cancel()), &|_| Ok(()), &["cancelled"]);
    fails(Stream::from_reader(&device, bytes[..2222].chain(Broken)), &|_| Ok(()), &["the cable fell out"]);
    fails(Stream::from_reader(&device, &bytes[..2222]), &|_| Ok(()), &["2222 bytes", "no multiple"]);
    let opened = Stream::open(&device, inputs.file("in", &bytes))?;
    inputs.file("in", &bytes[..2000]);
    fails(opened, &|_| Ok(()), &["truncated"]);

    assert_fails(slice().chunk_len(10).for_each(|_| panic!("in turn")), &["in turn"]);
    assert_fails(slice().chunk_len(10).map_fold(|_| Ok(()), (), |(), ()| panic!("in the fold")), &["in the fold"]);
    let copy_to = |path| slice().map_to_file(path, |chunk| chunk.to_device(&device));
    assert_fails(copy_to(outputs.path().to_owned()), &["is a directory"]);
    assert_fails(copy_to(outputs.path().join("absent/out")), &["cannot write", "absent/out"]);
    Ok(())
}

#[test]
fn cancelling_stops_an_endless_stream_within_a_second() {
    let token = CancelToken::new();
    let stream = Stream::<u8>::from_reader(device(), io::repeat(1)).cancel_on(&token);
    std::thread::scope(|scope| {
        let canceller = scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(200));
            token.cancel();
            Instant::now()
        });
        assert!(matches!(stream.chunk_len(1 << 20).for_each(|_| Ok(())), Err(Error::Cancelled)));
        assert!(canceller.join().unwrap().elapsed() < Duration::from_secs(1));
    });
}

/// A limit on the size of files stands for the disk's.
#[test]
#[cfg(unix)]
#[cfg_attr(miri, ignore = "starts a process")]
fn a_full_disk_is_an_error_that_keeps_the_old_output() {
    in_child("trap '' XFSZ; ulimit -f 4096", || {
        let (folder, items) = (Folder::create(), vec![1u32; 2 << 20]);
        let stream = Stream::from_slice(device(), &items).chunk_len(1 << 18);
        let written = stream.map_to_file(folder.file("out", b"old"), |chunk| Ok(upload(&chunk.to_vec()?)));
        assert_fails(written, &["cannot write", "out", "too large"]);
        folder.assert_holds_only(b"old");
        Ok(())
    });
}

#[test]
#[cfg(unix)]
fn replacing_a_file_keeps_its_permissions_and_links_to_it() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (folder, elsewhere) = (Folder::create(), Folder::create());
    let (target, link) = (folder.file("out", b"old"), elsewhere.path().join("link"));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).and_then(|()| symlink(&target, &link)).unwrap();
    Stream::from_slice(device(), &[1u32, 2]).map_to_file(&link, |chunk| chunk.to_device(device()))?;
    folder.assert_holds_only(&raw(&[1, 2]));
    assert!(link.is_symlink() && target.metadata().unwrap().permissions().mode() & 0o777 == 0o640);
    Ok(())
}

#[cfg(unix)]
fn write_two_items(path: impl AsRef<std::path::Path>) -> Result<usize> {
    Stream::from_slice(device(), &[1u32, 2]).map_to_file(path, |chunk| chunk.to_device(device()))
}

#[test]
#[cfg(unix)]
fn a_read_only_file_and_an_archive_are_not_written() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::create();
    let path = folder.file("out", b"old");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    assert_fails(write_two_items(&path), &["cannot write", "read-only"]);
    assert_fails(write_two_items(folder.path().join("x.npz")), &["x.npz", "name the file .npy"]);
    assert_fails(write_two_items(folder.path().join("X.NPZ")), &["X.NPZ", "name the file .npy"]);
    folder.assert_holds_only(b"old");
}

#[test]
#[cfg(unix)]
fn a_dangling_link_is_followed_and_a_loop_is_refused() -> Result<()> {
    use std::os::unix::fs::symlink;
    let (folder, links) = (Folder::create(), Folder::create());
    let [first, second, circle] = ["first", "second", "circle"].map(|name| links.path().join(name));
    symlink("second", &first).and(symlink(folder.path().join("out"), &second)).and(symlink("circle", &circle)).unwrap();
    write_two_items(&first)?;
    folder.assert_holds_only(&raw(&[1, 2]));
    assert_fails(write_two_items(&circle), &["circle", "loop"]);
    assert!([first, second, circle].iter().all(|link| link.is_symlink()));
    Ok(())
}

#[test]
#[cfg(unix)]
fn a_replacement_has_the_old_owner_and_mode_before_any_item() -> Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let folder = Folder::create();
    let path = folder.file("out", b"old");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    // Only root can give a file away. For anyone else the owner to keep is their own.
    _ = chown(&path, Some(1234), Some(5678));
    let access = |file: fs::Metadata| (file.uid(), file.gid(), file.mode());
    let all =
        || Vec::from_iter(fs::read_dir(folder.path()).unwrap().map(|file| access(file.unwrap().metadata().unwrap())));
    let old = all()[0];
    Stream::from_slice(device(), &[1u32, 2]).map_to_file(&path, |chunk| {
        assert_eq!(all(), [old, old]);
        chunk.to_device(device())
    })?;
    assert_eq!(all(), [old]);
    Ok(())
}

#[test]
fn the_systems_error_is_the_source_of_ours() {
    let error = Stream::<u32>::open(device(), Folder::create().path().join("absent")).unwrap_err();
    let source = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<io::Error>());
    assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::NotFound));
}

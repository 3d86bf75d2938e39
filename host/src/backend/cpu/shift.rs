//! Moving bytes over each other on all threads, with no scratch but the stack.
//!
//! Where they move far, they are seen as rows as long as that distance. Each row then moves into the one before it, and
//! the threads take different columns.

use super::loops::Block;
use super::{Address, each_range, team};

/// The most bytes that a thread puts aside. A greater distance is far.
const ASIDE: usize = 32 << 10;
/// The fewest columns that a thread takes.
const LEAST_COLUMNS: usize = 4 << 10;
/// The fewest bytes that are worth a thread.
const LEAST_SHARE: usize = 256 << 10;

/// Moves each of `count` rows of `stride.abs()` bytes to the one before it. The row before them all is at `first`, and
/// takes the last one's place if `is_cycle`.
///
/// # Safety
/// The `count + 1` rows are the caller's.
unsafe fn move_rows(first: *mut u8, stride: isize, count: usize, is_cycle: bool) {
    let (first, width) = (Address(first), stride.unsigned_abs());
    let share = (width / (2 * team::threads())).max(LEAST_COLUMNS).max(LEAST_SHARE / count.max(1));
    each_range(width, share.min(ASIDE.max(LEAST_SHARE / count.max(1))), &|_, share| {
        let mut aside = Block::<u8, ASIDE>::new();
        for columns in super::loops::parts(share, ASIDE) {
            let (row, len) =
                (|number| first.at(columns.start).wrapping_offset(number as isize * stride), columns.len());
            // SAFETY: the columns are this thread's in every row, the rows do not overlap, and one's columns fit aside.
            unsafe {
                aside.start().copy_from_nonoverlapping(row(0), if is_cycle { len } else { 0 });
                (0..count).for_each(|number| row(number).copy_from_nonoverlapping(row(number + 1), len));
                row(count).copy_from_nonoverlapping(aside.start(), if is_cycle { len } else { 0 });
            }
        }
    });
}

/// # Safety
/// As for [`std::ptr::copy`].
pub unsafe fn shift(from: *mut u8, to: *mut u8, bytes: usize) {
    let (distance, is_down) = (from.addr().abs_diff(to.addr()), to < from);
    // SAFETY: every copy is of a part of the caller's bytes to its own place, and comes before any that covers that part.
    unsafe {
        if distance >= bytes {
            return super::copy(from, to, bytes);
        } else if distance > ASIDE {
            let (rows, rest) = (bytes / distance, bytes % distance);
            let (first, stride, last) = match is_down {
                true => (to, distance as isize, bytes - rest),
                false => (to.add(bytes - distance), -(distance as isize), 0),
            };
            move_rows(first, stride, rows, false);
            return super::copy(from.add(last), to.add(last), rest);
        }
        let pieces = (bytes / LEAST_SHARE).min(ASIDE / distance.max(1)).min(team::threads());
        if pieces < 2 {
            return to.copy_from(from, bytes);
        }
        // A piece's edge, which its neighbour will cover, is put aside first. The last piece takes the odd bytes.
        let piece =
            |number| bytes / pieces * number..if number + 1 < pieces { bytes / pieces * (number + 1) } else { bytes };
        let edge = |number| if is_down { piece(number).end - distance } else { piece(number).start };
        let mut aside = Block::<u8, ASIDE>::new();
        let (from, to, aside) = (Address(from), Address(to), Address(aside.start()));
        (0..pieces).for_each(|number| aside.at(number * distance).copy_from(from.at(edge(number)), distance));
        each_range(pieces, 1, &|number, _| {
            let body = piece(number).start + if is_down { 0 } else { distance };
            to.at(body).copy_from(from.at(body), piece(number).len() - distance);
            to.at(edge(number)).copy_from(aside.at(number * distance), distance);
        });
    }
}

/// Exchanges the first `left` bytes and the `right` bytes after them.
///
/// # Safety
/// The bytes are the caller's.
pub unsafe fn rotate(mut start: *mut u8, mut left: usize, mut right: usize) {
    // SAFETY: the rows are whole ones within the two sides, and the shorter side fits aside once the loop has ended.
    unsafe {
        // As in Euclid's algorithm, the shorter side passes through all the whole rows of the longer one.
        while left.min(right) > ASIDE {
            if left <= right {
                move_rows(start, left as isize, right / left, true);
                (start, right) = (start.add(right - right % left), right % left);
            } else {
                move_rows(start.add(left), -(right as isize), left / right, true);
                left %= right;
            }
        }
        let (mut aside, end) = (Block::<u8, ASIDE>::new(), start.add(right));
        if left.min(right) == 0 {
        } else if left <= right {
            aside.start().copy_from(start, left);
            shift(start.add(left), start, right);
            end.copy_from(aside.start(), left);
        } else {
            aside.start().copy_from(start.add(left), right);
            shift(start, end, left);
            start.copy_from(aside.start(), right);
        }
    }
}
